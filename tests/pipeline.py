"""Every tool, getter and plot, run together."""

import numpy as np
import pandas as pd
import scanpy as sc
from matplotlib import pyplot as plt

import scext_lineage as sl

PAIRS = pd.DataFrame(
    [("Wnt", "Wnt4", "Fzd1", "Ccnd1;Lgr5", ""), ("Bmp", "Bmp4", "Bmpr2", "Id1;Sox4", "Lgr5")],
    columns=["pathway", "ligand", "receptor", "up", "down"],
)
ROOT = ("cell_type", "Stem")


def run_tools(adata, *, root=ROOT, groupby="cell_type", pairs=PAIRS, **options):
    sl.tl.pcreode(adata, root=root, n_runs=10, **options)
    sl.tl.soptsc_cluster(adata, **options)
    sl.tl.soptsc_lineage(adata, groupby=groupby, root=root, **options)
    options.pop("use_rep", None)
    sl.tl.soptsc_signaling(adata, pairs, groupby=groupby, **options)
    return adata


def stored_tables(adata):
    """What the getters read without expression."""
    names = ("nodes", "edges", "loops", "fates", "topologies", "scores", "density", "cluster_counts")
    names += ("cluster_spectrum", "similarity", "lineage", "signaling", "cell_signaling", "signaling_lineage")
    tables = {name: getattr(sl.get, name)(adata) for name in names}
    tables["markers"] = sc.get.rank_genes_groups_df(adata, None, key="soptsc_markers")
    tables["signaling_roles"] = sl.get.signaling_roles(adata)
    tables["signaling_trends"] = sl.get.signaling_trends(adata)
    tables["occupancy"] = sl.get.occupancy_test(adata, "sample", "condition", key="pcreode")
    tables["tree"] = sl.get.tree(adata).get_edge_dataframe()
    return tables


def all_tables(adata, gene="Wnt4"):
    tables = stored_tables(adata)
    tables["cluster_markers"], tables["membership"] = sl.get.cluster_markers(adata), sl.get.membership(adata)
    for key in ("pcreode", "soptsc"):
        tables[f"gene_trends {key}"] = sl.get.gene_trends(adata, [gene], key=key)
        tables[f"path_genes {key}"] = sl.get.path_genes(adata, key=key)
        tables[f"condition_genes {key}"] = sl.get.condition_genes(adata, "sample", "condition", key=key)
        tables[f"shift_test {key}"] = sl.get.shift_test(adata, "sample", "condition", key=key)
    tables["signaling_matrix"] = sl.get.signaling_matrix(adata, senders=adata.obs[ROOT[0]].notna().to_numpy())
    tables["signaling_liana"] = sl.get.signaling_liana(adata)
    tables["signaling_comparison"] = sl.get.signaling_comparison(adata, "sample", "condition", min_cells=1)
    tables["ligand_activity"] = sl.get.ligand_activity(adata, "sample", "condition", groupby=ROOT[0], pathways=PAIRS)
    return tables


def plots(adata, gene="Wnt4", groupby="cell_type"):
    """Each plot as a call without arguments."""
    calls = dict.fromkeys(
        ("fates", "ensemble", "density", "cluster_spectrum", "cluster_tree", "similarity", "chord"), ()
    )
    calls |= dict.fromkeys(("signaling_dotplot", "signaling_heatmap", "signaling_lineage", "signaling_trends"), ())
    calls |= {"topology": ([groupby, gene],), "lineage": ([groupby, gene],), "signaling_embedding": ("pcreode",)}
    keyed = {"gene_trends": ([gene],), "trend_heatmap": ([gene],), "branch_occupancy": ("sample", "condition")}
    keyed["gene_modules"] = ()
    calls |= {"signaling_roles": (), "signaling_comparison": ("sample", "condition")}
    calls["ligand_activity"] = ("sample", "condition")
    options = {"signaling_comparison": {"min_cells": 1, "max_qvalue": None}}
    options["ligand_activity"] = {"groupby": groupby, "pathways": PAIRS.assign(up=gene, down="")}
    assert {*calls, *keyed} == set(sl.pl.__all__)
    return {
        name: lambda name=name, given=given: getattr(sl.pl, name)(
            adata, *given, show=False, **({"key": "pcreode"} if name in keyed else options.get(name, {}))
        )
        for name, given in (calls | keyed).items()
    }


def draw_all(adata, but=(), **names):
    """Render every plot, and return all the text in them."""
    texts = set()
    for plot in (plot for name, plot in plots(adata, **names).items() if name not in but):
        figure = np.ravel(plot())[0].figure
        figure.draw_without_rendering()
        texts |= {text.get_text() for text in figure.findobj(plt.Text)}
        plt.close(figure)
    return texts


def assert_same_tables(found, expected, **tolerance):
    assert found.keys() == expected.keys()
    for name, table in expected.items():
        one, other = (
            own.astype(dict.fromkeys(own.select_dtypes(exclude=["number", "bool"]), object))
            if own.columns.is_unique
            else own
            for own in (found[name], table)
        )
        loose = {"check_dtype": False, "check_index_type": False, "check_column_type": False}
        pd.testing.assert_frame_equal(one, other, obj=name, **loose, **tolerance)
