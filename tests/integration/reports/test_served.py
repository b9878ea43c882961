"""The pages that Airflow serves are current, and come from nowhere but the job's own builds."""

import html
import os
import re
from pathlib import Path

import pytest

from harness.history import summaries
from harness.reports.html import served
from harness.stores.store import open_store
from tests.support.fake_gcs import BUCKET
from tests.support.histories import FAILS, PASSES, backfill, publish
from tests.support.published_pages import publish_page

PAGES = served.Pages("/root")


@pytest.fixture(autouse=True)
def _no_earlier_server(tmp_path, monkeypatch):
    monkeypatch.setenv("TFJOB_HARNESS_CACHE_DIR", str(tmp_path / "cache"))
    served._open.cache_clear()


@pytest.fixture
def in_folder(tmp_path):
    return served.ServedJob("dag", str(tmp_path / "results"), "nightly")


@pytest.fixture(params=["folder", "bucket"])
def job(request, in_folder):
    if request.param == "folder":
        return in_folder
    request.getfixturevalue("gcs")
    return in_folder._replace(results=f"gs://{BUCKET}/prefix")


def text_of(page):
    return " ".join(html.unescape(re.sub("(?s)<style>.*?</style>|<.*?>", "", page.decode())).split())


def test_the_history_is_current_and_reads_only_what_has_changed(job, monkeypatch):
    store, read, real = open_store(job.results), [], summaries.read
    monkeypatch.setattr(summaries, "read", lambda path, *more, **named: read.append(path) or real(path, *more, **named))

    def look():
        read.clear()
        return text_of(PAGES.render_job(job, None)), set(read)

    assert PAGES.render_job(job, None) is None
    first = publish(store, 0.2, {"a": PASSES})
    assert look()[1] == {first}
    text, again = look()
    assert ("nightly: passed" in text, again) == (True, set())
    second = publish(store, 0.1, {"a": PASSES}, finished=False)
    assert "nightly: unfinished" in look()[0]
    publish(store, 0.1, {"a": FAILS})
    text, changed = look()
    assert ("red for 1 build operator-misbehaved" in text, changed) == (True, {second})


def test_nothing_is_served_but_the_files_of_the_jobs_own_builds(job):
    store = open_store(job.results)
    own = publish(store, 1, {"a": PASSES})
    others = [
        publish(store, 1, {"private": FAILS}, job=name) for name in ("other", "nightly-2", "nightly-manual-backfill")
    ]
    outside = ["notified/nightly.json", "logs/nightly/latest-build.txt", "pr-logs/pull/o_r/1/other/2/started.json"]
    also_own = ["logs/nightly-manual/1/a", "logs/nightly-backfill/1/a", "pr-logs/pull/o_r/1/nightly/2/a"]
    for name in (*outside, *also_own, f"{own}/artifacts/harness/.hidden"):
        store.write(name, b"text")

    assert all(PAGES.read(job, name).data == b"text" for name in also_own)
    for name in (
        *outside,
        *others,
        *(f"{other}/started.json" for other in others),
        f"{own}/../../../{others[0]}/started.json",
        f"{own}/{job.results}/{others[0]}/started.json",
        f"{own}/artifacts/harness/.hidden",
        f"{own}/started.json\0",
        f"{own}/artifacts",
        "logs/nightly",
        "",
    ):
        assert PAGES.read(job, name) is None, name
    assert b"private" not in PAGES.render_index([job])
    assert PAGES.render_job(job, "other") is None
    assert b".hidden" not in PAGES.read(job, own).data


def test_a_symbolic_link_or_a_pipe_among_the_results_is_not_followed(in_folder):
    store = open_store("results")
    own, other = publish(store, 1, {"a": PASSES}), publish(store, 1, {"private": FAILS}, job="other")
    Path("results", own, "file").symlink_to(Path("results", other, "started.json").absolute())
    Path("results", own, "folder").symlink_to(Path("results", other).absolute())
    Path("results/logs/nightly/7").symlink_to(Path("results", other).absolute())
    os.mkfifo(Path("results", own, "pipe"))

    for name in (f"{own}/file", f"{own}/folder/started.json", "logs/nightly/7/started.json", "logs/nightly/7/"):
        with pytest.raises(PermissionError):
            PAGES.read(in_folder, name)
    assert PAGES.read(in_folder, f"{own}/pipe") is None
    assert b"private" not in PAGES.render_job(in_folder, None)


def test_only_the_builds_own_page_is_a_page(job):
    path = publish(store := open_store(job.results), 1, {"a": PASSES})
    names = "artifacts/build.html", "artifacts/tests/a/build.html", "artifacts/operator/cover.html", "build.html"
    for name in names:
        store.write(f"{path}/{name}", b"<main></main>")
    assert [PAGES.read(job, f"{path}/{name}").is_page for name in names] == [True, False, False, False]


def test_a_builds_page_gains_the_dates_of_a_later_backfill(job):
    store = open_store(job.results)
    publish(store, 5, {"a": PASSES}, facts={"operator-commit": "five"})
    path = publish(store, 1, {"a": FAILS}, facts={"operator-commit": "one"})
    stored = publish_page(store, path, {"a": FAILS})
    backfill(store, 0.2, 3, {"a": FAILS}, "three")

    page = PAGES.read(job, f"{path}/artifacts/build.html").data

    dates = r"HistorySince [-\d :]+ at three, 2 builds in a row. It last passed on [-\d :]+ at five. "
    rest, count = re.subn(dates, "", text_of(page))
    assert count == 1
    assert re.sub("All jobs .* the last pass ", "", rest) == text_of(stored) != rest
    assert (b'target="_blank"' in stored, b'target="_blank"' in page) == (True, False)


@pytest.mark.parametrize("content", [None, b"{", b'{"version": 1}', b'{"version": 99}'])
def test_a_page_whose_content_is_missing_or_of_another_release_is_served_with_links_that_open(in_folder, content):
    path = publish(store := open_store(in_folder.results), 1, {"a": FAILS})
    store.write(page := f"{path}/artifacts/build.html", b'<main>old <a href="a.log" target="_blank">log</a>')
    if content:
        store.write(f"{path}/artifacts/build-page.json", content)
    assert PAGES.read(in_folder, page) == (b'<main>old <a href="a.log">log</a>', True, None)


def test_a_running_build_shows_what_it_has_so_far_and_is_not_green(job):
    path = publish(open_store(job.results), 0, {"a": FAILS, "b": None}, finished=False)
    text = text_of(PAGES.read(job, f"{path}/artifacts/build.html").data)
    assert "has not finished" in text
    assert "a operator-misbehaved" in text


def test_a_bucket_that_refuses_is_named_and_hides_no_other_job(in_folder, gcs):
    publish(open_store("results"), 0, {"a": PASSES})
    gcs.fault = lambda *_: 403
    jobs = [
        in_folder,
        served.ServedJob("remote", f"gs://{BUCKET}", "remote"),
        in_folder._replace(dag="new", name="new"),
    ]

    text = text_of(PAGES.render_index(jobs))

    assert "remote The results cannot be read. could not list" in text
    assert "Its latest build passed" in text
    assert "No builds yet: new." in text


def test_the_grid_shows_few_builds_until_more_are_asked_for(in_folder):
    for days_ago in range(32):
        publish(open_store(in_folder.results), days_ago, {"a": PASSES})

    narrow, wide = (PAGES.render_job(in_folder, None, is_wide=each) for each in (False, True))

    assert (narrow.count(b'#test-a"'), wide.count(b'#test-a"')) == (30, 32)
    assert (b"name=nightly&amp;wide=true" in narrow, b"wide=true" in wide) == (True, False)


def test_a_build_is_compared_with_the_jobs_own_earlier_builds(job):
    store = open_store(job.results)
    green, red = publish(store, 5, {"a": PASSES}), publish(store, 4, {"a": FAILS})
    manual = publish(store, 3, {"a": PASSES}, job="nightly-manual")
    publish(store, 2.5, {"a": PASSES}, finished=False)
    other = publish(store, 2.2, {"a": PASSES}, job="other")
    build = publish(store, 2, {"a": FAILS})
    publish(store, 1, {"a": PASSES})

    wanted = "previous", "passed", Path(manual).name, Path(other).name, other
    assert [served.find_baseline(job, build, each) for each in wanted] == [red, green, manual, None, None]
    assert served.find_baseline(job, manual, "previous") == red
    assert served.find_baseline(job, green, "previous") is None


@pytest.mark.usefixtures("gcs")
def test_a_page_that_is_served_as_it_was_stored_links_to_no_bucket():
    job = served.ServedJob("dag", f"gs://{BUCKET}", "nightly")
    path = publish(store := open_store(job.results), 1, {"a": FAILS})
    link = f'<a href="https://storage.cloud.google.com/{BUCKET}/{path}/a.log" target="_blank">log</a>'
    store.write(page := f"{path}/artifacts/build.html", link.encode())
    assert PAGES.read(job, page).data.decode() == f'<a href="/root/jobs/dag/{path}/a.log">log</a>'


def test_a_builds_page_has_the_remarks_on_its_run_as_text(in_folder):
    path = publish(store := open_store(in_folder.results), 1, {"a": PASSES})
    publish_page(store, path, {"a": PASSES})
    remark = "Cleared, but not run again: test <i>a</i>."

    assert remark in text_of(PAGES.read(in_folder, f"{path}/artifacts/build.html", (remark,)).data)
    assert "In Airflow" not in text_of(PAGES.read(in_folder, f"{path}/artifacts/build.html").data)
