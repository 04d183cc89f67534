"""Are signaling's p-values right, and do its targets find the responding group?

Needs LIANA, for its consensus resource and as the peer; squidpy, with scanpy before 1.13; and ../shared/data.
"""

import anndata as ad
import liana as li
import numpy as np
import pandas as pd
import scanpy as sc
from halves import half
from peers import FOLDER
from scipy import sparse
from sections import DATA, run
from sklearn.neighbors import kneighbors_graph

import scext_lineage as sl

CHANNEL = ["ligand", "receptor", "source", "target"]
SMALL_GROUPS = (10, 10, 10, 20, 50, 150)
SETS = {"pbmc3k": "consensus", "joost": "mouseconsensus", "herring_colon": "mouseconsensus", "kang_ifnb": "consensus"}
PUBLIC_SETS = ("pbmc3k", "joost", "pancreas", "kang_ifnb")


def load(name):
    adata = ad.read_h5ad(DATA / f"{name}.h5ad")
    adata.var_names_make_unique()
    return adata, li.rs.select_resource(SETS.get(name, "consensus")).reset_index(drop=True)


def shuffled(n_cells, rng):
    sizes = [*SMALL_GROUPS, n_cells - sum(SMALL_GROUPS)]
    return pd.Categorical(rng.permutation(np.repeat(np.arange(len(sizes)), sizes)).astype(str))


def with_targets(adata, table, rng):
    """Give each receptor's pairs a pathway, with 10 up and 5 down targets among the genes in 5% of cells."""
    common = adata.var_names[np.asarray((adata.X > 0).mean(axis=0)).ravel() > 0.05]
    drawn = {name: rng.choice(common, 15, replace=False) for name in table["receptor"].unique()}
    up, down = ([";".join(drawn[name][part]) for name in table["receptor"]] for part in (slice(10), slice(10, 15)))
    return table.assign(pathway=table["receptor"], up=up, down=down)


def rates(pvalues):
    return {f"p<{level}": f"{np.mean(pvalues < level):.2%}" for level in (0.05, 0.01, 0.001)}


def calibration(n_shuffles=10):
    rng, rows = np.random.default_rng(0), []
    for name in SETS:
        adata, plain = load(name)
        adata.obsp["near"] = kneighbors_graph(sc.pp.pca(adata.X, 2, random_state=0), 8)
        targeted = with_targets(adata, plain, rng)
        for case, table, level, graph in (
            ("pairs", plain, "pairs", None),
            ("pairs with targets", targeted, "pairs", None),
            ("pathways", plain.assign(pathway=plain["receptor"]), "pathways", None),
            ("pairs on a graph", plain, "pairs", "near"),
        ):
            found = []
            for _ in range(n_shuffles):
                adata.obs["group"] = shuffled(adata.n_obs, rng)
                sl.tl.soptsc_signaling(adata, table, groupby="group", neighbors_key=graph)
                found.append(adata.uns["soptsc_signaling"][level])
            tests = pd.concat(found)
            tens = tests[(tests["source"].cat.codes < 3) & (tests["target"].cat.codes < 3)]
            rows.append(
                {"set": name, "half": half(name), "tests of": case, **rates(tests["pvalue"])}
                | {f"ten cells {key}": value for key, value in list(rates(tens["pvalue"]).items())[:2]}
                | {"shuffles with any q<0.05": sum((one["qvalue"] < 0.05).any() for one in found)}
            )
    return pd.DataFrame(rows)


def resequenced(adata, keep, target_sum=1e4):
    """The same cells at the share `keep` of their depth. A cell's least value is taken for one count."""
    counts = sparse.csr_matrix(adata.X, dtype=float).expm1()
    least, sizes = np.minimum.reduceat(counts.data, counts.indptr[:-1]), np.diff(counts.indptr)
    reads = np.rint(counts.data / least.repeat(sizes)).astype(int)
    counts.data = (
        np.random.default_rng(0).binomial(reads, np.broadcast_to(keep, len(sizes)).repeat(sizes)).astype(float)
    )
    counts.eliminate_zeros()
    adata = ad.AnnData(counts.astype(np.float32), adata.obs.copy(), adata.var)
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata)
    return adata


def called(adata, table, groupby):
    sl.tl.soptsc_signaling(adata, table, groupby=groupby)
    return adata.uns["soptsc_signaling"]["pairs"]["qvalue"] < 0.05


def depth():
    """Channels called among 300 pairs of common genes, where only depth or normalisation differs."""
    rng, rows = np.random.default_rng(0), []
    for name in ("pbmc3k", "kang_ifnb"):
        adata = load(name)[0]
        common = rng.permutation(adata.var_names[np.asarray((adata.X > 0).mean(axis=0)).ravel() > 0.1])
        table, sample = (
            pd.DataFrame({"ligand": common[:300], "receptor": common[300:600]}),
            rng.integers(8, size=adata.n_obs),
        )
        adata.obs = adata.obs.assign(sample=sample, condition=sample // 4)
        study = resequenced(adata, np.where(sample < 4, 1, 0.5))
        called(study, table, "label")
        compared = sl.get.signaling_comparison(study, "sample", "condition")
        one_type = called(study[study.obs["label"] == study.obs["label"].mode()[0]].copy(), table, "condition")
        first, second = (called(resequenced(adata, 1, total), table, "label") for total in (1e4, None))
        rows.append(
            {
                "set": name,
                "half": half(name),
                "between conditions": (compared["qvalue"] < 0.05).sum(),
                "of": len(compared),
            }
            | {"one type at two depths": one_type.sum(), "Jaccard": (first & second).sum() / (first | second).sum()}
        )
    return rows


def comparison(n_shuffles=5):
    """Conditions that do not differ, with samples that do: each has its own level of each gene, and share of groups."""
    rng, (adata, table), rows = np.random.default_rng(0), load("pbmc3k"), []
    for n_samples, noise, uneven in ((6, 0, 1), (6, 0.3, 1), (12, 0.3, 1), (6, 0.3, 4), (12, 0, 4)):
        found = []
        for _ in range(n_shuffles):
            weights = np.where(np.arange(n_samples) % 2, uneven, 1)
            sample = rng.choice(n_samples, adata.n_obs, p=weights / weights.sum())
            factors, values = rng.lognormal(0, noise, (n_samples, adata.n_vars)), adata.X.tocoo(copy=True)
            values.data = np.log1p(np.expm1(values.data) * factors[sample[values.row], values.col])
            study = ad.AnnData(values.tocsr(), adata.obs.assign(sample=sample, condition=sample % 2), adata.var)
            sl.tl.soptsc_signaling(study, table, groupby="label")
            found.append(sl.get.signaling_comparison(study, "sample", "condition").dropna())
        rows.append(
            {"samples": n_samples, "spread between them": noise, "cells, one side to the other": uneven}
            | rates(pd.concat(found)["pvalue"])
            | {"studies with any q<0.05": sum((one["qvalue"] < 0.05).any() for one in found)}
        )
    return pd.DataFrame(rows)


def planted(n_trials=10):
    """Plant one channel between shuffled groups, among 3,000 pairs of real genes."""
    rng, (adata, _), rows = np.random.default_rng(0), load("pbmc3k"), []
    common = np.flatnonzero(np.asarray((adata.X > 0).mean(axis=0)).ravel() > 0.05)
    for n_cells, share in ((10, 1), (10, 0.6), (30, 0.6), (200, 0.3)):
        found = []
        for _ in range(n_trials):
            genes = rng.choice(common, 1000, replace=False)
            values, names = adata.X[:, genes].toarray(), adata.var_names[genes]
            group = rng.permutation(np.r_[np.repeat([0, 1], n_cells), 2 + np.arange(adata.n_obs - 2 * n_cells) % 6])
            values[:, :2] = adata.X[:, adata.var_names.get_indexer(["CCL4", "CD40"])].toarray()
            for gene in (0, 1):
                cells = rng.permutation(np.flatnonzero(group == gene))[: round(share * n_cells)]
                values[cells, gene] = rng.uniform(1.5, 3, len(cells))
            table = pd.DataFrame([names[:2], *rng.choice(names[2:], (2999, 2))], columns=CHANNEL[:2])
            study = ad.AnnData(values, pd.DataFrame({"group": group}, adata.obs_names), pd.DataFrame(index=names))
            sl.tl.soptsc_signaling(study, table, groupby="group")
            ranked = sl.get.signaling(study)
            rank = np.flatnonzero((ranked[CHANNEL].astype(str) == [*names[:2], "0", "1"]).all(axis=1))[0]
            found.append((rank == 0 and ranked["qvalue"][rank] < 0.05, ranked["qvalue"][rank]))
        first, qvalues = zip(*found, strict=True)
        rows.append((n_cells, share, f"{sum(first)} of {n_trials}", f"{np.median(qvalues):.0e}"))
    return pd.DataFrame(rows, columns=["cells a group", "share expressing", "first, with q<0.05", "median q"])


def one_responder(fold, rng, n_pairs=50, n_groups=8, n_cells=2400, n_targets=5):
    """Each ligand comes from one group; its receptor is in all, at uneven levels; its targets rise in one."""
    group = rng.integers(n_groups, size=n_cells)
    source, target = rng.integers(n_groups, size=(2, n_pairs))
    ligands = np.where(np.arange(n_groups)[:, None] == source, 2.0, 0.05)
    receptors = rng.lognormal(0, 0.2, (n_groups, n_pairs))
    responds = np.repeat(np.arange(n_groups)[:, None] == target, n_targets, axis=1)
    targets = 0.3 * rng.lognormal(0, 0.2, responds.shape) * np.where(responds, fold, 1)
    rates = np.hstack([ligands, receptors, targets, np.ones((n_groups, 500))])[group] * rng.lognormal(
        0, 0.3, (n_cells, 1)
    )
    adata = ad.AnnData(sparse.csr_matrix(rng.negative_binomial(3, 3 / (3 + rates)), dtype=np.float32))
    adata.var_names = [f"G{number}" for number in range(adata.n_vars)]
    adata.obs["group"] = pd.Categorical(group.astype(str))
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    names = adata.var_names.to_numpy()
    up = names[2 * n_pairs : (2 + n_targets) * n_pairs].reshape(n_pairs, -1)
    table = pd.DataFrame(
        {"ligand": names[:n_pairs], "receptor": names[n_pairs : 2 * n_pairs], "up": list(map(";".join, up))}
    )
    return adata, table, set(zip(table["ligand"], table["receptor"], map(str, source), map(str, target), strict=True))


def precision():
    rng, rows = np.random.default_rng(0), []
    for fold in (1.5, 2, 4):
        adata, table, truth = one_responder(fold, rng)
        results = {}
        for method, columns in (("with targets", list(table)), ("without targets", CHANNEL[:2])):
            sl.tl.soptsc_signaling(adata, table[columns], groupby="group")
            found = sl.get.signaling(adata)
            results[method] = found.assign(score=found["strength"], called=found["qvalue"] < 0.05)
        li.mt.cellphonedb(adata, "group", resource=table[CHANNEL[:2]], use_raw=False, n_perms=1000, verbose=False)
        found = adata.uns["liana_res"]
        results["LIANA's cellphonedb"] = found.assign(score=found["lr_means"], called=found["cellphone_pvals"] < 0.05)
        for method, found in results.items():
            found["true"] = [tuple(row) in truth for row in found[CHANNEL].to_numpy()]
            best = found.sort_values("score", ascending=False).drop_duplicates("ligand")
            hits = (found["true"] & found["called"]).sum()
            rows.append(
                (fold, method, hits / found["called"].sum(), hits / len(truth), best["true"].sum() / len(truth))
            )
    return pd.DataFrame(rows, columns=["targets' rise", "method", "precision", "recall", "strongest is true"]).round(2)


def activity(n_splits=10):
    """Interferon beta against controls; and random halves of the control donors against each other."""
    adata, rng = load("kang_ifnb")[0], np.random.default_rng(0)
    table = sl.get.ligand_activity(adata, "donor", "condition", groupby="label").dropna().drop_duplicates("group")
    control, false = adata[adata.obs["condition"] == "ctrl"].copy(), 0
    for _ in range(n_splits):
        control.obs["side"] = control.obs["donor"].isin(rng.permutation(list(control.obs["donor"].unique()))[:4])
        false += (sl.get.ligand_activity(control, "donor", "side", groupby="label")["qvalue"] < 0.05).any()
    print(f"{false} of {n_splits} splits of the controls have any q < 0.05")
    return table[["group", "n_cells", "ligand", "score", "qvalue"]]


def with_ifnb1(adata, sender, share):
    rng, adata = np.random.default_rng(0), adata.copy()
    cells = np.flatnonzero((adata.obs["label"] == sender) & (rng.random(adata.n_obs) < share))
    places = cells, np.full(len(cells), adata.var_names.get_loc("IFNB1"))
    adata.X = adata.X.maximum(sparse.csr_matrix((rng.uniform(1, 2.5, len(cells)), places), adata.shape, np.float32))
    return adata


def interferon():
    """The best rank of IFNB1 from the type in which it is planted. LIANA gets the same pairs."""
    adata, rows, pairs = load("kang_ifnb")[0], [], sl.datasets.interactions("human")[CHANNEL[:2]].drop_duplicates()
    for sender, share in (("B", 0.6), ("NK", 0.3), ("CD4 Naive T", 0.6), ("CD14 Mono", 0.6), ("pDC", 1)):
        for condition in ("stim", "ctrl"):
            part = with_ifnb1(adata, sender, share)[adata.obs["condition"] == condition].copy()
            rows.append({"sender": sender, "share": share, "condition": condition})
            for expr_prop in (0.1, 0):
                sl.tl.soptsc_signaling(part, groupby="label", expr_prop=expr_prop)
                rankings = {"ours": sl.get.signaling(part, max_qvalue=0.05)}
                if sender == "B":
                    options = {"resource": pairs, "expr_prop": expr_prop, "use_raw": False, "verbose": False}
                    li.mt.rank_aggregate(part, "label", n_perms=100, **options)
                    found = part.uns["liana_res"].rename(columns={"ligand_complex": "ligand"})
                    rankings |= {
                        f"LIANA's {by}": found.sort_values(f"{by}_rank") for by in ("magnitude", "specificity")
                    }
                for method, ranked in rankings.items():
                    own = np.flatnonzero((ranked["ligand"] == "IFNB1") & (ranked["source"] == sender))
                    rows[-1][f"{method}, {expr_prop}"] = f"{own[0] + 1} of {len(ranked)}" if len(own) else "not called"
    return rows


def fairness():
    """The share of channels that have targets: among the expressed, the significant and the 100 best."""
    rows = []
    for name in PUBLIC_SETS:
        adata = load(name)[0]
        sl.tl.soptsc_signaling(adata, groupby="label")
        table = sl.get.signaling(adata)
        parts = {"expressed": table.query("ligand_prop >= 0.1 and receptor_prop >= 0.1")}
        parts |= {"significant": table.query("qvalue < 0.05"), "best": table.head(100)}
        parts["strongest"] = table.nlargest(100, "strength")
        rows.append(
            {"set": name, "half": half(name)} | {own: part["has_targets"].mean() for own, part in parts.items()}
        )
    return rows


def spatial(n_shuffles=10):
    """Squidpy's graph and the default table, with the published labels and with those shuffled within each section."""
    import squidpy as sq

    rng, rows = np.random.default_rng(0), []
    for name in ("spatial_merfish", "spatial_cosmx_lung"):
        adata = load(name)[0]
        adata.obs["section"] = pd.Categorical(adata.obs.get("section", ["one"] * adata.n_obs))
        sq.gr.spatial_neighbors_knn(adata, library_key="section")
        found = []
        for groupby in ["shuffled"] * n_shuffles + ["label"]:
            adata.obs["shuffled"] = adata.obs.groupby("section", observed=True)["label"].transform(rng.permutation)
            sl.tl.soptsc_signaling(adata, groupby=groupby, neighbors_key="spatial")
            found.append(sl.get.signaling(adata, max_qvalue=0.05))
        rows.append(
            {"set": name, "half": half(name), "shuffles with any q<0.05": sum(len(own) > 0 for own in found[:-1])}
            | {"called": len(found[-1]), "best": found[-1][CHANNEL].head(1).to_numpy().tolist()}
        )
    return rows


if __name__ == "__main__":
    sc.settings.datasetdir = FOLDER / "resources"
    sc.settings.datasetdir.mkdir(parents=True, exist_ok=True)
    for path in (DATA / "resources").iterdir():
        (sc.settings.datasetdir / path.name).write_bytes(path.read_bytes())
    run(calibration, depth, comparison, planted, precision, activity, interferon, fairness, spatial)
