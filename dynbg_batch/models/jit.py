"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    """One folder for each edition of the kernels: numba alone misses changes to helpers in other files."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    edition = hashlib.sha256(b"".join(source for source in sources if b"numba" in source or b".jit" in source))
    return str(Path(numba.config.CACHE_DIR or user_cache_path("dynbg_batch")) / edition.hexdigest()[:16])


_CACHE_FOLDER = _cache_folder()

# Without the runtime, slicing an array costs no reference counting, but callers must bring all work space.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It cannot allocate arrays."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """Compile a small function into the loops that call it."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))
