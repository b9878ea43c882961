"""Jobs that go wrong quietly, and checks that could pass without having looked. One build runs them all."""

import json
import shutil

import pytest
import yaml

from harness.host import dirs
from tests.support import specs
from tests.support.program import harness
from tests.support.results import Published

CRASH = "echo 'ValueError: bad shard'; exit 1"
ABSENT_IMAGE = {"image": "absent.invalid/typo:1"}
LONG = "seq -f 'step %g loss 0.5' 1 100000"
W0 = {"replica": "worker-0"}
LOSS = W0 | {"name": "loss", "pattern": r"^loss (\S+)", "max": 1}


def shell(script, name="tensorflow", **fields):
    return {"name": name, "image": "builtin:probe", "command": ["bash", "-c", script], **fields}


def role(script="sleep 600", policy="Never", container=None, **pod):
    spec = {"terminationGracePeriodSeconds": 0, "containers": [shell(script) | (container or {})], **pod}
    return {"restartPolicy": policy, "template": {"spec": spec}}


def job(name="j", policy=None, **roles):
    spec = {"tfReplicaSpecs": roles, "runPolicy": policy or {}}
    return {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": name}, "spec": spec}


def beside_chief(worker, chief="true", policy=None, **fields):
    return {"job": job(policy=policy, Chief=role(chief), Worker=worker), **fields}


def alone(script, policy=None, **fields):
    return {"job": job(policy=policy, Worker=script if isinstance(script, dict) else role(script)), **fields}


def never_logs(pattern):
    return {"never": [W0 | {"logs": pattern}]}


ONCE = {"volumes": [{"name": "v", "emptyDir": {}}], "container": {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}}
CRASH_ONCE = "[ -e /v/ran ] && exit 0; touch /v/ran; echo 'loss is NaN'; sleep 5; exit 1"
NO_SECRET = {"envFrom": [{"secretRef": {"name": "absent"}}]}
SMALL_PODS = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}}
SMALL_PODS["spec"] = {"limits": [{"type": "Container", "max": {"cpu": "1"}, "defaultRequest": {"cpu": "1m"}}]}
FAILED, DEADLINE = {"outcome": "Failed"}, {"activeDeadlineSeconds": 4}
KERAS_BAR = "for i in $(seq 1000); do printf ' - loss: 0.43 - accuracy: 0.81'; done; echo"
CALL = "(: </dev/tcp/j-chief-0/2222)"
LOSES_CHIEF = f"until {CALL}; do sleep 0.2; done; while {CALL}; do sleep 1; done; exit 1"
SERVES_ONCE = "python -c 'import socket; socket.create_server((\"\", 2222)).accept()'"

# These have the test, the cause of its failure, and what the failure says.
FAILING = {
    "never-starts": (beside_chief(role(container=ABSENT_IMAGE)), "image-pull-failed", "worker-0"),
    "lacks-a-secret": (beside_chief(role(container=NO_SECRET)), "invalid-job-spec", '"absent" not found'),
    "fits-no-node": (beside_chief(role(nodeSelector={"no": "such"})), "unschedulable", "selects no node"),
    "is-refused": (
        beside_chief(role(container={"resources": {"limits": {"cpu": 2}}}), manifests=[SMALL_PODS]),
        "pod-creation-rejected",
        "maximum cpu",
    ),
    "crash-loops": (beside_chief(role(CRASH, "OnFailure")), "program-error", "bad shard"),
    "segfaults": (beside_chief(role("exit 139", "ExitCode"), "sleep 3"), "native-crash", "code 139"),
    "init-crashes": (
        beside_chief(role(policy="OnFailure", initContainers=[shell(CRASH, "fetch")])),
        "program-error",
        "worker-0 (fetch)",
    ),
    "other-job-fails": (
        alone("true", manifests=[job("other", Worker=role("python -c 'import nosuch'"))]),
        "module-missing",
        "the TFJob other",
    ),
    "other-job-runs-on": (
        alone("true", manifests=[job("other", Worker=role())], timeout=45),
        "timed-out",
        "the TFJob other: it had not",
    ),
    "failed-for-a-typo": (
        alone(role(container={"command": ["pyhton"]}), expect=FAILED),
        "container-cannot-start",
        "pyhton",
    ),
    "failed-unscheduled": (alone(role(nodeSelector={"no": "such"}), DEADLINE, expect=FAILED), "unschedulable", "node"),
    "nan-in-the-middle": (alone(f"{LONG}; echo NaN; {LONG}", expect=never_logs("NaN")), "expectation-unmet", "NaN"),
    "nan-held-absent": (
        alone(
            f"{LONG}; echo NaN; {LONG}",
            steps=[{"wait": {"condition": "Succeeded"}}, {"wait": W0 | {"logs": "NaN", "absent": True}, "within": 2}],
        ),
        "expectation-unmet",
        "step 2",
    ),
    "nan-in-an-earlier-run": (
        alone(role(CRASH_ONCE, "OnFailure", **ONCE), expect=never_logs("NaN"), tolerates=["undetermined"]),
        "expectation-unmet",
        "loss is NaN",
    ),
    "coloured": (
        alone(r"printf '9%%\r\033[31mERROR\033[0m loss\n'", expect=never_logs("^ERROR loss$")),
        "expectation-unmet",
        "ERROR loss",
    ),
    "no-log-at-all": (
        beside_chief(role(schedulerName="nobody"), expect=never_logs("NaN"), tolerates=["unschedulable"]),
        "record-incomplete",
        "worker-0 never ran",
    ),
    "metric-turns-nan": (alone("echo loss 0.1; echo loss nan", metrics=[LOSS]), "metric-out-of-range", "loss is NaN"),
    "loss-stays-nan": (
        alone("echo step 0 loss 2; seq -f 'step %g loss nan' 30; sleep 600"),
        "loss-not-finite",
        "NaN at step 1,",
    ),
    "trains-alone": (
        beside_chief(role("echo loss 1"), "sleep 3; echo loss 1"),
        "ranks-not-joined",
        "chief-0, worker-0",
    ),
    "pod-event": (alone("true", expect={"never": [{"event": "Started"}]}), "expectation-unmet", "Started container"),
    "slow-pattern": (
        alone(KERAS_BAR, expect={"logs": [W0 | {"matches": r".*loss.*accuracy: 0\.9"}]}),
        "expectation-unmet",
        "does not match",
    ),
    "holds-too-soon": (
        alone("sleep 5", steps=[{"hold": {"condition": "Running"}, "for": 2}]),
        "expectation-unmet",
        "step 1 (hold)",
    ),
    "never-failed": (
        alone("sleep 600", steps=[{"suspend": True}], expect={"never": [{"condition": "Suspended"}]}),
        "expectation-unmet",
        "TFJob j is suspended",
    ),
    "panics": ({"job": job("doomed", Worker=role(schedulerName="nobody"))}, "operator-crash", "nil pointer"),
    "excused-typo": (alone(role(container={"comand": ["x"]})), "invalid-job-spec", "comand"),
}
WARNED = {
    "recovers": (alone(role(CRASH_ONCE, "OnFailure", **ONCE)), "recovered after 1 failed run"),
}
CLEAN = {
    "starts-late": beside_chief(role(initContainers=[shell("sleep 10", "slow")])),
    "tolerates": beside_chief(role(nodeSelector={"no": "such"}), tolerates=["unschedulable"]),
    # With `Never`, an operator that saw both exits at once would fail the job.
    "loses-the-chief": beside_chief(role(LOSES_CHIEF, "OnFailure"), SERVES_ONCE),
    "joins-for-an-instant": beside_chief(
        role(f"until {CALL}; do sleep 0.2; done; echo loss 1"), f"{SERVES_ONCE}; echo loss 1"
    ),
    "metric-at-the-end": alone("echo loss 7; echo loss 0.1", metrics=[LOSS | {"max_rise": 0.1}]),
    "fails-by-itself": alone(CRASH, expect=FAILED),
    "seen-as-shown": alone(
        rf"{LONG}; printf '9%%\r\033[32mscore\033[0m: 0.98\r\n'; {LONG}",
        expect={"logs": [W0 | {"matches": r"^score: 0\.98$"}], **never_logs("NaN")},
    ),
    "restarts-the-operator": alone(
        role(schedulerName="nobody"),
        steps=[{"wait": {"condition": "Created"}}, {"operator": "restart"}],
        expect={"outcome": "Unfinished"},
    ),
}
# This is the reference operator, but it logs a recovered panic for one job, and a line as it shuts down.
PANICKING_OPERATOR = """
import logging, os, runpy, signal
def panic(record):
    if "/doomed " in record.getMessage():
        print('ERROR Observed a panic {"job": "%s/%s", "panic": "nil pointer"}' % record.args[:2])
    return True
logging.getLogger("reference_operator.events").addFilter(panic)
real = signal.signal
real(signal.SIGTERM, lambda *_: (print("shutting down"), os._exit(0)))
signal.signal = lambda *_: None
runpy.run_module("reference_operator", run_name="__main__")
"""

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("false-greens")]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("false-greens")
    manifests = shutil.copytree(dirs.get_bundled("images", "operator", "manifests"), folder / "operator")
    objects = list(yaml.safe_load_all((manifests / "deployment.yaml").read_text()))
    deployment = next(obj for obj in objects if obj["kind"] == "Deployment")
    deployment["spec"]["template"]["spec"]["containers"][0]["command"] = ["python", "-c", PANICKING_OPERATOR]
    specs.write(manifests / "deployment.yaml", *objects)
    tests = {name: each[0] for name, each in (FAILING | WARNED).items()} | CLEAN
    # This one waits out its timeout, so it starts first.
    tests = {"other-job-runs-on": tests["other-job-runs-on"]} | tests
    path = specs.write(folder / "t.yaml", *({"kind": "Test", "name": name} | test for name, test in tests.items()))
    excuses = json.dumps({"excused-*": "a known bug", "no-such-test": "stale"})
    variables = {"TFJOB_HARNESS_STATE_DIR": str(folder / "state"), "TFJOB_HARNESS_KNOWN_FAILURES": excuses}
    done = harness("run", path, "--operator", manifests, "--results", folder / "results", "--parallel", 8, **variables)
    return done, Published.only_in(folder / "results")


def properties(case, name):
    return [each.get("value") for each in case.iter("property") if each.get("name") == name]


@pytest.mark.parametrize("name", FAILING)
def test_it_fails_with_its_cause(name, run):
    _, cause, said = FAILING[name]
    run[1].assert_red(name, cause)
    assert said in run[1].failures[name].text


@pytest.mark.parametrize("name", WARNED)
def test_it_passes_with_a_warning_in_the_terminal_junit_and_the_page(name, run):
    (done, build), said = run, WARNED[name][1]
    assert name not in {*build.causes, *build.skipped}
    assert said in "".join(properties(build.cases[name], "warning"))
    assert any(line.startswith(f"WARN test {name}: ") and said in line for line in done.stderr.splitlines())
    assert said in (build.artifacts / "build.html").read_text().partition("<h3>Warnings")[2].partition("</section")[0]


@pytest.mark.parametrize("name", CLEAN)
def test_it_passes_without_a_warning(name, run):
    assert (run[1].causes.get(name), properties(run[1].cases[name], "warning")) == (None, [])
    assert name not in run[1].skipped


def test_a_recovered_panic_in_a_pod_that_was_since_replaced_fails_the_build_and_every_log_is_whole(run):
    build = run[1]
    build.assert_red("collect", "operator-crash")
    assert float(build.cases["panics"].get("time")) < 200, "the test waited out its time limit"
    first, second = sorted((log.read_text() for log in build.artifacts.glob("operator/*.log")), key=len, reverse=True)
    assert "controller started" in first
    assert first.endswith("shutting down\n")
    assert "controller started" in second


def test_run_report_and_diagnose_agree_on_blame(run):
    done, build = run
    diagnosed = json.loads(harness("diagnose", build.folder, "--json").stdout)["failures"]
    (history,) = json.loads(harness("report", "--results", build.folder.parents[2], "--json").stdout)["jobs"]
    reported = {case: cause["blame"] for cause in history["causes"] for case in cause["cases"]}
    assert {each["case"]: each["blame"] for each in diagnosed} == reported
    assert reported["holds-too-soon"] != "operator"
    assert done.stderr.count("To blame: ") == len({failure.get("message") for failure in build.failures.values()})
    alone_in_its_folder = harness("diagnose", build.artifacts / "tests/never-starts", "--json")
    assert json.loads(alone_in_its_folder.stdout)["cause"] == "image-pull-failed"


def test_a_known_failure_that_matches_no_test_is_noted(run):
    assert "no-such-test under [known_failures] matches no test" in run[0].stderr
