"""A job and then its report, which is where the pipeline meets the analysis."""

from typing import Any

lazy from distributed import Client

from dynbg_batch.job import Inputs, Job, make_job
from dynbg_batch.pipeline.driver import run_job
from dynbg_batch.pipeline.estimate import Estimate, estimate
from dynbg_batch.pipeline.summary import Summary
from dynbg_batch.store.root import Store
lazy from dynbg_batch.analysis.catalog import Catalog
lazy from dynbg_batch.analysis.events import Rules
lazy from dynbg_batch.analysis.report.page import write_report


def run(
    inputs: Inputs,
    out: Any = None,
    *,
    client: Client | None = None,
    progress: bool = True,
    dry_run: bool = False,
    **options: Any,
) -> Summary | Estimate:
    """Do what `dynbg run` does.

    `inputs` are files, folders or one job file, and `out` is the store. The options have the names of a job file:
    `run("clips", "out.zarr", camera="pier", sensitivity=0.6)`. Without a `client` or a `scheduler`, the job starts a
    local cluster. Raises JobError for a mistake in the job, and JobFailed if it has to stop. Damaged and failed
    videos raise nothing: the summary lists them.
    """
    job = make_job(inputs, out=out, **options)
    if dry_run:
        return estimate(job)
    summary = run_job(job, client, progress)
    report_on(job)
    return summary


def report_on(job: Job) -> str | None:
    """Write the report if the job asks for one, and say where it is."""
    if job.report is None:
        return None
    return write_report(Catalog(Store.open(job.out)), job.report, Rules(), days=job.report_days)
