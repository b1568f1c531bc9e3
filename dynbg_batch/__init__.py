"""Finds what moves in archives of fixed-camera video whose backgrounds move too."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts without numba or Dask.
_HOMES = {
    "DynamicTexture": "models.paper.texture",
    "ILK": "models.paper.learners",
    "JobError": "job",
    "JobFailed": "pipeline.context",
    "OnlineTexture": "models.paper.online",
    "SILK": "models.paper.learners",
    "evaluate": "analysis.evaluate",
    "mask_of": "models.data",
    "open_archive": "analysis.archive",
    "run": "api",
    "synthesize": "models.paper.texture",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
