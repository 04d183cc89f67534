"""What every tool does around its numerics."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from os import PathLike

import numpy as np
import scanpy as sc
from anndata import AnnData

from scext_lineage._core.compiled import cache_is_empty
from scext_lineage._core.parallel import dask_client, using_threads
from scext_lineage._text import messages

RandomState = int | np.random.Generator | np.random.RandomState | None


@contextmanager
def running(adata: AnnData, n_jobs: int | None = None) -> Iterator[None]:
    """Check that there are cells, and set the workers and progress bars of one call."""
    require_anndata(adata)
    if adata.n_obs == 0:
        raise ValueError("`adata` has no cells. Check the filter or subset that made it.")
    if n_jobs is None:
        n_jobs = sc.settings.n_jobs if dask_client() is None else -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"`n_jobs` must be a positive integer, or -1 for all cores, not {n_jobs!r}.")
    _explain_first_wait()
    with using_threads(int(n_jobs), show_progress=sc.settings.verbosity >= messages.WARNING):
        yield


@cache
def _explain_first_wait() -> None:
    if cache_is_empty():
        messages.note("scext_lineage is compiling its kernels. This takes seconds, and later calls reuse them.")


def require_anndata(adata: object) -> None:
    """Refuse anything else, with the way to an AnnData."""
    if isinstance(adata, AnnData):
        return
    if isinstance(modalities := getattr(adata, "mod", None), Mapping) and modalities:
        first = next((name for name in modalities if name.lower() in ("rna", "gex")), next(iter(modalities)))
        remedy = f"Pass one modality, such as `mdata[{first!r}]`. It has {messages.listed(modalities)}."
    elif isinstance(adata, str | PathLike):
        remedy = "Read the file first, with `anndata.read_h5ad`."
    else:
        remedy = "Wrap a matrix or a table with `anndata.AnnData(X)`."
    raise TypeError(f"Expected an AnnData, not {type(adata).__name__}. {remedy}")


def seed_from(random_state: RandomState) -> int:
    """Return an integer seed, which unlike a generator can be stored and sent to workers."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    return whole_number("random_state", random_state, least=0)


def whole_number(name: str, value: object, *, least: int, most: int | None = None) -> int:
    """Check an integer option."""
    limit = np.inf if most is None else most
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= limit:
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise ValueError(f"`{name}` must be an integer {allowed}, not {value!r}.")
    return int(value)
