"""How kernels are compiled and cached."""

import hashlib
import inspect
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, cast

import numba
import numpy as np
from platformdirs import user_cache_path

Input = Annotated[np.ndarray, "any view"]
"""A parameter that a kernel only reads. One compiled version serves views and read-only arrays alike."""


def _cache_folder() -> str:
    """One folder for each edition of the kernels: numba alone misses changes to helpers in other files."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    edition = hashlib.sha256(b"".join(source for source in sources if b"numba" in source or b".jit" in source))
    return str(Path(numba.config.CACHE_DIR or user_cache_path("dynbg_batch")) / edition.hexdigest()[:16])


_CACHE_FOLDER = _cache_folder()

# Without the runtime, slicing an array costs no reference counting, but callers must bring all work space.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It cannot allocate arrays."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    inputs = [
        place for place, each in enumerate(inspect.signature(function).parameters.values()) if each.annotation is Input
    ]
    return cast(Function, wraps(function)(_taking_any_view(compiled, inputs)) if inputs else compiled)


def _taking_any_view(compiled: Any, inputs: list[int]) -> Callable[..., Any]:
    """numba converts arguments to the types of an existing version only once it may compile no other."""
    lock = threading.Lock()

    def call(*given: Any) -> Any:
        arguments = list(given)
        for place in inputs:
            if given[place].strides[-1] != given[place].itemsize:  # vectors are loaded along the last axis
                arguments[place] = given[place].copy()
        with lock:
            if not compiled.overloads:
                kinds = list(map(numba.typeof, arguments))
                for place in inputs:
                    kinds[place] = kinds[place].copy(layout="A", readonly=True)
                compiled.compile(tuple(kinds))
                compiled.disable_compile()
        return compiled(*arguments)

    return call


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function into the loops that call it."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))
