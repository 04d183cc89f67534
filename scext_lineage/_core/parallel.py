"""How work is spread: over the threads that the running call may use, or over the user's joblib backend.

How work is cut into pieces must never depend on the number of workers, so that no result does.
"""

import pickle
import warnings
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from threading import Lock
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

Outcome = TypeVar("Outcome")

SECONDS_BEFORE_PROGRESS = 2.0
MOST_AHEAD = 4

_N_JOBS = ContextVar("n_jobs", default=1)
_SHOW_PROGRESS = ContextVar("show_progress", default=False)
_LOCK = Lock()
_BLAS_LIMITS: list[Any] = []


@contextmanager
def using_threads(n_jobs: int, *, show_progress: bool = False) -> Iterator[None]:
    """Allow `n_jobs` workers, counted as joblib does, and hold BLAS to one thread: its idle ones spin against ours."""
    with _LOCK:
        _BLAS_LIMITS.append(_libraries().limit(limits=1, user_api="blas"))
    jobs, progress = _N_JOBS.set(n_jobs), _SHOW_PROGRESS.set(show_progress)
    try:
        yield
    finally:
        _N_JOBS.reset(jobs)
        _SHOW_PROGRESS.reset(progress)
        with _LOCK:  # undone last to first, whichever of several calls ends first
            _BLAS_LIMITS.pop().restore_original_limits()


def n_threads() -> int:
    """Return how many threads the running call may use here: one within a worker."""
    n_jobs = _N_JOBS.get()
    return n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)


def in_threads(function: Callable[..., Outcome], *items: Collection[Any], label: str = "") -> list[Outcome]:
    """Return `map(function, *items)`, with a progress bar if it has a `label`. Calls within are not spread further."""
    total = len(items[0])
    if (count := min(n_threads(), total)) <= 1:
        return list(tracked(map(function, *items), total, label))
    with _pool(count) as pool:
        return list(tracked(pool.map(function, *items), total, label))


def made_ahead(function: Callable[[Any], Outcome], items: Sequence[Any]) -> Iterator[Outcome]:
    """Yield `map(function, items)`, while threads make the next few. For outcomes too large to hold all at once."""
    if (count := min(n_threads(), len(items), MOST_AHEAD)) <= 1:
        yield from map(function, items)
        return
    with _pool(count) as pool:
        waiting = deque(pool.submit(function, item) for item in items[:count])
        for item in items[count:]:
            outcome = waiting.popleft().result()
            waiting.append(pool.submit(function, item))
            yield outcome
        while waiting:
            yield waiting.popleft().result()


def run_tasks(task: Callable[..., Outcome], items: Sequence[Any], *shared: Any, label: str = "") -> list[Outcome]:
    """Return `task(item, *shared)` for each item: `in_threads`, or on the backend that `joblib.parallel_config` names.

    A task must be a module-level function whose outcome depends on its arguments alone. Pass large arrays in `shared`.
    """
    if _N_JOBS.get() == 1 or getattr(get_active_backend(prefer="threads")[0], "uses_threads", False):
        return in_threads(lambda item: task(item, *shared), items, label=label)
    client = dask_client()
    held = shared if client is None else _held_by_cluster(client, shared)
    parallel = Parallel(n_jobs=_N_JOBS.get(), return_as="generator")
    return list(tracked(parallel(delayed(_apply)(task, (_Opaque(item),), held) for item in items), len(items), label))


def tracked(steps: Iterable[Outcome], total: int, label: str) -> Iterator[Outcome]:
    """Pass `steps` through, with a progress bar once they have taken a while. Bars do not nest."""
    if not (label and _SHOW_PROGRESS.get()):
        yield from steps
        return
    start, bar = perf_counter(), None
    _SHOW_PROGRESS.set(False)
    try:
        for done, step in enumerate(steps, 1):
            yield step
            if bar is not None:
                bar.update()
            elif done < total and perf_counter() - start > SECONDS_BEFORE_PROGRESS:
                from tqdm.auto import tqdm  # in a notebook, importing it loads the widgets

                bar = tqdm(total=total, initial=done, desc=label, leave=False)
    finally:
        if bar is not None:
            bar.close()
        _SHOW_PROGRESS.set(True)


def slices(length: int, step: int) -> list[slice]:
    """Cut a range into consecutive parts."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def stream(seed: int, *key: int) -> np.random.Generator:
    """Return one task's random numbers. They never repeat `default_rng(seed)`, which may have made the user's data."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0x5EED, *key)))


def dask_client() -> Any:
    """Return the client of the Dask cluster that joblib is set to use, or None."""
    return getattr(get_active_backend()[0], "client", None)


@contextmanager
def _pool(count: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(count, initializer=_N_JOBS.set, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class _Opaque:
    """Hides an item from Dask, which takes lists and tuples apart. In a tuple, joblib does not scatter it either."""

    item: Any


def _apply(task: Callable[..., Outcome], wrapped: tuple[_Opaque], shared: Sequence[Any]) -> Outcome:
    return task(wrapped[0].item, *shared)


def _held_by_cluster(client: Any, shared: Sequence[Any]) -> Any:
    """Return a future that each worker fetches once.

    joblib would scatter the arrays to one worker, and they would be lost with it. A task's outcome is made anew.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(pickle.loads, pickle.dumps(shared), pure=False)
