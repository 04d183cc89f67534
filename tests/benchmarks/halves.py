"""The benchmark sets in two halves that share no study: defaults are chosen on `develop` and checked on `confirm`."""

import pandas as pd

CONFIRM = """
    baccin_marrow baron boolode_gsd boolode_hsc boolode_trifurcating boolode_vsc buettner cheow_reprogramming
    cimseq_lines cosmx_lung darmanis deng dyngen_binary_tree dyngen_cfe dyngen_lvpt engel_nkt engel_nkt_lineage
    granja_atac guo guo_soptsc hayashi jurkat_293t jurkat_rare kang_2cond kang_ctrl kang_ifnb kolodziejczyk mca_gut
    muraro olsson olsson_lineage pbmc68k_reduced risom_mibi saunders_hippocampus semrau_ra spatial_cosmx_lung
    symsim_bifurcating tirosh_mel80 trapnell_hsmm treutlein treutlein_lung_time weinreb_larry yan yang_liver
    zheng_sorted10 zheng_sorted3 zhengmix4eq zhengmix8eq
""".split()  # noqa: SIM905


def half(name):
    return "confirm" if name in CONFIRM else "develop"


def by_half(table):
    """Return the means of a table with one row a set, and the number of sets, for each half and for all."""
    parts = {name: table[table.index.map(half) == name] for name in ("develop", "confirm")} | {"all": table}
    return pd.DataFrame({name: {"sets": len(part), **part.mean()} for name, part in parts.items()}).T
