"""The speed targets, each as a ratio to a peer in the same run.

python -m benchmarks [--dvr-scan PROGRAM] [--rounds N] [--only ROWS...]

DVR-Scan (dvr-scan-headless on PyPI) needs an environment of its own, since it brings another OpenCV.
"""

import shutil
from functools import partial

from benchmarks import job, models
from benchmarks.harness import Row, footage_in, options, print_table


def middle(rounds: tuple[Row, ...]) -> Row:
    """The round with the median ratio, and the range of all."""
    ordered = sorted(rounds, key=lambda row: row.ratio)
    return ordered[len(ordered) // 2]._replace(spread=f" ({ordered[0].ratio:.2f} to {ordered[-1].ratio:.2f})")


def main() -> None:
    groups = {"models": models.rows, "dvr_scan": job.dvr_scan}
    groups |= {group.__name__: group for group in (job.workers, job.overhead, job.memory, job.start_up)}
    parser = options(__doc__, groups)
    parser.add_argument("--dvr-scan", default="dvr-scan", metavar="PROGRAM")
    parser.add_argument("--rounds", type=int, default=3)
    given, rounds = parser.parse_args(), []
    groups["dvr_scan"] = partial(job.dvr_scan, program=shutil.which(given.dvr_scan))
    with footage_in(given.footage) as footage:
        for _ in range(given.rounds):
            job.forget()
            rounds.append([row for name in given.only for row in groups[name](footage)])
    print_table(map(middle, zip(*rounds, strict=True)))


if __name__ == "__main__":
    main()
