"""Signaling between groups, as tables."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.channels import channel_table
from scext_lineage._anndata.signaling import Names, Signaling, read_signaling
from scext_lineage._core.statistics.significance import SIGNIFICANCE

Level = Literal["pairs", "pathways"]

MOST_AVERAGED_PAIRS, MOST_AVERAGED_PATHWAYS = 50, 5
"""Of more, some are significant between any two groups."""


def signaling(
    adata: AnnData,
    *,
    level: Level = "pairs",
    pathway: Names = None,
    ligand: Names = None,
    receptor: Names = None,
    senders: Names = None,
    receivers: Names = None,
    max_qvalue: float | None = None,
    key: str = "soptsc",
) -> pd.DataFrame:
    """Return the channels between groups, the significant ones first, by their score.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`.
    level
        A row for each ligand-receptor pair, or for each pathway's consensus.
    pathway, ligand, receptor
        Keep only these; one name or several. A gene that was scored only in complexes stands for them.
    senders, receivers
        Keep only these source groups, and these target groups.
    max_qvalue
        Keep only channels with a q-value up to this.
    key

    Returns
    -------
    `pathway`, for pairs `ligand` and `receptor`, `source`, `target`, and:

    `probability`, `strength`
        The paper's mean P (Eq. 4), which shares out each sender's signal however faint, and its mean weight w.
    `pvalue`, `qvalue`
        Whether ligand, receptor and targets exceed those of cells of the same batch and similar depth.
    `score`
        The test's z-score, raised or lowered by the response. It compares pairs with and without targets.
    `ligand_prop`, `receptor_prop`
        The share of the source's and the target's cells that express them; of a complex, its rarest subunit.
    `response`, `has_targets`
        How far the targets stand out in the target group, in standard deviations; and whether there are any.

    A pathway has the score, shares and response of its best pair.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> sl.get.signaling(adata, level="pathways", senders="Stem", max_qvalue=0.05)[["pathway", "source", "target"]]
      pathway source target
    0     Bmp   Stem  Gamma
    """
    result = read_signaling(adata, key)
    choice = choose(result, level, pathway, ligand, receptor, senders, receivers, max_qvalue)
    return result.rows(level, ranked(result, level, np.flatnonzero(choice)))


def ranked(result: Signaling, level: Level, positions: np.ndarray) -> np.ndarray:
    """Sort stored rows: the significant ones first, then by score, then by strength."""
    qvalue, score, strength = (
        result.values(level, name).ravel()[positions] for name in ("qvalue", "score", "strength")
    )
    return positions[np.lexsort((-strength, -score, qvalue > SIGNIFICANCE))]


def choose(
    result: Signaling,
    level: Level,
    pathway: Names,
    ligand: Names,
    receptor: Names,
    senders: Names,
    receivers: Names,
    max_qvalue: float | None,
) -> np.ndarray:
    """Mark the channels that pass the filters, as pairs or pathways by sources by targets."""
    chosen = chosen_at(result, level, pathway, ligand, receptor)
    if level == "pairs":
        rows = np.isin(np.arange(len(result.entry["interactions"])), chosen.index)
    else:
        rows = pd.Index(result.pathways).isin(chosen["pathway"])
    source, target = (
        pd.Index(result.groups).isin(result.named_groups(*named))
        for named in ((senders, "senders"), (receivers, "receivers"))
    )
    keep = rows[:, None, None] & np.outer(source, target)
    check_qvalue(max_qvalue)
    if max_qvalue is not None:
        keep &= result.values(level, "qvalue") <= max_qvalue
    return keep


def check_qvalue(max_qvalue: float | None) -> None:
    """Refuse a limit that is no q-value."""
    if max_qvalue is not None and not 0 <= max_qvalue <= 1:
        raise ValueError(f"`max_qvalue` must be from 0 to 1, or None for all channels, not {max_qvalue!r}.")


def is_survey(chosen: pd.DataFrame) -> bool:
    """Tell pairs whose mean strength says nothing: many pathways' pairs, or some with targets and some without."""
    pathways = chosen["pathway"].unique()
    if len(pathways) == 1 and pathways[0] != "":
        return False
    mixed = (chosen["up"] + chosen["down"] == "").nunique() > 1
    return mixed or len(chosen) > MOST_AVERAGED_PAIRS or len(pathways) > MOST_AVERAGED_PATHWAYS


def between_groups(
    result: Signaling,
    pathway: Names,
    ligand: Names,
    receptor: Names,
    senders: Names,
    receivers: Names,
    max_qvalue: float | None,
) -> pd.DataFrame:
    """Return each `source` and `target` with any signal, with its `weight` and its least `qvalue`.

    The weight is the chosen pairs' mean strength, or in a survey the sum of the significant pairs' scores.
    """
    level, chosen = natural_level(result, pathway, ligand, receptor), result.chosen(pathway, ligand, receptor)
    if survey := is_survey(chosen):
        level, max_qvalue = "pairs", SIGNIFICANCE if max_qvalue is None else max_qvalue
    keep = choose(result, level, pathway, ligand, receptor, senders, receivers, max_qvalue)
    weight = result.values(level, "score" if survey else "strength")
    if level == "pathways":
        weight = weight * chosen["pathway"].value_counts().reindex(result.pathways).to_numpy(float)[:, None, None]
    values = {
        "weight": weight.sum(axis=0, dtype=float, where=keep) / (1 if survey else len(chosen)),
        "qvalue": result.values(level, "qvalue").min(axis=0, where=keep, initial=1),
    }
    table = channel_table(pd.DataFrame(index=[0]), result.groups, values)
    table = table[(table["weight"] > 0) | (table["qvalue"] <= SIGNIFICANCE)]
    return table.sort_values("weight", ascending=False, ignore_index=True)


def chosen_at(result: Signaling, level: Level, pathway: Names, ligand: Names, receptor: Names) -> pd.DataFrame:
    """Return the pairs behind a request for pairs or for pathways."""
    if level not in ("pairs", "pathways"):
        raise ValueError(f"`level` must be 'pairs' or 'pathways', not {level!r}.")
    chosen = result.chosen(pathway, ligand, receptor)
    if level == "pairs":
        return chosen
    if ligand is not None or receptor is not None:
        raise ValueError("`ligand` and `receptor` choose pairs. Leave them out, or use `level='pairs'`.")
    if not result.pathways:
        raise ValueError("The table of pairs named no pathway. Give it a `pathway` column, or use `level='pairs'`.")
    return chosen[chosen["pathway"] != ""]


def natural_level(result: Signaling, pathway: Names, ligand: Names, receptor: Names) -> Level:
    """Return "pathways" where no pair is asked for and each of the chosen ones has a pathway."""
    named = (result.chosen(pathway)["pathway"] != "").all()
    return "pathways" if named and ligand is None and receptor is None else "pairs"
