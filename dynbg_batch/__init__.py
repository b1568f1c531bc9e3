"""Finds what moves in archives of fixed-camera video whose backgrounds move too."""

# Lazy, so that the command line starts without numba or Dask.
lazy from dynbg_batch.analysis.archive import open_archive
lazy from dynbg_batch.analysis.evaluate import evaluate
lazy from dynbg_batch.api import run
lazy from dynbg_batch.job import JobError
lazy from dynbg_batch.models.data import mask_of
lazy from dynbg_batch.models.paper.learners import ILK, SILK
lazy from dynbg_batch.models.paper.online import OnlineTexture
lazy from dynbg_batch.models.paper.texture import DynamicTexture, synthesize
lazy from dynbg_batch.pipeline.context import JobFailed

__all__ = [
    "ILK",
    "SILK",
    "DynamicTexture",
    "JobError",
    "JobFailed",
    "OnlineTexture",
    "evaluate",
    "mask_of",
    "open_archive",
    "run",
    "synthesize",
]
