"""Run a job file on workers that Slurm provides. It needs the `slurm` extra, and a file system that the nodes share."""

import argparse
import shlex
import sys
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

from dynbg_batch.cli.console import plain_errors
from dynbg_batch.cli.run import run_and_report
from dynbg_batch.job import make_job
from dynbg_batch.pipeline import tls


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("job", help="the job file")
    parser.add_argument("--interface", required=True, help="the cluster's network on every node, such as ib0")
    parser.add_argument("--jobs", type=int, default=4, help="how many Slurm jobs to keep")
    parser.add_argument("--cores", type=int, default=8, help="of each Slurm job; one worker runs on each")
    parser.add_argument("--memory", default="16GB", help="of each Slurm job")
    parser.add_argument("--minutes", type=int, default=240, help="each Slurm job's time limit")
    parser.add_argument("--partition")
    parser.add_argument("--account")
    parser.add_argument("--logs", type=Path, default="slurm-logs", help="a shared folder for the workers' logs")
    parser.add_argument("--show", action="store_true", help="print the batch script, and submit nothing")
    return parser.parse_args()


def make_cluster(arguments: argparse.Namespace) -> SLURMCluster:
    preloads = "--preload", tls.__name__, "--preload-nanny", tls.__name__
    return SLURMCluster(
        job_name="dynbg",
        queue=arguments.partition,
        account=arguments.account,
        cores=arguments.cores,
        processes=arguments.cores,
        memory=arguments.memory,
        walltime=str(arguments.minutes),
        interface=arguments.interface,
        log_directory=str(arguments.logs.resolve()),
        job_script_prologue=[
            f"export DASK_CONFIG={shlex.quote(str(Path(__file__).resolve().with_name('worker.yaml')))}"
        ],
        # Other users share these nodes. This makes certificates for this run alone, and passes them in private files.
        security=True,
        shared_temp_directory=str(arguments.logs.resolve()),
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0", *preloads],
    )


def main() -> int:
    arguments = parse_arguments()
    job = make_job(arguments.job, worker_wait_seconds=24 * 3600)  # the queue may be long
    arguments.logs.mkdir(parents=True, exist_ok=True)
    with make_cluster(arguments) as cluster, Client(cluster) as client:
        if arguments.show:
            print(cluster.job_script())
            return 0
        # Unlike `scale`, this replaces the Slurm jobs that reach their time limit.
        cluster.adapt(minimum_jobs=arguments.jobs, maximum_jobs=arguments.jobs)
        return run_and_report(job, client)


if __name__ == "__main__":
    with plain_errors():
        sys.exit(main())
