import csv
import io
import json

import pandas as pd
import pytest


def test_the_table_shows_the_cameras_clock_and_names_as_they_are(night, archive, dynbg):
    heading, *rows, total = dynbg("events", night.store).stdout.splitlines()
    assert heading.startswith("start (Europe/Oslo)")
    assert total == "2 events"
    for row, event in zip(rows, archive.events.itertuples(), strict=True):
        assert row.startswith("2026-03-01 23:59:")
        assert night.camera in row
        assert row.endswith(event.id)


def test_in_csv_no_name_is_a_formula(night, dynbg):
    first, second = csv.DictReader(io.StringIO(dynbg("events", night.store, "--format", "csv").stdout))
    assert (first["camera"], first["regions"], second["regions"]) == (f"'{night.camera}", "'+near", "far <i>")
    assert first["start"].startswith("2026-03-01T22:59:4")


def test_parquet_is_the_table_and_replaces_a_file_only_when_asked(night, archive, dynbg, tmp_path):
    (out := tmp_path / "events.parquet").write_text("mine")
    refused = dynbg("events", night.store, "--out", out)
    assert (refused.returncode, out.read_text()) == (2, "mine")
    assert "--overwrite" in refused.stderr
    assert dynbg("events", night.store, "--out", out, "--overwrite").returncode == 0
    pd.testing.assert_frame_equal(pd.read_parquet(out), archive.events)


@pytest.mark.parametrize(
    ("options", "regions"),
    [
        (["--since", "2026-03-02"], ["far <i>"]),
        (["--region", "+near", "--until", "2026-03-02"], ["+near"]),
        (["--gap", 20, "--min-duration", 10], ["far <i> | +near"]),
        (["--min-area", 100_000], []),
    ],
)
def test_json_holds_the_chosen_events(night, dynbg, options, regions):
    events = json.loads(dynbg("events", night.store, "--json", "--camera", night.camera, *options).stdout)
    assert [(event["camera"], event["regions"]) for event in events] == [(night.camera, each) for each in regions]
