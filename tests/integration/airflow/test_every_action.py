"""One real Airflow takes a run through each action at each stage. Its state, tab, note and history must agree."""

import contextlib
import html
import json
import random
import re
import shutil
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from harness.airflow import rest, server
from harness.history import summaries
from harness.history.summaries import BuildState
from harness.host import dirs
from harness.host.deadline import Deadline
from harness.model.outcomes import Mark
from harness.stores.store import open_store
from tests.support import gated, specs
from tests.support.http import free_port

# Each stage has the case that is held, the task that is next or running, and a task that has ended.
STAGES = {
    "queued": (None, "provision", None),
    "provision": ("provision", "provision", "plan"),
    "testing": ("waits", ("test", 2), ("test", 0)),
    "teardown": ("teardown", "teardown", ("test", 0)),
    "green": (None, "finish", ("test", 0)),
    "red": (None, "finish", ("test", 0)),
}
# The first test of these fails.
RED = ("testing", "red")
ENDED = ("green", "red")
ACTIONS = {
    "fail-run": lambda run: run.mark("failed"),
    "pass-run": lambda run: run.mark("success"),
    "clear-run": lambda run: run.clear(),
    "clear-failed": lambda run: run.clear(only_failed=True),
    "fail-task": lambda run: run.mark_task(run.current, "failed"),
    "pass-task": lambda run: run.mark_task(run.current, "success"),
    "pass-onward": lambda run: run.mark_task(run.current, "success", include_downstream=True),
    "clear-task": lambda run: run.clear_task(run.current),
    "flip-earlier": lambda run: run.mark_task(run.earlier, "success" if run.stage in RED else "failed"),
    "clear-earlier": lambda run: run.clear_task(run.earlier, include_downstream=run.stage in ENDED),
}


def is_possible(stage, action):
    has_nothing_to_clear = stage == "queued" and action.startswith("clear")
    has_no_failure = action == "clear-failed" and stage not in RED
    is_so_already = (stage, action.partition("-")[0]) in (("green", "pass"), ("red", "fail"))
    return not (
        has_nothing_to_clear or has_no_failure or is_so_already or (stage, action) == ("queued", "flip-earlier")
    )


EVERY = [(stage, action) for stage in STAGES for action in ACTIONS if is_possible(stage, action)]
KNOWN = [("testing", "fail-run"), ("queued", "fail-run"), ("green", "clear-earlier"), ("testing", "clear-earlier")]
SOME = KNOWN + random.Random(0).sample([each for each in EVERY if each not in KNOWN], 1)


def wait_for(find):
    deadline = time.monotonic() + 1500
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(2)
    return found


class OneWriter(rest.AirflowApi):
    """On SQLite, two writes at once block Airflow's API for 5 s."""

    writing = threading.Lock()

    def call(self, method, *arguments, **named):
        with contextlib.nullcontext() if method == "GET" else self.writing:
            return super().call(method, *arguments, **named)


class Run:
    """This is the only run of a job of its own."""

    def __init__(self, connect, job, stage):
        self.login, self.api = connect()
        self.job, self.stage = job, stage
        self.held, self.current, self.earlier = STAGES[stage]
        self.dag, self.path = rest.make_dag_path(job), rest.make_dag_path(job, "r")

    def start(self, **conf):
        if self.held:
            Path(f"{self.job}.{self.held}.hold").touch()
        wait_for(lambda: self.api.call("PATCH", self.dag, {"is_paused": self.stage == "queued"}, allow=[404]))
        self.api.call("POST", f"{self.dag}/dagRuns", {"dag_run_id": "r", "logical_date": None, "conf": conf})
        if self.held:
            started = Path(f"{self.job}.{self.held}.starts")
            wait_for(lambda: started.exists() or self.api.call("GET", self.path)["state"] in rest.ENDED)
            assert started.exists(), self.api.call("GET", self.path)["note"]
        if self.stage == "testing":
            wait_for(lambda: all(self.read_task(("test", number))["state"] in rest.ENDED for number in (0, 1)))
        if self.stage in ENDED:
            self.wait_for_end()

    def release(self):
        if self.held and self.read_task(self.current)["state"] != "running":
            # Airflow is ending the task. Its work must not get there first.
            wait_for(lambda: self.read_task(self.current)["state"] != "restarting")
            if self.read_task(self.current)["state"] in rest.ENDED and self.held != "teardown":
                return
        Path(f"{self.job}.{self.held}.hold").unlink(missing_ok=True)
        self.api.call("PATCH", self.dag, {"is_paused": False})

    def wait_for_end(self):
        return wait_for(lambda: (run := self.api.call("GET", self.path))["state"] in rest.ENDED and run)

    def locate(self, task):
        return f"{self.path}/taskInstances/" + (task if isinstance(task, str) else "{}/{}".format(*task))

    def read_task(self, task):
        return self.api.call("GET", self.locate(task))

    def mark(self, state):
        self.api.call("PATCH", self.path, {"state": state})

    def mark_task(self, task, state, **more):
        self.api.call("PATCH", self.locate(task), {"new_state": state, **more})

    def clear(self, **more):
        self.api.call("POST", f"{self.path}/clear", {"dry_run": False, **more})

    def clear_task(self, task, **more):
        body = {"dry_run": False, "only_failed": False, "dag_run_id": "r", "task_ids": [task], **more}
        self.api.call("POST", f"{self.dag}/clearTaskInstances", body)

    def read_builds(self):
        return list(summaries.read_newest_first(open_store("results"), f"logs/{self.job}"))

    def read_tab(self):
        with requests.Session() as session:
            session.trust_env = False
            login = {"username": self.login.user, "password": self.login.password}
            token = session.post(f"{self.login.url}/auth/token", json=login).json()["access_token"]
            address = f"{self.login.url}/tfjob-harness/runs/{self.job}/r"
            return session.get(address, headers={"Authorization": f"Bearer {token}"}).text


def get_text(markup):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", markup)).split())


def list_passes(build):
    return {name for name, result in build.tests.items() if result.mark is Mark.PASSED}


def check_action(connect, stage, action):
    run = Run(connect, f"{stage}-{action}", stage)
    run.start()
    before = run.read_builds()
    ACTIONS[action](run)
    run.release()
    ended, builds, tab = run.wait_for_end(), run.read_builds(), run.read_tab()
    note, text = ended["note"] or "", get_text(tab)

    is_green = ended["state"] == "success"
    assert get_text(re.search(r"(?s)<h1.*?</h1>", tab)[0]).startswith("Passed") == is_green, text
    assert not note or note.startswith("[Open the results](")
    assert all(build.has_verdict for build in builds)
    has_passed = bool(builds) and builds[0].state is BuildState.PASSED
    if stage in ENDED and action in ("fail-run", "pass-run"):
        assert (is_green, builds) == (not has_passed, before)
        assert "Someone marked this run" in note
        assert "someone marked" in text.lower()
    else:
        assert is_green == has_passed, note
        assert ("failed with" in note) != is_green, note
    assert not (is_green and stage in RED) or action == "pass-run"

    assert "harness-killed" not in f"{note}{text}{builds}"
    assert not before or list_passes(before[0]) <= list_passes(builds[-1])
    for starts in Path().glob(f"{run.job}.*.starts"):
        ids = starts.read_text().split()
        assert len(ids) == len(set(ids)) or starts.name.endswith(".teardown.starts"), starts
    is_stopped = stage in ("queued", "provision", "testing") and action.startswith(("fail", "pass"))
    if stage == "queued" and action.endswith("run"):
        assert not builds
        assert "someone stopped the run" in note
        assert "someone stopped the run" in text
    elif is_stopped and stage != "queued":
        assert builds[0].state is BuildState.ABORTED
        assert "someone stopped the run" in note
        assert "someone stopped the run" in text
    assert len(builds) == 2 if action == "clear-run" else len(builds) <= 1
    if builds and has_passed == is_green:
        page = Path("results", builds[0].path, "artifacts/build.html").read_text()
        assert 'id="step-collect"' in page
    if action in ("clear-earlier", "clear-failed"):
        assert "not run again" in note
        assert "not run again" in text


def check_wrong_param(connect, name, value, expected):
    run = Run(connect, f"wrong-{name.replace('_', '-')}", "green")
    run.start(**{name: value})
    for text in (run.wait_for_end()["note"], get_text(run.read_tab())):
        assert re.search(expected, text), text


@pytest.mark.parametrize(
    "scenarios",
    [pytest.param(SOME, marks=pytest.mark.extended, id="some"), pytest.param(EVERY, marks=pytest.mark.slow, id="all")],
)
def test_a_runs_state_tab_note_and_history_agree_after_any_action(scenarios, tmp_path):
    jobs = {f"{stage}-{action}": "red" if stage in RED else "green" for stage, action in scenarios}
    jobs |= {"wrong-select": "green", "wrong-operator-fault": "green"}
    command = json.dumps([sys.executable, "-P", gated.__file__])
    tables = "".join(f'[jobs.{job}]\nspecs = "{suite}.yaml"\n' for job, suite in jobs.items())
    options = f'command = {command}\nparams = ["operator_fault"]'
    Path("harness.toml").write_text(f"parallel = 3\nlease_seconds = 3000\n[airflow]\n{options}\n{tables}")
    specs.write("green.yaml", specs.job("passes"))
    specs.write("red.yaml", specs.job("fails"), specs.job("passes"), specs.job("waits"))
    shutil.copy(dirs.get_bundled("dags", "tfjob_e2e.py"), ".")
    (home := tmp_path / "airflow").mkdir()
    server.create_database(home, Deadline(600))
    Path(".airflowignore").write_text("airflow/\nresults/\nstate/\n")
    variables = server.make_environment(
        home,
        CORE__DAGS_FOLDER=tmp_path,
        CORE__DAGS_ARE_PAUSED_AT_CREATION=True,
        CORE__PARALLELISM=16,
        CORE__DAGBAG_IMPORT_TIMEOUT=600,
        DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT=600,
        DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL=3600,
        SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME=0.5,
    )
    checks = [(check_action, *scenario) for scenario in scenarios]
    # Long and short runs then go side by side.
    random.Random(0).shuffle(checks)
    checks.append((check_wrong_param, "select", ["absent"], "[`']select[`'] absent matches no test"))
    checks.append((check_wrong_param, "operator_fault", "absent", "is not a seeded fault"))
    port = free_port()

    def connect():
        login = server.load_login(home, port)
        return login, OneWriter(login, 300, threading.Event(), api.check_alive)

    def attempt(check):
        try:
            check[0](connect, *check[1:])
        except Exception:
            print(problem := f"{check[1:]}: {traceback.format_exc()}", flush=True)
            return problem
        print(f"{check[1:]}: agrees", flush=True)
        return None

    with server.run_services(home, port, variables, Deadline(900)) as api, ThreadPoolExecutor(9) as pool:
        problems = [problem for problem in pool.map(attempt, checks) if problem]

    assert not problems, "\n".join(problems)
    assert not list(Path().glob("*.cluster"))
