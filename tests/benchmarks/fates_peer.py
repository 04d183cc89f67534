"""Fates from Palantir or CellRank, in their own environment: python fates_peer.py PEER FOLDER

Each .npz in the folder holds `points`, `root` and `ends`; the fates go beside it, as NAME.PEER.npy.
"""

import sys
import traceback
from pathlib import Path

import anndata as ad
import numpy as np
import scanpy as sc

END_CELLS = 30
"""The size of CellRank's own terminal states."""


def palantir(adata, root, ends):
    import palantir

    palantir.utils.run_diffusion_maps(adata)
    palantir.utils.determine_multiscale_space(adata)
    names = list(adata.obs_names[ends])
    options = {"terminal_states": names, "num_waypoints": min(1200, adata.n_obs), "n_jobs": 1}
    return palantir.core.run_palantir(adata, adata.obs_names[root], **options).branch_probs[names].to_numpy()


def cellrank(adata, root, ends):
    import cellrank as cr

    adata.uns["iroot"], points = root, adata.obsm["X_pca"]
    sc.pp.neighbors(adata)
    sc.tl.diffmap(adata)
    sc.tl.dpt(adata)
    kernel = cr.kernels.PseudotimeKernel(adata, "dpt_pseudotime").compute_transition_matrix(show_progress_bar=False)
    distances = np.linalg.norm(points - points[ends, None], axis=2)
    nearest = distances.argsort(axis=1)[:, : min(END_CELLS, adata.n_obs // (5 * len(ends)))]
    own = {f"end{end}": cells[distances[:, cells].argmin(axis=0) == end] for end, cells in enumerate(nearest)}
    estimator = cr.estimators.GPCCA(kernel)
    estimator.set_terminal_states({name: list(adata.obs_names[cells]) for name, cells in own.items()})
    estimator.compute_fate_probabilities(use_petsc=False, solver="direct", show_progress_bar=False)
    return np.asarray(estimator.fate_probabilities[list(own)])


if __name__ == "__main__":
    peer = {"palantir": palantir, "cellrank": cellrank}[sys.argv[1]]
    for path in sorted(Path(sys.argv[2]).glob("*.npz")):
        given, result = np.load(path), path.with_suffix(f".{peer.__name__}.npy")
        if not result.exists():
            try:
                cells = ad.AnnData(given["points"], obsm={"X_pca": given["points"]})
                np.save(result, peer(cells, int(given["root"]), given["ends"]))
            except Exception:  # a peer's failure on one set is a result
                traceback.print_exc()
