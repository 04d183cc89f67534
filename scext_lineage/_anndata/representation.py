"""The one rule that picks the coordinates in which cells are compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import Expression, expression, gene_mask, has_genes
from scext_lineage._anndata.gene_names import acquisition_channels
from scext_lineage._anndata.graphs import graph_params
from scext_lineage._anndata.matrix import Block, stored_values
from scext_lineage._anndata.normalised import LARGEST_PANEL, holds_raw_counts
from scext_lineage._anndata.running import require_anndata, whole_number
from scext_lineage._core.geometry.pca import Axes, principal_axes
from scext_lineage._core.parallel import stream
from scext_lineage._text import messages

DEFAULT_COMPONENTS = 50
"""As in scanpy."""
MOST_FITTED_CELLS = 100_000
"""Principal axes are fitted on a sample that holds a hundred cells of a type that is one in a thousand."""
MOST_FITTED_VALUES = 1 << 27
MOST_DENSE_VALUES = 1 << 28


@dataclass(frozen=True)
class Representation:
    """Coordinates, and where they came from."""

    points: np.ndarray
    """Finite float32 in C order. They may be the user's own: never write to them."""
    record: dict[str, Any]
    """To store, for `recorded_representation`. Has `use_rep`, a key of obsm or "X", and `n_pcs` if that applies."""
    genes: pd.Index | None = None
    """The genes that were read, unless the points are from obsm."""
    axes: Axes | None = None
    """What turned those genes into the points, unless they are the points."""


def representation(
    adata: AnnData,
    *,
    cells: np.ndarray | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | np.ndarray | None = None,
    neighbors_key: str | None = None,
) -> Representation:
    """Return the coordinates of `cells` (rising positions; None for all).

    The default is what the graph `neighbors_key`, or else scanpy's, was built on; without one, the stored PCA. Without
    that, or when an option asks for particular genes or another matrix, it is the genes themselves if they are few,
    and otherwise principal components that are not stored.
    """
    names_genes = layer is not None or bool(use_raw) or mask_var is not None
    if n_pcs is not None and whole_number("n_pcs", n_pcs, least=0) == 0:
        if use_rep not in (None, "X"):
            raise ValueError(f"`n_pcs=0` stands for the genes, not obsm[{use_rep!r}]. Leave out it or `use_rep`.")
        use_rep, n_pcs = "X", None
    if use_rep is None and not names_genes:
        entry = adata.uns.get(neighbors_key or "neighbors")
        if isinstance(entry, Mapping) and "representation" in entry and n_pcs is None:
            return recorded_representation(adata, entry["representation"], cells)
        use_rep, n_pcs, layer = _default(adata, neighbors_key, n_pcs)
    if use_rep is None or use_rep == "X":
        source = _gene_source(adata, layer, use_raw, as_given=use_rep == "X")
        if mask_var is None and use_rep is None and "highly_variable" in adata.var:
            mask_var = "highly_variable"
        columns = gene_mask(adata, mask_var, source)
        columns = np.arange(len(source.genes)) if columns is None else columns
        if use_rep is None and n_pcs is None and len(columns) > DEFAULT_COMPONENTS:
            n_pcs = DEFAULT_COMPONENTS
        return _from_genes(source, columns, cells, n_pcs)
    if names_genes:
        raise ValueError(
            f"`layer`, `use_raw` and `mask_var` choose genes, which cannot change obsm[{use_rep!r}]. "
            "Leave out either them or `use_rep`."
        )
    return _from_obsm(adata, use_rep, cells, n_pcs)


def recorded_representation(
    adata: AnnData, record: Mapping[str, Any], cells: np.ndarray | None = None
) -> Representation:
    """Read what an earlier call did, whatever the default has become since."""
    n_pcs = int(record["n_pcs"]) if "n_pcs" in record else None
    if record["use_rep"] != "X":
        return _from_obsm(adata, record["use_rep"], cells, n_pcs)
    source = expression(adata, layer=record.get("layer"), use_raw=bool(record.get("use_raw")))
    genes = pd.Index(record["genes"]) if "genes" in record else source.genes
    if source.genes.is_unique or not genes.isin(source.genes).all():
        return _from_genes(source, source.positions(list(genes)), cells, n_pcs)
    return _from_genes(source, np.flatnonzero(source.genes.isin(genes)), cells, n_pcs)


def embedding(adata: AnnData, key: str) -> np.ndarray:
    """Return `obsm[key]`, whether or not it is stored with the prefix `X_`, as a dense numeric array."""
    require_anndata(adata)
    if (name := _obsm_key(adata, key)) is None:
        raise KeyError(f"adata.obsm has no {key!r}. {messages.suggestion(key, adata.obsm)}")
    stored = adata.obsm[name]
    try:
        stored = stored.compute() if hasattr(stored, "dask") else stored
        points = np.asarray(stored.toarray() if sparse.issparse(stored) else stored)
        points = points if points.dtype.kind == "f" else points.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"obsm[{name!r}] must hold only numbers. Name an embedding such as 'X_pca'.") from error
    if points.size == 0:
        raise ValueError(f"obsm[{name!r}] is empty. Name an embedding such as 'X_pca'.")
    return points.reshape(len(points), -1)


def _diffusion_coordinates(adata: AnnData, components: np.ndarray, key: str) -> np.ndarray:
    """Scale scanpy's unit-length diffusion components as diffusion pseudotime does, without the steady state."""
    stored = adata.uns.get(key, adata.uns.get("diffmap_evals", ()))
    eigenvalues = np.asarray(stored.get("evals", ()) if isinstance(stored, Mapping) else stored, np.float64)
    if len(eigenvalues) != components.shape[1]:
        raise ValueError(f"obsm[{key!r}] needs its eigenvalues, which uns lacks. Run `sc.tl.diffmap` again.")
    # Each separate population has an eigenvalue of 1, which would put it infinitely far away.
    mixing = eigenvalues[eigenvalues < 1 - 1e-5]
    eigenvalues = np.minimum(eigenvalues, mixing.max() if len(mixing) else 0.5)
    return (components * (eigenvalues / (1 - eigenvalues)))[:, int(len(eigenvalues) - len(mixing) == 1) :]


def _obsm_key(adata: AnnData, key: object) -> str | None:
    names = (key, f"X_{key}", key.removeprefix("X_")) if isinstance(key, str) else ()
    return next((name for name in names if name in adata.obsm), None)


def _default(adata: AnnData, neighbors_key: str | None, n_pcs: int | None) -> tuple[str | None, int | None, str | None]:
    """Return `use_rep`, `n_pcs` and `layer` as `sc.pp.neighbors` understood them, or else for the stored PCA."""
    params, pca = graph_params(adata, neighbors_key or "neighbors"), _obsm_key(adata, "X_pca")
    layer = params["layer"] if params.get("layer", "") in adata.layers else None
    named, width = params.get("use_rep", layer and "X"), params.get("n_pcs")
    key = pca if named is None else _obsm_key(adata, named)
    # scanpy takes a small panel as it is. Components that outnumber the genes show that it was cut down since.
    is_panel = adata.n_vars <= LARGEST_PANEL and (pca is None or adata.obsm[pca].shape[1] <= adata.n_vars)
    if named == "X" or (named is None and (width == 0 or (is_panel and params.get("method") in ("umap", "gauss")))):
        if (layer or has_genes(adata)) and not _is_too_large(adata.n_obs, adata.n_vars):
            return "X", n_pcs, layer
        key, width = pca, None
    elif key is None and named is not None:
        messages.warn(f"The neighbours were built on obsm[{named!r}], which is gone. Using principal components.")
        key, width = pca, None
    if key is None or (key == pca and _holds_acquisition(adata)):
        return None, n_pcs, None
    if n_pcs is None and isinstance(width, int | float) and 0 < width < np.prod(adata.obsm[key].shape[1:]):
        n_pcs = int(width)
    return key, n_pcs, None


def _holds_acquisition(adata: AnnData) -> bool:
    """Tell whether channels such as Time went into the stored PCA."""
    others = acquisition_channels(adata.var)
    loadings = [adata.varm[key] for key in ("PCs", "pca") if key in adata.varm]
    return bool(others.any() and loadings and np.asarray(loadings[0])[others].any())


def _is_too_large(n_cells: int, n_genes: int) -> bool:
    return n_genes > LARGEST_PANEL and n_cells * n_genes > MOST_DENSE_VALUES


def _from_obsm(adata: AnnData, use_rep: str, cells: np.ndarray | None, n_pcs: int | None) -> Representation:
    points, key = embedding(adata, use_rep), _obsm_key(adata, use_rep)
    if key in ("X_diffmap", "diffmap"):
        points = _diffusion_coordinates(adata, points, key)
        n_pcs = None if n_pcs == adata.obsm[key].shape[1] else n_pcs
    if n_pcs is not None and n_pcs > points.shape[1]:
        raise ValueError(f"`n_pcs={n_pcs}`, but obsm[{key!r}] has only {points.shape[1]} columns. Lower `n_pcs`.")
    points = np.ascontiguousarray(points[slice(None) if cells is None else cells, :n_pcs], np.float32)
    if not np.isfinite([points.min(), points.max()]).all():
        raise ValueError(f"obsm[{key!r}] holds NaN or infinite values. Recompute it, or remove those cells.")
    messages.inform(f"comparing cells in {points.shape[1]} columns of obsm[{key!r}]")
    return Representation(points, {"use_rep": key} | ({} if n_pcs is None else {"n_pcs": int(n_pcs)}))


def _gene_source(adata: AnnData, layer: str | None, use_raw: bool | None, *, as_given: bool) -> Expression:
    """Return `X` as scanpy's PCA would, but `raw` where that alone is normalised."""
    if as_given or layer is not None or use_raw is not None:
        source = expression(adata, layer=layer, use_raw=bool(use_raw))
    else:
        source = expression(adata)
        if source.name == "raw.X" and has_genes(adata):
            own = expression(adata, use_raw=False)
            source = source if holds_raw_counts(own) else own
    if not as_given and holds_raw_counts(source):
        raise ValueError(
            f"adata.{source.name} holds raw counts, in which sequencing depth hides the biology. Run "
            "`sc.pp.normalize_total` and `sc.pp.log1p` first, or pass `use_rep='X'` if the values need no normalising."
        )
    return source


def _from_genes(source: Expression, columns: np.ndarray, cells: np.ndarray | None, n_pcs: int | None) -> Representation:
    genes, chosen = source.genes[columns], np.arange(source.matrix.shape[0]) if cells is None else cells
    if n_pcs is not None and n_pcs > len(genes):
        raise ValueError(f"`n_pcs={n_pcs}`, but there are only {len(genes)} genes. Lower `n_pcs`.")
    if n_pcs is None and _is_too_large(len(chosen), len(genes)):
        raise ValueError(
            f"{len(chosen):,} cells by {len(genes):,} genes are too many to compare gene by gene. "
            "Choose fewer with `mask_var`, or pass `n_pcs=50` for their principal components."
        )
    if (others := acquisition_channels(source.var)).any() and not others[columns].any():
        messages.note(f"leaving out the acquisition channels {messages.listed(source.genes[others])}")
    record = {"use_rep": "X", **source.record, "genes": genes.to_numpy(object)}
    wanted = None if np.array_equal(columns, np.arange(len(source.genes))) else columns
    axes = None if n_pcs is None else _fitted_axes(source, wanted, chosen, n_pcs)
    points = np.empty((len(chosen), len(genes) if axes is None else len(axes.variances)), np.float32)

    def fill(rows: slice, block: Block) -> None:
        own = slice(*chosen.searchsorted([rows.start, rows.stop]))
        block = block if cells is None else block[chosen[own] - rows.start]
        if axes is not None:
            block = axes.project(block)
        points[own] = block if isinstance(block, np.ndarray) else block.toarray()

    source.map(fill, wanted, label="reading genes")
    return Representation(points, record | ({} if n_pcs is None else {"n_pcs": int(n_pcs)}), genes, axes)


def _fitted_axes(source: Expression, columns: np.ndarray | None, cells: np.ndarray, n_pcs: int) -> Axes:
    n_genes = len(source.genes) if columns is None else len(columns)
    messages.inform(f"computing principal components of {n_genes:,} genes in adata.{source.name}")
    per_cell = n_genes * stored_values(source.sample).size / np.prod(source.sample.shape)
    if len(cells) > (size := min(MOST_FITTED_CELLS, int(MOST_FITTED_VALUES / max(per_cell, 1)))):
        cells = np.sort(stream(0).choice(cells, size, replace=False))
    return principal_axes(source.rows(cells, columns), n_pcs)
