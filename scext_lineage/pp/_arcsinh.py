"""The p-Creode paper's transform."""

from numbers import Real
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from scext_lineage._anndata.expression import expression
from scext_lineage._anndata.running import running
from scext_lineage._text import messages
from scext_lineage.pp._target import target


def arcsinh(adata: AnnData, *, cofactor: float = 5.0, layer: str | None = None, copy: bool = False) -> AnnData | None:
    """Replace each value x by arcsinh(x / cofactor), as :cite:t:`herring2018` do in place of a logarithm.

    The transform is linear around zero and logarithmic well above the cofactor, and takes negative values.
    For RNA-seq, run `sc.pp.normalize_total` first. Channels such as Time are transformed too, and the tools leave
    them out.

    Parameters
    ----------
    adata
        Cytometry intensities, or normalised counts. Sparse data stays sparse, and a Dask array stays lazy.
    cofactor
        The paper's 5 suits mass cytometry and RNA-seq; fluorescence cytometry commonly takes about 150.
    layer
        Layer to transform in place of `X`.
    copy

    Returns
    -------
    `None`, or the copy. Sets:

    `X` or `layers[layer]`
        The transformed values.
    `uns["arcsinh"]`
        The last `cofactor`, and the `matrices` transformed so far, for which fold changes undo the transform.

    Examples
    --------
    >>> import numpy as np
    >>> import scext_lineage as sl
    >>> from anndata import AnnData
    >>> adata = AnnData(np.array([[-5.0, 0.0, 500.0]]))
    >>> sl.pp.arcsinh(adata)
    >>> adata.X.round(2)
    array([[-0.88,  0.  ,  5.3 ]])
    """
    with running(adata):
        if not isinstance(cofactor, Real) or not 0 < float(cofactor) < np.inf:
            raise ValueError(f"`cofactor` must be a positive number, not {cofactor!r}.")
        source = expression(adata, layer=layer, use_raw=False)
        if adata.isbacked and layer is None:
            raise ValueError("adata.X is on disk, and would be overwritten. Load it first, with `adata.to_memory()`.")
        done = list(adata.uns.get("arcsinh", {}).get("matrices", ()))
        if source.name in done or (layer is None and "log1p" in adata.uns):
            messages.warn(f"adata.{source.name} seems to be transformed already, and is now transformed again.")
        values = _transformed(source.matrix, float(cofactor))
    adata = target(adata, copy=copy)
    if layer is None:
        adata.X = None  # otherwise anndata may write into the old array, which `raw` or a layer can share
        adata.X = values
    else:
        adata.layers[layer] = values
    adata.uns["arcsinh"] = {"cofactor": float(cofactor), "matrices": np.array(sorted({*done, source.name}), object)}
    return adata if copy else None


def _transformed(matrix: Any, cofactor: float) -> Any:
    if hasattr(matrix, "dask"):
        return matrix.map_blocks(_transformed, cofactor, meta=_transformed(matrix._meta, cofactor))
    dtype = np.float64 if matrix.dtype == np.float64 else np.float32
    if sparse.issparse(matrix):
        result = matrix.copy().astype(dtype, copy=False)
        result.sum_duplicates()
        values = result.data
    else:
        result = values = np.array(matrix, dtype)
    values /= cofactor
    np.arcsinh(values, out=values)
    return result
