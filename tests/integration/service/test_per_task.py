"""Orders carried out on hosts that share only a bucket, and on runs that someone has cleared."""

import json
import re
import sys
import time
from pathlib import Path

import pytest

from harness.config import settings, step_table
from harness.model.failures import HarnessError
from harness.model.outcomes import STARTED, Case, CaseType, Outcome
from harness.operators.installation import Installation
from harness.pipeline.builds import bucket_sync, heartbeat
from harness.pipeline.builds.shared_build import SharedBuild
from harness.service import per_task
from harness.service.step_messages import DagRun, ManualMark, StepRequest, parse_request
from harness.tools.sweep.sweep import Sweeper
from tests.support import clusterless, specs
from tests.support.fake_gcs import BUCKET
from tests.support.program import eventually, harness, leftovers
from tests.support.results import Published

TESTS = Case(CaseType.TEST, "a"), Case(CaseType.TEST, "b")
ALL_WELL = {case.name: "success" for case in (*step_table.SET_UP, *step_table.WRAP_UP)} | {
    "test_0": "success",
    "test_1": "success",
}


class Hosts:
    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch
        self.params = {"specs": ["jobs.yaml"], "cluster": "existing", "results": f"gs://{BUCKET}"}
        self.build = None

    def enter(self, host):
        self._monkeypatch.setenv("TFJOB_HARNESS_STATE_DIR", str(Path(host).absolute()))

    def request(self, host, action, **details):
        self.enter(host)
        run = DagRun(job="tfjob_e2e", id="r", type="manual", params=self.params)
        return per_task.handle_request(StepRequest(action=action, run=run, build=self.build, **details))

    def set_up(self):
        self.build = self.request("first", "open").build
        for case in step_table.SET_UP:
            assert not self.request(case.name, "run", case=case).failure

    def copy_on(self, host):
        self.enter(host)
        build = bucket_sync.locate(self.build, 10)
        SharedBuild(build, 10).pull(with_evidence=False)
        return build

    def wrap_up(self, states=ALL_WELL):
        for case in step_table.WRAP_UP[:-1]:
            self.request(case.name, "run", case=case)
        return self.request("last", "finish", states=states)

    def pass_everything(self):
        self.set_up()
        for case in TESTS:
            self.request(case.name, "run", case=case)
        assert not self.wrap_up().failure


@pytest.fixture
def hosts(gcs, monkeypatch, tmp_path):
    specs.write("jobs.yaml", specs.job("a"), specs.job("b"))
    Path("harness.toml").write_text('airflow.params = ["specs", "cluster", "results"]')
    clusterless.replace_steps(monkeypatch.setattr)
    yield Hosts(monkeypatch)
    assert not list(Path().glob("*.cluster"))
    eventually(lambda: not leftovers(tmp_path), 30)


def builds(gcs):
    return [Published(path.parent) for path in sorted(gcs.download(Path("bucket")).rglob("started.json"))]


def test_two_hosts_that_test_at_once_lose_none_of_each_others_results_or_lines(hosts, gcs):
    hosts.set_up()
    copies = [hosts.copy_on(case.name) for case in TESTS]
    for copy, case in zip(copies, TESTS, strict=True):
        copy.save_outcome(case, Outcome())
        copy.folder.append_to_log(f"from {case.name}")
        bucket_sync.BucketSync(copy, 10).push()

    assert not hosts.wrap_up().failure

    (build,) = builds(gcs)
    build.assert_green()
    log = (build.folder / "build-log.txt").read_text()
    assert [log.count(line) for line in ("PASS plan", "from a", "from b", "PASS teardown")] == [1] * 4


def test_a_sweep_of_a_host_with_a_stale_copy_leaves_a_live_or_a_passed_build_alone(hosts, gcs):
    hosts.set_up()
    stale = hosts.copy_on("stale")

    def sweep_the_stale_copy():
        (stale.folder.state / "lease.json").write_bytes(stale.lease.model_copy(update={"expires_at": 0}).to_bytes())
        assert harness("sweep", TFJOB_HARNESS_STATE_DIR="stale").returncode == 0

    sweep_the_stale_copy()
    for case in TESTS:
        assert not hosts.request(case.name, "run", case=case).failure
    hosts.wrap_up()
    sweep_the_stale_copy()

    builds(gcs)[0].assert_green()


def test_a_sweep_from_a_new_host_goes_by_the_tasks_leases_and_report_follows_the_build(hosts, gcs):
    hosts.set_up()
    hosts.request("a", "run", case=TESTS[0])
    (first,) = (stored for name, stored in gcs.objects.items() if name.endswith("/lease.json"))
    first.data = json.dumps(json.loads(first.data) | {"expires_at": 0}).encode()
    hosts.enter("new")

    assert list(Sweeper(settings.load({"results": f"gs://{BUCKET}"}), dry_run=True).run(other_buckets_too=False)) == []

    done = harness("report", "--results", f"gs://{BUCKET}", "--json", "--out", "site", TFJOB_HARNESS_CACHE_DIR="cache")
    (build,) = json.loads(done.stdout)["jobs"][0]["builds"]
    assert {name: result["mark"] for name, result in build["tests"].items()} == {"a": "passed", "b": "unfinished"}
    pages = "".join(page.read_text() for page in Path("site").glob("*.html"))
    assert set(re.findall(f'storage.cloud.google.com/{BUCKET}/([^"#]+)', pages)) == {f"{build['path']}/started.json"}
    hosts.wrap_up()


def test_the_guardian_goes_by_the_lease_in_the_bucket(hosts, gcs):
    hosts.params["lease_seconds"] = 2
    hosts.build = hosts.request("first", "open").build
    elsewhere = hosts.copy_on("elsewhere")
    lease = elsewhere.folder.state / "lease.json"

    def renew(seconds):
        lease.write_bytes(elsewhere.lease.model_copy(update={"expires_at": time.time() + seconds}).to_bytes())
        bucket_sync.BucketSync(elsewhere, 10).push()

    renew(600)
    (guarded,) = Path("first").rglob("lease.json")
    eventually(lambda: guarded.read_bytes() == lease.read_bytes())
    assert elsewhere.lease.guardian.is_running()
    assert not any(name.endswith("finished.json") for name in list(gcs.objects))
    heartbeat.stop_guardian(elsewhere)


@pytest.mark.extended
def test_a_guardian_has_nothing_to_say_of_a_build_that_another_host_has_finished(hosts, monkeypatch):
    # It is started by hand, once the build has ended.
    monkeypatch.setattr(heartbeat.processes, "detach", lambda *_: None)
    hosts.params["lease_seconds"] = 2
    hosts.pass_everything()
    hosts.enter("first")
    (lease,) = Path("first").absolute().rglob("lease.json")
    guardian = sys.executable, "-m", "harness.pipeline.cleanup.guardian"

    done = harness(lease.parents[1], lease.with_name("plan.json"), lease, command=guardian)

    assert (done.returncode, done.stderr) == (0, "")


def test_a_late_task_cannot_overwrite_the_final_results(hosts, gcs):
    hosts.set_up()
    hosts.request("a", "run", case=TESTS[0])
    late = hosts.copy_on("late")
    assert hosts.wrap_up(ALL_WELL | {"test_1": "failed"}).failure

    late.save_outcome(TESTS[1], Outcome())
    bucket_sync.BucketSync(late, 10).push()

    builds(gcs)[0].assert_red("b", "harness-killed")


def test_a_step_whose_record_cannot_be_handed_on_fails(hosts, gcs):
    hosts.set_up()
    gcs.fault = lambda method, name: 403 if method == "POST" else None
    assert hosts.request("a", "run", case=TESTS[0]).failure.cause == "results-unwritable"
    gcs.fault = lambda *_: None
    assert hosts.wrap_up(ALL_WELL | {"test_0": "failed"}).failure


@pytest.mark.parametrize("refused", ["/harness/logs/", "/harness/leases/", "/build-log.txt"])
def test_no_test_fails_because_the_bucket_refuses_a_log_or_a_lease(refused, hosts, gcs, monkeypatch):
    # The retries run in other threads, whose waits the replaceable clock does not skip.
    monkeypatch.setattr("harness.pipeline.builds.shared_build._TASK_FILE_RETRY_TIMEOUT", 0.5)
    hosts.set_up()
    gcs.fault = lambda method, name: 429 if method == "POST" and refused in name else None

    assert [hosts.request(case.name, "run", case=case).failure for case in TESTS] == [None, None]

    gcs.fault = lambda *_: None
    assert not hosts.wrap_up().failure
    builds(gcs)[0].assert_green()


def test_each_host_reads_the_operator_as_the_last_left_it_and_overwrites_no_others_record(hosts, gcs):
    hosts.set_up()
    for host, before, after in (("a", (), ("1",)), ("b", ("1",), ("2",)), ("a", ("2",), ("3",))):
        copy = hosts.copy_on(host)
        assert copy.state.installation().found == before
        copy.state.store(Installation(found=("at first",)))
        copy.state.store(Installation(found=after))
        bucket_sync.BucketSync(copy, 10).push()

    assert hosts.copy_on("c").state.installation().found == ("3",)
    written = [name for name, _ in gcs.writes if "/harness/operator" in name]
    assert len(written) == len(set(written)) == 3
    hosts.wrap_up()


def test_a_cleared_task_of_a_passed_run_says_that_it_did_not_run_and_the_build_stands(hosts, gcs):
    hosts.pass_everything()

    assert "nothing was run again" in hosts.request("again", "run", case=TESTS[0]).skip_reason
    assert not hosts.request("last", "finish", states=ALL_WELL | {"test_0": "skipped"}).failure

    (build,) = builds(gcs)
    build.assert_green()


def test_a_passed_run_that_is_cleared_and_never_starts_is_not_green(hosts):
    hosts.pass_everything()

    reply = hosts.request("last", "finish", states={"plan": "failed", "provision": "upstream_failed"})

    assert (reply.build, reply.failure.cause) == (None, "airflow-failed")


def test_a_run_that_is_marked_failed_keeps_its_passes_and_says_that_it_was_stopped(hosts, gcs):
    hosts.set_up()
    hosts.request("a", "run", case=TESTS[0])

    # Airflow marks every test of the map, even those that have ended.
    states = ALL_WELL | {"test_0": "failed", "test_1": "failed"}
    reply = hosts.request("last", "finish", states=states, marks=[ManualMark(state="failed")])

    (build,) = builds(gcs)
    assert reply.failure.summary.endswith("someone stopped the run in Airflow, by marking it as failed")
    assert (build.finished["result"], build.causes["b"], "a" in build.causes) == ("ABORTED", "interrupted", False)


def test_clearing_a_killed_task_in_mid_run_does_not_hide_it(hosts, gcs):
    hosts.set_up()
    (copy := hosts.copy_on("a")).save_outcome(TESTS[0], STARTED)
    bucket_sync.BucketSync(copy, 10).push()

    assert [bool(hosts.request("again", "run", case=case).failure) for case in TESTS] == [True, False]

    hosts.wrap_up()
    assert builds(gcs)[0].causes == {"a": "interrupted"}


def test_a_run_with_no_build_publishes_a_red_one_only_if_nobody_stopped_it(hosts, gcs):
    assert "someone stopped" in hosts.request("last", "finish", states={"plan": "skipped"}).failure.summary
    assert not gcs.objects

    assert "Read the log of that task" in hosts.request("last", "finish", states={"plan": "failed"}).failure.remedy
    builds(gcs)[0].assert_red("plan", "harness-killed")


def test_no_task_works_on_a_cluster_that_a_mark_has_only_made_to_look_ready(hosts, gcs):
    hosts.build = hosts.request("first", "open").build
    hosts.request("first", "run", case=step_table.SET_UP[0])

    failure = hosts.request("a", "run", case=TESTS[0]).failure

    assert failure.summary.endswith("the step provision has not passed")
    assert hosts.wrap_up().failure


def test_a_wrong_param_is_called_by_its_name_in_the_form(hosts):
    hosts.params["select"] = ["absent"]
    hosts.build = hosts.request("first", "open").build

    failure = hosts.request("first", "run", case=step_table.SET_UP[0]).failure

    assert failure.summary == "`select` absent matches no test"
    hosts.wrap_up({"plan": "failed"})


@pytest.mark.parametrize("version", [2, 4])
def test_a_request_from_the_dag_of_another_release_is_refused(version):
    request = StepRequest(version=version, action="open", run=DagRun(job="tfjob_e2e", id="1", type="manual"))
    with pytest.raises(HarnessError, match="different releases"):
        parse_request(request.to_bytes())
