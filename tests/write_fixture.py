"""Write the results of all four tools as tests/data/format_N.h5ad. Once a format is released, its file stays."""

from pathlib import Path

import anndata as ad
from pipeline import run_tools

import scext_lineage as sl
from scext_lineage._anndata.store import FORMAT_VERSION

if __name__ == "__main__":
    with ad.settings.override(allow_write_nullable_strings=True):
        path = Path(__file__).parent / "data" / f"format_{FORMAT_VERSION}.h5ad"
        run_tools(sl.datasets.simulate(200, n_genes=100)).write_h5ad(path)
