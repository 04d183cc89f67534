"""SoptSC's lineage in format version 1."""

from anndata import AnnData

from scext_lineage._anndata.store import Result


def from_version_1(adata: AnnData, result: Result) -> None:
    """Leave the result as it is."""
