"""Whether expression is normalised, and the way back from its transform."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import Expression
from scext_lineage._core.parallel import slices
from scext_lineage._core.statistics.depth import Counts

CELLS_READ_AT_ONCE = 20_000
LARGEST_PANEL = 50
"""Up to so many genes scanpy takes as they are, without principal components."""
LEAST_INTENSITY = 0.01
"""In cofactors. Where noise makes values negative, a smaller mean is zero, and must not blow up a ratio."""


def holds_raw_counts(source: Expression) -> bool:
    """Tell counts of many genes. A small panel is measured without regard to depth, so it needs no normalising."""
    return len(source.genes) > LARGEST_PANEL and source.scale == "counts"


def require_normalised(source: Expression) -> None:
    """Refuse raw counts of many genes."""
    if holds_raw_counts(source):
        raise ValueError(
            f"adata.{source.name} holds raw counts, in which every gene changes with sequencing depth. Run "
            "`sc.pp.normalize_total` and `sc.pp.log1p` first, or name a matrix of normalised values."
        )


def untransformed(adata: AnnData, source: Expression, values: np.ndarray) -> np.ndarray:
    """Return these values on a scale where ratios mean something; NaN for z-scores, which have none."""
    if source.scale == "centred":
        return np.full_like(values, np.nan)
    if source.scale != "log":
        return values
    if source.is_arcsinh:
        return np.maximum(np.sinh(values), LEAST_INTENSITY if source.sample.min() < 0 else 0)
    return np.expm1(values * float(np.log(adata.uns.get("log1p", {}).get("base") or np.e)))


def untransformed_block(adata: AnnData, source: Expression, block: Any) -> sparse.csr_array:
    """Undo the logarithm, whose mean falls with sequencing depth. The mean of normalised counts does not."""
    block = sparse.csr_array(block)
    return sparse.csr_array((untransformed(adata, source, block.data), block.indices, block.indptr), block.shape)


def normalised_counts(
    adata: AnnData, source: Expression | None, columns: np.ndarray | None, kept: np.ndarray | None
) -> Counts | None:
    """Return a reader of expression without its logarithm, unless the values have no sequencing depth."""
    if source is None or source.scale != "log" or len(source.genes) <= LARGEST_PANEL:
        return None

    def blocks(cells: np.ndarray) -> Iterator[Any]:
        for part in slices(len(cells), CELLS_READ_AT_ONCE):
            yield untransformed_block(
                adata, source, source.rows(cells[part] if kept is None else kept[cells[part]], columns)
            )

    return lambda cells: (blocks(cells), len(source.genes if columns is None else columns))
