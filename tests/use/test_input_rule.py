"""One rule picks the matrix, the coordinates and the graph, whoever wrote the file."""

import inspect
import io
import logging
import re
import warnings
from types import SimpleNamespace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from pipeline import PAIRS, ROOT, all_tables, assert_same_tables, run_tools
from scipy import sparse

import scext_lineage as sl
from scext_lineage._anndata.expression import expression, gene_mask
from scext_lineage._anndata.graphs import stored_graph
from scext_lineage._anndata.representation import recorded_representation, representation
from scext_lineage._text import messages

TOOLS = {
    "pcreode": lambda adata, **options: sl.tl.pcreode(adata, root=ROOT, n_runs=5, **options),
    "cluster": sl.tl.soptsc_cluster,
    "lineage": lambda adata, **options: sl.tl.soptsc_lineage(adata, groupby="cell_type", root=ROOT, **options),
}


def ids(adata):
    return pd.Index([f"ENSMUSG{number:011}" for number in range(adata.n_vars)])


def scale(adata):
    adata.X = sc.pp.scale(adata.X.toarray())


def counts_in_raw(adata):
    adata.raw = ad.AnnData(adata.X.expm1().ceil(), var=adata.var)


def no_logarithm_in_raw(adata):
    adata.raw = ad.AnnData(100 * adata.X.expm1(), var=adata.var)


def unrelated_names_in_raw(adata):
    adata.raw = ad.AnnData(2 * adata.X[:, ::-1], var=pd.DataFrame(index=ids(adata)))


def numbered_raw(adata):
    adata.raw = ad.AnnData(adata.X.copy())
    scale(adata)


def names_in_a_column_of_raw(adata):
    adata.raw = ad.AnnData(adata.X[:, ::-1])
    adata.raw.var["features"] = adata.var_names[::-1]
    scale(adata)


def renamed_after_raw(adata):
    adata.var["id"] = ids(adata)
    adata.raw = ad.AnnData(adata.X.copy(), var=pd.DataFrame(index=ids(adata)))
    scale(adata)


def counts_in_x(adata):
    adata.raw = adata.copy()
    adata.X = adata.X.expm1().ceil()


def follow(error, adata):
    """Run the code that a message quotes last."""
    exec(re.findall(r"`([^`]+)`", str(error.value))[-1], {"adata": adata})


class TestExpression:
    @pytest.mark.parametrize(
        "edit",
        [
            counts_in_raw,
            no_logarithm_in_raw,
            unrelated_names_in_raw,
            numbered_raw,
            names_in_a_column_of_raw,
            renamed_after_raw,
            counts_in_x,
        ],
    )
    def test_the_log_values_are_found_under_their_names(self, small, edit):
        expected = small.X.toarray()
        edit(small)
        source = expression(small)
        np.testing.assert_array_equal(source.dense(source.positions(list(small.var_names))), expected)
        assert expression(small, **source.record).name == source.name

    @pytest.mark.parametrize("edit", [counts_in_raw, numbered_raw])
    def test_every_result_is_that_of_the_clean_file(self, small, analysed, edit):
        edit(small)
        assert_same_tables(all_tables(run_tools(small)), all_tables(analysed))

    def test_a_mask_follows_var_where_it_can_and_raw_elsewhere(self, small):
        small.var["wanted"] = np.isin(np.arange(200), [1, 150])
        small.raw = small.copy()
        adata = small[:, :100].copy()
        adata.var["wanted"] = np.arange(100) == 2
        assert list(gene_mask(adata, "wanted", expression(adata))) == [2, 150]

    def test_an_option_overrules_the_choice(self, small):
        counts_in_raw(small)
        assert expression(small, use_raw=True).scale == "counts"

    @pytest.mark.parametrize("holder", ["var", "raw.var"])
    @pytest.mark.parametrize("use_raw", [False, True])
    def test_symbols_are_found_in_either_table(self, small, holder, use_raw):
        symbols, small.var_names = list(small.var_names), ids(small)
        small.raw = small.copy()
        (small if holder == "var" else small.raw).var["symbol"] = symbols
        assert list(expression(small, use_raw=use_raw, gene_symbols="symbol").genes) == symbols
        with pytest.raises(ValueError, match="pass `gene_symbols='symbol'`"):
            sl.tl.soptsc_signaling(small, PAIRS, groupby="cell_type", use_raw=use_raw)

    @pytest.mark.filterwarnings("ignore:.*names are not unique")
    @pytest.mark.parametrize("gene_symbols", [None, "symbol"])
    @pytest.mark.parametrize("with_raw", [False, True])
    def test_the_advice_on_repeated_names_works(self, small, gene_symbols, with_raw):
        names = [*small.var_names[:-1], "Wnt4"]
        small.var["symbol"] = pd.Categorical(names)
        small.var_names = ids(small) if gene_symbols else names
        small.raw = small.copy() if with_raw else None
        with pytest.raises(ValueError, match="Several genes") as error:
            sl.tl.soptsc_signaling(small, PAIRS[:1], groupby="cell_type", gene_symbols=gene_symbols)
        follow(error, small)
        sl.tl.soptsc_signaling(small, PAIRS[:1], groupby="cell_type", gene_symbols=gene_symbols)
        assert set(sl.get.signaling(small)["ligand"]) == {"Wnt4"}


class TestCoordinates:
    @pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
    def test_tools_work_where_the_neighbours_were_built(self, small, tool):
        expected = tool(small, n_pcs=20, copy=True)
        small.obsm["X_integrated"] = small.obsm["X_pca"].copy()
        small.obsm["X_pca"] = small.obsm["X_pca"][::-1]
        small.uns["neighbors"] = {"params": {"method": "umap", "use_rep": "X_integrated", "n_pcs": np.int64(20)}}
        tool(small)
        pd.testing.assert_frame_equal(small.obs, expected.obs)

    @pytest.mark.parametrize(
        ("n_genes", "options"), [(200, {}), (200, {"n_pcs": 7}), (200, {"n_pcs": 0}), (200, {"use_rep": "X"}), (30, {})]
    )
    def test_the_default_has_the_distances_of_scanpys_graph(self, small, n_genes, options):
        adata = ad.AnnData(small.X[:, :n_genes].toarray())
        sc.pp.pca(adata, n_comps=10)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*use_rep")  # scanpy 1.13 prefers `use`, which it stores alike
            sc.pp.neighbors(adata, method="gauss", **options)
        points, edges = representation(adata).points, adata.obsp["distances"].tocoo()
        lengths = np.linalg.norm(points[edges.row] - points[edges.col], axis=1)
        np.testing.assert_allclose(lengths, edges.data, atol=0.01)

    def test_neighbours_of_a_layer_are_followed(self, small):
        small.layers["other"] = 2 * small.X
        small.uns["neighbors"] = {"params": {"method": "umap", "layer": "other"}}
        np.testing.assert_array_equal(representation(small).points, small.layers["other"].toarray())

    def test_a_diffusion_map_is_scaled_alike_under_either_name(self, small):
        sc.pp.neighbors(small, method="gauss")
        sc.tl.diffmap(small)
        expected = representation(small, use_rep="X_diffmap").points
        small.obsm["diffmap"], small.uns["diffmap"] = (
            small.obsm.pop("X_diffmap"),
            {"evals": small.uns.pop("diffmap_evals")},
        )
        np.testing.assert_array_equal(representation(small, use_rep="diffmap").points, expected)

    @pytest.mark.parametrize("options", [{"use_rep": "X"}, {"n_pcs": 0}])
    def test_x_means_the_genes(self, small, options):
        np.testing.assert_array_equal(representation(small, **options).points, small.X.toarray())

    @pytest.mark.parametrize("use_rep", [None, "pca", "X_pca"])
    def test_components_are_found_without_their_prefix(self, small, use_rep):
        small.obsm["pca"] = small.obsm.pop("X_pca")[:, 3:]
        np.testing.assert_array_equal(representation(small, use_rep=use_rep).points, small.obsm["pca"])

    def test_a_record_outlasts_a_new_default_and_a_new_order_of_genes(self, small):
        del small.obsm["X_pca"]
        first = representation(small, mask_var=np.arange(200) < 40)
        later = small[:, ::-1].copy()
        sc.pp.pca(later)
        np.testing.assert_array_equal(recorded_representation(later, first.record).points, first.points)

    @pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
    def test_a_key_never_replaces_what_the_user_brought(self, small, tool):
        small.obs["mine"] = small.obs["mine_pseudotime"] = 1.0
        with pytest.raises(ValueError, match="another `key_added`"):
            tool(small, key_added="mine")
        assert (small.obs[["mine", "mine_pseudotime"]] == 1).all(axis=None)


RING = sparse.csr_matrix(np.roll(np.eye(6), 1, axis=1))
GRAPHS = {
    "scanpy's": ({"connectivities_key": "c", "distances_key": "d"}, {"c": RING, "d": 3 * RING}),
    "from Seurat": ({"params": {"method": np.array(["snn"])}}, {"connectivities": RING}),
    "distances alone": ({}, {"distances": 3 * RING}),
    "keys as arrays": ({"connectivities_key": np.array(["c"], object)}, {"c": RING}),
    "dense and boolean": ({}, {"connectivities": RING.toarray() > 0}),
    "by column": ({}, {"connectivities": RING.tocsc().astype(int)}),
    "missing weights": ({}, {"connectivities": RING * np.nan}),
    "in uns": ({"connectivities": RING}, {}),
}


@pytest.mark.parametrize(("entry", "matrices"), GRAPHS.values(), ids=GRAPHS)
def test_a_graph_is_read_whatever_wrote_it(entry, matrices):
    adata = ad.AnnData(np.zeros((6, 1)), obsp=matrices)
    adata.uns["neighbors"] = entry
    np.testing.assert_array_equal(stored_graph(adata, "neighbors", None).connectivities.toarray(), RING.toarray())


class TestCytometry:
    @pytest.fixture
    def panel(self):
        """Two populations that differ tenfold in CD4, with channels that are noise around zero, and a clock."""
        rng = np.random.default_rng(0)
        values = np.column_stack([rng.normal(0, 60, (300, 12)), rng.lognormal(9, 1, 300), np.arange(300) * 100])
        values[:, 0] = np.repeat([300, 3000], 150) * rng.lognormal(0, 0.1, 300)
        names = ["CD4", *(f"CD{number}" for number in range(20, 31)), "FSC-A", "Time"]
        adata = ad.AnnData(values.astype(np.float32), var=pd.DataFrame(index=names))
        adata.raw = adata.copy()
        sl.pp.arcsinh(adata, cofactor=150)
        return adata

    def test_fold_changes_are_right_and_acquisition_channels_are_no_markers(self, panel):
        sl.tl.soptsc_cluster(panel, n_clusters=2)
        markers = sc.get.rank_genes_groups_df(panel, None, key="soptsc_markers").set_index("names")["logfoldchanges"]
        assert set(panel.var_names) - set(markers.index) == {"FSC-A", "Time"}
        np.testing.assert_allclose(markers["CD4"].abs(), np.log2(10), atol=0.1)
        assert (markers.drop("CD4").abs() < 4).all()

    def test_components_that_hold_the_clock_are_passed_over_unless_named(self, panel):
        sc.pp.pca(panel)
        np.testing.assert_array_equal(representation(panel).points, panel.X[:, :12])
        np.testing.assert_array_equal(representation(panel, use_rep="X_pca").points, panel.obsm["X_pca"])
        assert representation(panel, mask_var=np.ones(14, bool)).points.shape[1] == 14

    @pytest.mark.filterwarnings("ignore:Transforming to str index")
    @pytest.mark.parametrize(("name", "n_markers"), [("100715", 13), ("index_sorted_example", 6)])
    def test_real_fcs_files(self, data_folder, name, n_markers):
        import readfcs

        adata = readfcs.read(data_folder / "resources" / f"{name}.fcs")[:1000].copy()
        sl.pp.arcsinh(adata, cofactor=150)
        sl.tl.soptsc_cluster(adata, n_clusters=2)
        changes = pd.DataFrame(adata.uns["soptsc_markers"]["logfoldchanges"])
        assert len(changes) == n_markers
        assert np.isfinite(changes).all(axis=None)


class MuData:
    def __init__(self, **modalities):
        self.mod, self.uns, self.obs = modalities, {}, pd.DataFrame()


@pytest.mark.parametrize("module", [sl.pp, sl.tl, sl.get, sl.pl])
def test_a_mudata_is_told_which_part_to_pass(small, module):
    for name in module.__all__:
        parameters = list(inspect.signature(getattr(module, name)).parameters.values())
        required = [own for own in parameters[1:] if own.default is own.empty and own.kind != own.VAR_KEYWORD]
        if parameters[0].name == "adata":
            with pytest.raises(TypeError, match=r"mdata\['rna'\]"):
                getattr(module, name)(MuData(atac=small, rna=small), **{own.name: "Wnt4" for own in required})


@pytest.mark.parametrize(("verbosity", "expected"), [(0, ""), (1, "WARNING: a\n"), (2, "WARNING: a\nb\n")])
def test_messages_follow_scanpys_verbosity_and_reach_other_handlers(verbosity, expected, monkeypatch):
    printed, logged = io.StringIO(), io.StringIO()
    monkeypatch.setattr(sc, "settings", SimpleNamespace(verbosity=verbosity, logfile=printed))
    logger = logging.getLogger("scext_lineage")
    monkeypatch.setattr(logger, "handlers", [*logger.handlers, logging.StreamHandler(logged)])
    messages.warn("a")
    messages.inform("b")
    assert (printed.getvalue(), logged.getvalue()) == (expected, "a\nb\n")
