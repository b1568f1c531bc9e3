"""The report, in a real browser that has no network."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import dynbg_batch
from benchmarks.generated import busy_days, write_store
from dynbg_batch.store.place import place


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Opens a report, which must raise no error and ask for no other file. The reader is in another time zone."""
    page, faults = browser.new_page(offline=True, timezone_id="America/Lima"), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def show(path):
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def report(night, dynbg, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "night.html"
    result = dynbg("report", night.store, "--out", out, "--title", "<u>Harbour</u>")
    assert result.returncode == 0, result.stderr
    return out


def part(page, name):
    return page.locator(f"[data-part={name}]").first


def test_it_shows_events_with_pictures_and_the_heat_over_the_scene(show, report):
    page = show(report)
    assert page.locator(".figures dd").all_inner_texts() == ["2", "40 s", "1", "1"]
    assert [time[:17] for time in page.locator(".gallery b").all_inner_texts()] == ["1 Mar 2026, 23:59"] * 2
    assert page.locator(".gallery .box").count() >= 2
    pictures = page.evaluate("[...document.images].map((image) => [image.alt, image.naturalWidth > 0])")
    assert pictures == [[name, True] for name in ("The scene", "Heat map", "The event", "The event")]
    assert page.locator(".timeline > button").count() == 2


def test_gaps_and_bad_files_are_in_plain_sight(show, report):
    page = show(report)
    assert "2 Mar 2026, 00:00:12 to 00:10:00 (9 min 48 s)" in part(page, "gaps").inner_text()
    cells = page.locator("#problems tbody td").all_inner_texts()
    assert [cells[0], *cells[2:]] == ["failed", "2 Mar 2026, 00:05", "@<b>20260302_000500.mp4", "the file is empty"]
    assert page.locator(".coverage .gap").count() == page.locator(".coverage .bad").count() == 1
    assert page.locator(".day.flawed small").all_inner_texts() == ["2"]


def test_names_stay_text(show, report, night, archive):
    page = show(report)
    assert page.locator("h1").inner_text() == "<u>Harbour</u>"
    assert part(page, "name").inner_text() == night.camera
    part(page, "region").select_option("far <i>")
    page.locator(".gallery > button").click()
    details = page.locator("dialog").inner_text()
    for text in (night.camera, "far <i>", "@<b>20260301_235948.mp4", archive.events["id"][1]):
        assert text in details


def test_a_day_of_the_calendar_shows_what_reaches_into_it(show, report):
    page = show(report)
    page.locator(".day:enabled").last.click()
    assert part(page, "count").inner_text() == "1 to 1 of 1"
    part(page, "whole").click()
    assert part(page, "count").inner_text() == "1 to 2 of 2"


def test_it_fits_a_phone(show, report):
    page = show(report)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_period_without_footage_says_so(show, archive, tmp_path):
    archive.report(tmp_path, start="2027")
    assert part(show(tmp_path / "index.html"), "summary").inner_text() == "No footage in this period."


def test_100_000_events_make_a_light_page_that_leads_to_each(show, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    days = busy_days(["pier"], 20, 5000, rate=1, sightings=5, flickers=0)
    archive = dynbg_batch.open_archive(write_store(tmp_path / "busy.zarr", days))
    archive.report(out := tmp_path / "busy.html")
    page = show(out)
    assert part(page, "count").inner_text() == "1 to 12 of 100,000"
    assert out.stat().st_size < 20e6
    assert page.locator("*").count() < 2000

    page.locator(".day:enabled").nth(3).click()
    assert part(page, "count").inner_text() == "1 to 12 of 5,000"
    page.locator(".timeline > button").nth(72).click()
    part(page, "order").select_option("oldest")
    expected = archive.find_events(start="2026-01-13T12:00", end="2026-01-13T12:10")
    assert part(page, "count").inner_text() == f"1 to 12 of {len(expected)}"
    part(page, "next").click()
    page.locator(".gallery > button").first.click()
    assert expected["id"][12] in page.locator("dialog").inner_text()


def test_past_its_limit_it_keeps_the_newest_events_and_says_so(show, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("dynbg_batch.analysis.report.page.MOST_EVENTS", 30)
    store = write_store(tmp_path / "busy.zarr", busy_days(["pier"], 2, 20, rate=1, flickers=0))
    dynbg_batch.open_archive(store).report(tmp_path)
    page = show(tmp_path / "index.html")
    assert "shortened to its last 30 events" in page.locator("p.notice").inner_text()
    assert [day.split()[-1] for day in page.locator(".day:enabled").all_inner_texts()] == ["10", "20"]


def test_it_needs_no_recording_and_replaces_only_a_report(own_job, show, dynbg, tmp_path):
    source, store = own_job
    source.unlink()
    (out := tmp_path / "report.html").write_text("mine")
    assert (dynbg("report", store, cwd=tmp_path).returncode, out.read_text()) == (2, "mine")
    dynbg_batch.open_archive(store).report(out, overwrite=True, title="Old")
    dynbg_batch.open_archive(store).report(out, title="New")
    page = show(out)
    assert page.locator("h1").inner_text() == "New"
    assert page.get_by_alt_text("The event").count() == 1
    assert "1 file dated only by last change" in part(page, "summary").inner_text()


def test_a_job_file_asks_for_a_report_after_each_run(client, clip, show, tmp_path):
    (job := tmp_path / "job.toml").write_text('out = "out.zarr"\nreport = "www"\ncameras.pier.sources = ["pier"]')
    (tmp_path / "pier").mkdir()
    for day in (1, 2):
        shutil.copy2(clip, tmp_path / "pier" / f"2026030{day}_060000.mp4")
        dynbg_batch.run(job, client=client, progress=False)
        assert show(tmp_path / "www" / "index.html").locator("#total").inner_text() == str(day)


def test_it_can_be_written_to_a_bucket(archive, bucket, show, tmp_path):
    assert archive.report(f"{bucket}/www") == f"{bucket}/www/index.html"
    (copy := tmp_path / "copy.html").write_bytes(place(f"{bucket}/www").get("index.html"))
    assert show(copy).locator("#total").inner_text() == "2"
