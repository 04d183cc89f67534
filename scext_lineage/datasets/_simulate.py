"""Simulated differentiation with a known tree and a known signal."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.running import RandomState, seed_from, whole_number
from scext_lineage._core.geometry.pca import principal_axes

BLOCK_CELLS = 10_000
DEPTH_PER_GENE = 4
NAMES = ("Stem", "Progenitor", "Alpha", "Beta", "Gamma")
PARENTS = (-1, 0, 0, 1, 1)
SIGNAL = {"Wnt4": -1, "Fzd1": 0, "Ccnd1": 0, "Lgr5": 0, "Bmp4": 0, "Bmpr2": -1, "Id1": -1, "Sox4": -1}
"""Signaling genes, and the branch that expresses each: the last one (-1) and the first (0) signal to each other."""


def simulate(
    n_cells: int = 1500,
    *,
    n_genes: int = 300,
    parents: Sequence[int] | None = None,
    lengths: Sequence[float] | None = None,
    shares: Sequence[float] | None = None,
    random_state: RandomState = 0,
) -> AnnData:
    """Simulate single-cell RNA-seq of cells that differentiate along a tree.

    Each branch switches its own genes on, one after another, and the root's genes fade. By default Stem gives
    rise to Alpha and to Progenitor, which forks into Beta and Gamma. The last branch (Gamma) sends Wnt4 to the
    first (Stem), which sends Bmp4 back; the genes are those of :func:`~scext_lineage.datasets.pathways`.

    Parameters
    ----------
    n_cells
        Number of cells.
    n_genes
        Number of genes, at least 50.
    parents
        For each branch, the number of an earlier branch that it continues; -1 for the first.
    lengths
        Each branch's duration. Default: 1.
    shares
        Each branch's relative number of cells. Default: equal.
    random_state

    Returns
    -------
    Log-normalised sparse `X` with `obsm["X_pca"]`; the truth in `obs["cell_type"]` (the branch), `obs["time"]`,
    `obs["progress"]` (0 to 1 along the branch) and `uns["lineage_edges"]`; and six samples in `obs["sample"]`, from
    two conditions in `obs["condition"]`, of which "treated" has fewer cells on the last branch.

    Examples
    --------
    >>> import scext_lineage as sl
    >>> sl.datasets.simulate(200).shape
    (200, 300)
    """
    whole_number("n_cells", n_cells, least=2)
    whole_number("n_genes", n_genes, least=50)
    names = list(NAMES) if parents is None else [f"branch{number}" for number in range(len(parents))]
    parent = np.array(PARENTS if parents is None else parents)
    length, share = (np.ones(len(parent)) if given is None else np.array(given, float) for given in (lengths, shares))
    if parent[0] != -1 or not ((parent[1:] >= 0) & (parent[1:] < np.arange(1, len(parent)))).all():
        raise ValueError("`parents` must start with -1, and then give each branch the number of an earlier one.")
    if not len(length) == len(share) == len(parent) or min(length.min(), share.min()) <= 0:
        raise ValueError(f"`lengths` and `shares` must each be {len(parent)} positive numbers, one a branch.")

    rng = np.random.default_rng(seed_from(random_state))
    branch = rng.choice(len(parent), n_cells, p=share / share.sum())
    progress = rng.random(n_cells)
    passed = np.zeros((len(parent), len(parent)))
    for child in range(1, len(parent)):
        passed[child] = passed[parent[child]] + (np.arange(len(parent)) == parent[child])
    values = sparse.vstack(_expression(branch, progress, passed, length, n_genes, rng), format="csr")
    sample = rng.integers(3, size=n_cells) + 3 * (rng.random(n_cells) < np.where(branch == len(parent) - 1, 0.25, 0.55))
    obs = {
        "cell_type": pd.Categorical.from_codes(branch, names),
        "time": (passed @ length)[branch] + progress * length[branch],
        "progress": progress,
        "sample": pd.Categorical.from_codes(sample, [f"sample{number}" for number in range(1, 7)]),
        "condition": pd.Categorical.from_codes(sample // 3, ["control", "treated"]),
    }
    return AnnData(
        sparse.csr_matrix(values),
        obs=pd.DataFrame(obs, index=[f"cell{number}" for number in range(n_cells)]),
        var=pd.DataFrame(index=[*(f"gene{number}" for number in range(n_genes - len(SIGNAL))), *SIGNAL]),
        obsm={"X_pca": principal_axes(values, min(50, n_cells - 1)).project(values)},
        uns={"lineage_edges": np.array(names, object)[np.column_stack([parent[1:], np.arange(1, len(parent))])]},
    )


def _expression(
    branch: np.ndarray,
    progress: np.ndarray,
    passed: np.ndarray,
    length: np.ndarray,
    n_genes: int,
    rng: np.random.Generator,
) -> list[sparse.csr_array]:
    n_plain = n_genes - len(SIGNAL)
    owner = rng.choice(len(length), n_plain, p=length / length.sum())
    switch_time = rng.random(n_plain)
    effect = rng.uniform(1, 2.2, n_plain) * np.where(owner == 0, -1, 1) * (rng.random(n_plain) < 0.8)
    baseline = rng.normal(0, 0.7, n_plain) - 0.7 * effect
    signal_branch = np.array(list(SIGNAL.values())) % len(length)
    blocks = []
    for start in range(0, len(branch), BLOCK_CELLS):
        here, along = branch[start : start + BLOCK_CELLS, None], progress[start : start + BLOCK_CELLS, None]
        done = passed[here, owner] + (here == owner) * along
        rising, first, last = (1 / (1 + np.exp(6 * (switch_time - moment))) for moment in (done, 0, 1))
        rate = np.exp(baseline + effect * (rising - first) / (last - first))
        rate = np.hstack([rate, np.where(here == signal_branch, 0.7, 0.03)])
        rate *= rng.lognormal(np.log(DEPTH_PER_GENE * n_genes), 0.3, along.shape) / rate.sum(axis=1, keepdims=True)
        counts = rng.negative_binomial(5, 5 / (5 + rate))
        normalised = counts * (DEPTH_PER_GENE * n_genes / counts.sum(axis=1, keepdims=True))
        blocks.append(sparse.csr_array(np.log1p(normalised, dtype=np.float32)))
    return blocks
