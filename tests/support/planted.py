"""Specs and settings with a secret of its own in every field that can hold one. Each starts with MARK."""

import base64
import re
from pathlib import Path

from tests.support import specs

MARK = "made-up-"
# A pod prints its variables as they are, and backwards to show that it got the real values.
PRINT = "import os; said = ' '.join(os.environ.values()); print(said); print(said[::-1])"
# Nothing says that these are secret where they are used, so they are a Secret's values too.
KNOWN = {
    name: f"{MARK}{name}-1"
    for name in (
        *("description", "operator", "reason", "containing", "job", "event", "operator-log", "match", "logs"),
        *("matches", "refused", "expect-refused", "expect-logs", "pattern", "toleration", "known-failure"),
    )
}
SETTINGS = f"""
var = {{ plain = "{MARK}var-1" }}
env = {{ OWN_TOKEN = "{MARK}env-1" }}
known_failures = {{ absent = {{ cause = "expectation-unmet", reason = "{KNOWN["known-failure"]}" }} }}
images = {{ absent = "https://me:{MARK}images-1@localhost/x" }}
gke.patch = {{ masterAuth = {{ password = "{MARK}gke-1" }} }}

[site]
annotations = {{ "example.com/token" = "{MARK}annotation-1" }}
tolerations = [{{ key = "a", value = "{KNOWN["toleration"]}" }}]
registry_mirrors = {{ "absent.invalid" = "https://me:{MARK}mirror-1@localhost" }}

[build.own]
from = "builtin:probe"
env = {{ HF_TOKEN = "{MARK}build-env-1" }}
entrypoint = ["env", "API_KEY={MARK}entrypoint-1"]

[build.shipped]
dockerfile = "Dockerfile"
args = {{ HF_TOKEN = "{MARK}build-arg-1" }}
"""
BUILD_COMMAND = f"DEPLOY_TOKEN={MARK}build-command-1 printenv DEPLOY_TOKEN; exit 1"


def make_secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def give_variable(name, value):
    return {"template": {"spec": {"containers": [{"name": "tensorflow", "env": [{"name": name, "value": value}]}]}}}


def give_job_variable(name, value):
    return {"spec": {"tfReplicaSpecs": {"Worker": give_variable(name, value)}}}


def make_test(name, job=None, **fields):
    return {"kind": "Test", "name": name, "job": job or specs.job(), **fields}


def make_tests():
    """Return the tests. Those tagged `runs` need only a cluster, and each but the first quotes a secret as it fails."""
    variables = [
        {"name": "WANDB_API_KEY", "value": f"{MARK}job-env-1"},
        {"name": "A_TOKEN", "value": "${{plain}}"},
        {"name": "B_TOKEN", "value": "${{default}}"},
        {"name": "C_TOKEN", "value": "${{row_token}}"},
    ]
    from_secret = [{"secretRef": {"name": "known"}}]
    printing = specs.job(script=PRINT, image="build:own", env=variables, envFrom=from_secret)
    printing["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["args"] = [f"--token={MARK}arg-1"]
    encoded = base64.b64encode(f"{MARK}patched-data-1".encode()).decode()
    patched = give_job_variable("HF_TOKEN", f"{MARK}job-patch-1")
    patched["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["image"] = "builtin:probe"
    checks = [
        {"job": {"status": {"a": KNOWN["job"]}}},
        {"event": KNOWN["event"]},
        {"operator_log": KNOWN["operator-log"]},
        {"replica": "worker-0", "match": {"status": {"a": KNOWN["match"]}}},
        {"replica": "worker-0", "logs": KNOWN["logs"]},
    ]
    runs = [
        make_test(
            "prints",
            printing,
            description=KNOWN["description"],
            progress=rf"{KNOWN['pattern']} (\d+) (\S+)",
            variables={"plain": "", "default": f"{MARK}default-1"},
            parameters=[{"row_token": f"{MARK}row-1"}],
            roles={"Worker": give_variable("D_TOKEN", f"{MARK}role-1")},
            patch=give_job_variable("E_TOKEN", f"{MARK}recipe-patch-1"),
            manifests=[make_secret("known", **KNOWN)],
            known_failures=[{"operator": KNOWN["operator"], "reason": KNOWN["reason"]}],
        ),
        make_test(
            "patches",
            played=True,
            manifests=[make_secret("login", password=f"{MARK}old-1")],
            steps=[
                {"wait": {"replica": "worker-0"}},
                {"create": make_secret("created", password=f"{MARK}created-1")},
                {"patch": {"stringData": {"a": f"{MARK}patched-1"}}, "object": "secret/login"},
                {"patch": {"data": {"b": encoded}}, "object": "secret/login"},
                {"patch": patched},
                {"wait": {"object": "secret/login"}},
                {"patch": {"metadata": {"labels": {"a": "b"}}}, "refused": KNOWN["refused"]},
            ],
        ),
        make_test("waits", steps=[{"wait": checks, "within": 1}]),
        make_test("is-refused", expect={"refused": KNOWN["expect-refused"]}),
        make_test("logs", expect={"logs": [{"replica": "worker-0", "matches": KNOWN["expect-logs"]}]}),
        make_test("measures", metrics=[{"name": "a", "replica": "worker-0", "pattern": KNOWN["pattern"] + r" (\S+)"}]),
        make_test(
            "asks",
            specs.endless_job(),
            steps=[
                {
                    "http": {"replica": "worker-0", "port": 1, "path": f"/?token={MARK}path-1"}
                    | {"matches": KNOWN["matches"]},
                    "within": 1,
                }
            ],
        ),
    ]
    change = {"env": {"API_TOKEN": f"{MARK}operator-env-1"}, "args": ["--password", f"{MARK}operator-args-1"]}
    fault = {"fail": "create pods", "containing": KNOWN["containing"]}
    disrupts = make_test("disrupts", api=[fault], steps=[{"api": fault}, {"operator": change}])
    return [*(test | {"tags": ["runs"]} for test in runs), disrupts]


def find_in(text):
    """Return the planted values that the text holds, as they are or in base64."""
    return re.findall(rf"(?:{MARK}|{base64.b64encode(MARK[:6].encode()).decode()})[\w-]*", text)


def find_below(*folders):
    paths = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return {str(path): found for path in paths if (found := find_in(path.read_text(errors="replace")))}
