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

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, as a serial function that threads can run side by side."""
    return _compiled(function)


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder sums, which lets the compiler vectorise them."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz"})


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the installation nor the home folder can hold a cache
        return numba.njit(**options)(function)


def remove_outdated(package: Path) -> None:
    """Delete cached kernels whose source has changed or gone. pip leaves them, and nothing would read them again."""
    for cached in package.glob("**/__pycache__/*.nb[ic]"):
        source = cached.parent.with_name(f"{cached.name.partition('.')[0]}.py")
        with suppress(OSError):  # a read-only installation, or another process at the same work
            if not source.exists() or cached.stat().st_mtime < source.stat().st_mtime < time.time():
                cached.unlink()


remove_outdated(Path(__file__).parent)
