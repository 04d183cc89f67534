"""The tables in which a signaling result is stored."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from scext_lineage._core.signaling.significance import Verdicts, pvalues
from scext_lineage._core.statistics.significance import adjust
from scext_lineage._resources.interactions import Interaction

MOST_ROWS = 50_000_000
GENE_COLUMNS = ["ligand_genes", "receptor_genes", "up", "down"]


def interaction_table(rows: Sequence[Interaction]) -> pd.DataFrame:
    """Return the scored pairs as they are stored."""
    joined = cache(";".join)
    texts = [(row.pathway, "_".join(row.ligand), "_".join(row.receptor), *map(joined, row[1:])) for row in rows]
    return pd.DataFrame(texts, columns=["pathway", "ligand", "receptor", *GENE_COLUMNS], dtype=object)


def interactions_in(table: pd.DataFrame) -> list[Interaction]:
    """Undo `interaction_table`."""
    split = cache(lambda text: tuple(filter(None, text.split(";"))))
    return [Interaction(name, *map(split, texts)) for name, *texts in table[["pathway", *GENE_COLUMNS]].to_numpy()]


def channel_table(names: pd.DataFrame, groups: Sequence[str], values: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return a row for each of `names`, each source and each target, from arrays that broadcast to that shape."""
    columns, shape = {}, (len(names), len(groups), len(groups))
    for column in names:
        codes, categories = pd.factorize(names[column].to_numpy(object))
        columns[column] = pd.Categorical.from_codes(codes, categories).repeat(len(groups) ** 2)
    for column, codes in zip(("source", "target"), np.indices(shape[1:], np.int16), strict=True):
        columns[column] = pd.Categorical.from_codes(np.tile(codes.ravel(), len(names)), list(groups))
    for column, array in values.items():
        columns[column] = array.ravel() if array.shape == shape else np.broadcast_to(array, shape).flatten()
    return pd.DataFrame(columns, copy=False)


def verdict_columns(tests: Verdicts, has_targets: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns that follow `probability` and `strength`."""
    pvalue = pvalues(tests.log_pvalue)
    qvalue, below = np.ones(pvalue.shape), pvalue < 1
    if below.any():  # most p-values are 1, and need no sorting
        qvalue[below] = np.minimum(adjust(pvalue[below]) / below.mean(), 1)
    others = {name: values.astype(np.float32, copy=False) for name, values in list(tests._asdict().items())[1:]}
    return {"pvalue": pvalue, "qvalue": qvalue, **others, "has_targets": has_targets[:, None, None]}


def refuse_long_table(n_rows: int, made_of: str, remedy: str) -> None:
    """Refuse a table of channels that would not fit in memory."""
    if n_rows > MOST_ROWS:
        raise ValueError(f"{made_of} make {n_rows:,} channels, over the limit of {MOST_ROWS:,}. {remedy}")
