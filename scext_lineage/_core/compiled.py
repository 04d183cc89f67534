"""How kernels are compiled.

numba renews a cached kernel only when the kernel's own file changes. So a kernel may use kernels and constants of its
own file alone, or it would keep old copies of them after an upgrade. A test holds every kernel to this.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNELS: list[Any] = []


def kernel(function: Function) -> Function:
    """Compile on first use, as a serial function that threads can run side by side."""
    return _compiled(function)


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder sums, which lets the compiler vectorise them."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz"})


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the installation nor the home folder can hold a cache
        compiled = numba.njit(**options)(function)
    _KERNELS.append(compiled)
    return compiled


def cache_is_empty() -> bool:
    """Tell whether no kernel has been kept from an earlier process, as after installation."""
    folders = {own.stats.cache_path for own in _KERNELS if is_jitted(own)}
    return bool(folders) and not any(any(Path(folder).glob("*.nbi")) for folder in folders if folder)


def remove_outdated(package: Path) -> None:
    """Delete cached kernels whose source has changed or gone. pip leaves them, and nothing would read them again."""
    for cached in package.glob("**/__pycache__/*.nb[ic]"):
        source = cached.parent.with_name(f"{cached.name.partition('.')[0]}.py")
        with suppress(OSError):  # a read-only installation, or another process at the same work
            if not source.exists() or cached.stat().st_mtime < source.stat().st_mtime < time.time():
                cached.unlink()


remove_outdated(Path(__file__).parent)
