"""Signaling in the columns that LIANA's plots read."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scext_lineage._anndata.signaling import read_signaling
from scext_lineage._core.signaling.significance import of_subunits
from scext_lineage.get._signaling import ranked


def signaling_liana(adata: AnnData, *, key: str = "soptsc") -> pd.DataFrame:
    """Return the pairs' channels as a `liana_res` table, the best first.

    Pass it to LIANA's `dotplot` or `tileplot` as `liana_res`, or put it in `adata.uns["liana_res"]`.

    Parameters
    ----------
    adata
        Result of :func:`~scext_lineage.tl.soptsc_signaling`, with the cells and expression that it saw.
    key

    Returns
    -------
    `source`, `target`, `ligand_complex`, `receptor_complex`; `strength`, `probability`, `pvalue`, `qvalue`, `score`
    and `pathway`; and the groups' `ligand_means`, `ligand_props`, `receptor_means` and `receptor_props`. A pair that
    is in several pathways has one row for each source and target, the best.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> adata = sl.datasets.simulate()
    >>> sl.tl.soptsc_signaling(adata, sl.datasets.pathways("mouse"), groupby="cell_type")
    >>> adata.uns["liana_res"] = sl.get.signaling_liana(adata)
    >>> list(adata.uns["liana_res"].columns[:5])
    ['source', 'target', 'ligand_complex', 'receptor_complex', 'strength']
    """
    result = read_signaling(adata, key)
    inputs = result.inputs(result.chosen().assign(up="", down=""))
    codes, genes = result.labels.codes[inputs.cells].astype(np.int32), np.arange(len(inputs.reader.genes))
    sizes = np.bincount(codes)
    shares, means = np.max([own.power_sums(genes, codes, len(sizes))[:2] for own, _ in inputs.rounds()], axis=0) / sizes
    order = ranked(result, "pairs", np.arange(len(result.entry["pairs"])))
    table = result.rows("pairs", order).rename(columns={"ligand": "ligand_complex", "receptor": "receptor_complex"})
    names = ["source", "target", "ligand_complex", "receptor_complex"]
    table = table[[*names, "strength", "probability", "pvalue", "qvalue", "pathway", "score"]].copy()
    for side, group in (("ligand", "source"), ("receptor", "target")):
        complexes = [getattr(pair, side) for pair in inputs.reader.pairs]
        for column, values in ((f"{side}_means", means), (f"{side}_props", shares)):
            least = of_subunits(values, genes, complexes, np.minimum)
            table[column] = least[order // len(sizes) ** 2, table[group].cat.codes]
    table = table.drop_duplicates(names, ignore_index=True)
    return table.astype(dict.fromkeys([*names, "pathway"], object))  # LIANA joins these as text
