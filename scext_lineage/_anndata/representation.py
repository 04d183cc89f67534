"""The coordinates in which cells are compared."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import Expression, expression, gene_mask
from scext_lineage._anndata.running import whole_number
from scext_lineage._core.geometry.pca import principal_axes
from scext_lineage._text import messages

DEFAULT_COMPONENTS = 50


def representation(
    adata: AnnData,
    *,
    cells: np.ndarray | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = False,
    mask_var: str | np.ndarray | None = None,
) -> tuple[np.ndarray, str]:
    """Return finite float32 coordinates of `cells` (positions; None for all), and a note of where they came from.

    The default is `obsm["X_pca"]`. Without it, or when an option asks for particular genes or another matrix,
    it is the genes themselves if they are few, and otherwise principal components that are not stored.
    The array may be the user's own: never write to it.
    """
    if n_pcs is not None and whole_number("n_pcs", n_pcs, least=0) == 0:
        use_rep, n_pcs = use_rep or "X", None
    names_genes = layer is not None or bool(use_raw) or mask_var is not None
    if use_rep is None and not names_genes and "X_pca" in adata.obsm:
        use_rep = "X_pca"
    if use_rep in (None, "X"):
        source = expression(adata, layer=layer, use_raw=bool(use_raw))
        return _from_genes(adata, source, cells, mask_var, n_pcs, as_given=use_rep == "X"), source.name
    if names_genes:
        raise ValueError(
            f"`layer`, `use_raw` and `mask_var` choose genes, which cannot change obsm[{use_rep!r}]. "
            "Leave out either them or `use_rep`."
        )
    assert use_rep is not None
    points = _diffusion_coordinates(adata) if use_rep in ("X_diffmap", "diffmap") else embedding(adata, use_rep)
    if n_pcs is not None and n_pcs > points.shape[1]:
        raise ValueError(f"`n_pcs={n_pcs}`, but obsm[{use_rep!r}] has only {points.shape[1]} columns. Lower `n_pcs`.")
    points = np.asarray(points[slice(None) if cells is None else cells, :n_pcs], np.float32)
    if not np.isfinite(points).all():
        raise ValueError(f"obsm[{use_rep!r}] holds NaN or infinite values. Recompute it, or remove those cells.")
    return points, use_rep


def embedding(adata: AnnData, key: str) -> np.ndarray:
    """Return `obsm[key]` or `obsm["X_" + key]` as a dense numeric array."""
    name = key if key in adata.obsm else f"X_{key}"
    if name not in adata.obsm:
        raise KeyError(f"adata.obsm has no {key!r}. {messages.suggestion(key, adata.obsm)}")
    stored = adata.obsm[name]
    try:
        points = np.asarray(stored.toarray() if sparse.issparse(stored) else stored)
        points = points if points.dtype.kind == "f" else points.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"obsm[{name!r}] must hold only numbers. Name an embedding such as 'X_pca'.") from error
    if points.size == 0:
        raise ValueError(f"obsm[{name!r}] is empty. Name an embedding such as 'X_pca'.")
    return points.reshape(len(points), -1)


def _diffusion_coordinates(adata: AnnData) -> np.ndarray:
    """Scale scanpy's unit-length diffusion components as diffusion pseudotime does, without the steady state."""
    components = embedding(adata, "X_diffmap")
    if len(adata.uns.get("diffmap_evals", ())) != components.shape[1]:
        raise ValueError("obsm['X_diffmap'] needs its eigenvalues in uns['diffmap_evals']. Run `sc.tl.diffmap` again.")
    eigenvalues = np.asarray(adata.uns["diffmap_evals"], np.float64)
    # Each separate population has an eigenvalue of 1, which would put it infinitely far away.
    mixing = eigenvalues[eigenvalues < 1 - 1e-5]
    eigenvalues = np.minimum(eigenvalues, mixing.max() if len(mixing) else 0.5)
    return (components * (eigenvalues / (1 - eigenvalues)))[:, int(len(eigenvalues) - len(mixing) == 1) :]


def _from_genes(
    adata: AnnData,
    source: Expression,
    cells: np.ndarray | None,
    mask_var: str | np.ndarray | None,
    n_pcs: int | None,
    *,
    as_given: bool,
) -> np.ndarray:
    n_genes = len(source.genes)
    if not as_given and n_genes > DEFAULT_COMPONENTS and source.scale == "counts":
        raise ValueError(
            f"adata.{source.name} holds raw counts, in which sequencing depth hides the biology. Run "
            "`sc.pp.normalize_total` and `sc.pp.log1p` first, or pass `use_rep='X'` if the values need no normalising."
        )
    if mask_var is None and not as_given and "highly_variable" in adata.var:
        mask_var = "highly_variable"
    columns = gene_mask(adata, mask_var, source)
    n_genes = n_genes if columns is None else len(columns)
    if n_pcs is None and n_genes <= DEFAULT_COMPONENTS:
        points = source.dense(np.arange(n_genes) if columns is None else columns)
        return points if cells is None else points[cells]
    if n_pcs is not None and n_pcs > n_genes:
        raise ValueError(f"`n_pcs={n_pcs}`, but there are only {n_genes} genes. Lower `n_pcs`.")
    keep = np.ones(adata.n_obs, bool) if cells is None else np.isin(np.arange(adata.n_obs), cells)
    messages.inform(f"computing principal components of {n_genes:,} genes in adata.{source.name}")
    blocks = [sparse.csr_array(block[keep[rows]]) for rows, block in source.chunks(columns)]
    points = sparse.vstack(blocks, format="csr")
    return principal_axes(points, n_pcs or DEFAULT_COMPONENTS).project(points)
