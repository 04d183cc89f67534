"""Samples and conditions: who the replicates are, and which of them are compared."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.cells import groups
from scext_lineage._core.statistics.replicates import CONFOUNDED, nuisance, unexplained
from scext_lineage._text import messages


class Contrast(NamedTuple):
    """Two conditions and their replicates' numbers. Paired replicates are in the same order."""

    group: str
    reference: str
    rows: np.ndarray
    reference_rows: np.ndarray
    paired: bool
    covariates: np.ndarray | None = None
    """The share of each replicate's cells in each batch, `rows` first."""


class Design(NamedTuple):
    """A replicate is the cells of one sample under one condition."""

    codes: np.ndarray
    """Each cell's replicate; -1 where its sample or condition is missing."""
    table: pd.DataFrame
    """Row i is replicate i: `sample`, `condition`, `n_cells`."""
    contrasts: list[Contrast]


def read_replicates(adata: AnnData, sample: str, condition: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Return `Design.codes` and `Design.table`, whether or not there are enough samples for a test."""
    samples, conditions = groups(adata, sample), groups(adata, condition)
    labelled = (samples.codes >= 0) & (conditions.codes >= 0)
    if not labelled.any():
        raise ValueError(f"No cell has both obs[{sample!r}] and obs[{condition!r}]. Fill in the missing labels.")
    n_samples = len(samples.categories)
    combined = (conditions.codes.astype(np.intp) * n_samples + samples.codes)[labelled]
    present, numbers, sizes = np.unique(combined, return_inverse=True, return_counts=True)
    if np.median(sizes) < 2:
        raise ValueError(
            f"obs[{sample!r}] gives most cells a sample of their own. Name the column of animals, donors or cultures."
        )
    codes = np.full(adata.n_obs, -1)
    codes[labelled] = numbers
    return codes, pd.DataFrame(
        {
            "sample": pd.Categorical.from_codes(present % n_samples, dtype=samples.dtype),
            "condition": pd.Categorical.from_codes(
                present // n_samples, dtype=conditions.dtype
            ).remove_unused_categories(),
            "n_cells": sizes,
        }
    )


def read_design(
    adata: AnnData, sample: str, condition: str, reference: str | None = None, batch_key: str | None = None
) -> Design:
    """Set each condition against the reference, by default the first. The same samples on both sides are paired."""
    codes, table = read_replicates(adata, sample, condition)
    rows = {name: np.flatnonzero(table["condition"] == name) for name in table["condition"].cat.categories}
    if len(rows) < 2:
        raise ValueError(f"obs[{condition!r}] holds only {messages.listed(rows)}. A comparison needs two conditions.")
    base = next(iter(rows)) if reference is None else str(reference)
    if base not in rows:
        raise KeyError(f"`reference`: no cell is {base!r} in obs[{condition!r}]. {messages.suggestion(base, rows)}")
    if single := [name for name, own in rows.items() if len(own) < 2]:
        cause = f"obs[{sample!r}] has only one sample for {messages.listed(single)}"
        if base in single or len(single) == len(rows) - 1:
            raise ValueError(
                f"{cause}. Cells of one sample are not independent, so a test needs at least two samples a condition."
            )
        messages.warn(f"{cause}, whose p-values are therefore NaN.")
    donor = table["sample"].cat.codes.to_numpy()
    contrasts = [
        Contrast(name, base, own, rows[base], np.array_equal(donor[own], donor[rows[base]]))
        for name, own in rows.items()
        if name != base
    ]
    if batch_key is not None:
        shares = _batch_shares(adata, batch_key, codes)
        contrasts = [_with_batches(contrast, shares, batch_key) for contrast in contrasts]
    return Design(codes, table, contrasts)


def require_cells(contrast: Contrast, counts: np.ndarray) -> None:
    """Refuse a condition without cells on the trajectory. `counts` has a row for each replicate."""
    for name, rows in ((contrast.group, contrast.rows), (contrast.reference, contrast.reference_rows)):
        if not counts[rows].any():
            raise ValueError(f"No cell of {name!r} is on the trajectory. Fit it to the cells of all conditions.")


def _batch_shares(adata: AnnData, batch_key: str, replicates: np.ndarray) -> np.ndarray:
    batches, used = groups(adata, batch_key), replicates >= 0
    if (batches.codes[used] < 0).any():
        raise ValueError(f"`batch_key`: obs[{batch_key!r}] is missing for some cells. Fill in their batches.")
    shape = (replicates.max() + 1, len(batches.categories))
    counts = np.bincount(replicates[used] * shape[1] + batches.codes[used], minlength=np.prod(shape)).reshape(shape)
    return counts / counts.sum(axis=1, keepdims=True)


def _with_batches(contrast: Contrast, shares: np.ndarray, batch_key: str) -> Contrast:
    covariates = shares[np.r_[contrast.rows, contrast.reference_rows]]
    treated = (np.arange(len(covariates)) < len(contrast.rows)).astype(float)
    rest, degrees = unexplained(treated, nuisance(len(treated), contrast.paired, covariates))
    if rest @ rest <= CONFOUNDED or degrees < 2:
        raise ValueError(
            f"The batches in obs[{batch_key!r}] leave no replicated difference between {contrast.group!r} and "
            f"{contrast.reference!r}: batches must hold samples of both. Without `batch_key` the test runs, but "
            "cannot tell the batches' effect from the condition's."
        )
    return contrast._replace(covariates=covariates)
