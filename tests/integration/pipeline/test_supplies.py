"""The settings that supply a job, and stand-ins on clusters other than the embedded one."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.config import settings
from harness.model.failures import HarnessError
from harness.model.objects import get_name
from harness.model.outcomes import Outcome
from harness.pipeline.builds import rerun
from harness.pipeline.builds.plan import make_plan
from harness.pipeline.builds.supplies import list_notices
from harness.runner.recording import changes
from harness.runner.setup.supplies.supplying import supply
from harness.runner.setup.supplies.wanted import Supplies
from harness.specs import loading
from harness.specs.fitting.fit import fit
from harness.specs.fitting.target import FitTarget
from harness.specs.schema.site import Site
from tests.e2e.test_supplies import claim, make_job
from tests.support import specs
from tests.support.builds import open_build
from tests.support.fake_api import FakeApi, status
from tests.unit.specs import test_fitting

FROM_SECRET = [{"name": "LOGIN", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "a"}}}]
NFS = {"nfs": {"server": "files.invalid", "path": "/"}}


def supplied(job, *, provisioner="pd.csi.storage.gke.io", answers=(), is_ours=False, may_disrupt=False, **supplies):
    default = {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}
    classes = [default | {"provisioner": provisioner}] if provisioner else []
    known = {"storageclasses": (200, {"items": classes}), **dict(answers)}
    (spec,) = loading.load([specs.write("job.yaml", job)])
    target = FitTarget(is_ours=is_ours)
    scope = SimpleNamespace(shared_namespace=None if is_ours else "team", site=Site())
    scope.get_job_name = lambda job: get_name(job) + ("" if is_ours else "-1a2b3c")
    context = SimpleNamespace(scope=scope, fit=target, supplies=Supplies(**supplies), may_disrupt=may_disrupt)
    with FakeApi(lambda request: known.get(request.path.rpartition("/")[2], status(404, "absent"))) as api:
        return supply(api.kube(Path()), fit(spec, target), context)


def get_template(spec):
    return spec.job_kind.list_templates(spec.job)[0]


def test_what_an_existing_cluster_has_or_hides_is_never_replaced():
    sources = {"a": claim("real"), "b": NFS, "c": {"csi": {"driver": "fuse"}}, "d": {"hostPath": {"path": "/mnt"}}}
    job = make_job("", sources, env=FROM_SECRET, pod={"serviceAccountName": "trainer"})
    there = 200, {"metadata": {}}

    answers = {"real": there, "fuse": there, "trainer": there, "keys": status(403, "forbidden")}

    spec = supplied(job, answers=answers, may_disrupt=True)

    assert spec.companions == ()
    assert get_template(spec)["spec"]["volumes"] == [{"name": name, **source} for name, source in sources.items()]


def test_a_trial_can_write_to_nothing_of_the_sites():
    sources = {"a": claim("real"), "b": NFS, "c": {"csi": {"driver": "fuse"}}, "d": {"hostPath": {"path": "/mnt"}}}
    job = make_job("", sources | {"shm": {"hostPath": {"path": "/dev/shm"}}, "e": claim("absent")})

    spec = supplied(job, answers=dict.fromkeys(("real", "fuse"), (200, {"metadata": {}})))

    pod = get_template(spec)["spec"]
    assert [mount["name"] for mount in pod["containers"][0]["volumeMounts"] if not mount.get("readOnly")] == [
        "shm",
        "e",
    ]
    # Otherwise the kubelet would give each real file to the stand-in's group.
    assert pod["volumes"][0]["persistentVolumeClaim"] == {"claimName": "real", "readOnly": True}
    assert "writing to real" in [change.untested for change in spec.changes]


@pytest.mark.parametrize("may_disrupt", [False, True])
def test_scratch_takes_the_place_of_a_real_claim_and_no_real_file_changes_its_group(may_disrupt):
    job = make_job("", {"a": claim("data"), "b": claim("out")})
    answers = dict.fromkeys(("data", "out"), (200, {"metadata": {}}))

    spec = supplied(job, answers=answers, scratch=("out",), may_disrupt=may_disrupt)

    assert [get_name(obj) for obj in spec.companions] == ["out"]
    assert ("securityContext" in get_template(spec)["spec"]) is not may_disrupt


def test_a_trial_does_not_meet_the_real_job():
    variables = [{"name": "PEER", "value": "job-worker-0.team:1"}, {"name": "OTHER", "value": "my-job-worker-0"}]
    job = make_job("", {}, env=variables, args=["--rdzv-id=7", "tcp://job-worker-0:1", "/out/job-1"])

    (container,) = get_template(supplied(job))["spec"]["containers"]

    assert [each["value"] for each in container["env"]] == ["job-1a2b3c-worker-0.team:1", "my-job-worker-0"]
    assert container["args"] == ["--rdzv-id=job-1a2b3c", "tcp://job-1a2b3c-worker-0:1", "/out/job-1"]


def test_an_elastic_trial_has_a_rendezvous_of_its_own():
    elastic = {"rdzvBackend": "etcd", "rdzvHost": "etcd", "rdzvId": "big"}

    spec = supplied(test_fitting.make_job(roles={"Worker": 4}, spec={"elasticPolicy": elastic}))

    assert spec.job["spec"]["elasticPolicy"] == elastic | {"rdzvId": "big-1a2b3c"}


def test_a_runtime_with_storage_is_copied_even_if_it_needs_no_shrinking():
    pod = {"containers": [{"name": "node", "image": "builtin:probe"}], "volumes": [{"name": "a", **claim("real")}]}
    jobs = [{"name": "node", "template": {"spec": {"template": {"spec": pod}}}}]
    runtime = test_fitting.RUNTIME | {"spec": {"template": {"spec": {"replicatedJobs": jobs}}}}
    job = test_fitting.load(test_fitting.TRAIN_JOB | {"spec": {"runtimeRef": {"name": "large"}}})

    assert [obj["kind"] for obj in fit(job, FitTarget(is_ours=False), runtime).companions] == ["TrainingRuntime"]


@pytest.mark.parametrize(
    ("given", "said"), [({"fit": True}, "--scratch: no job uses ot; did you mean out?"), ({}, "--scratch needs --fit")]
)
def test_scratch_that_would_do_nothing_is_refused(given, said):
    job = specs.write("job.yaml", make_job("", {"a": claim("out")}))

    assert said in make_plan(settings.load({"specs": [job], "scratch": ["ot"], **given}), {}).problem.summary


@pytest.mark.parametrize(
    ("provisioner", "mode"), [("pd.csi.storage.gke.io", "ReadWriteOnce"), ("efs.csi.aws.com", "ReadWriteMany")]
)
def test_pods_stay_on_one_node_if_their_stand_in_cannot_serve_several(provisioner, mode):
    spec = supplied(make_job("", {"a": claim("absent")}), provisioner=provisioner)

    (made,) = spec.companions
    assert (get_name(made), made["spec"]["accessModes"]) == ("absent", [mode])
    assert ("affinity" in get_template(spec)["spec"]) == (mode == "ReadWriteOnce")
    assert get_template(spec)["spec"]["securityContext"]["fsGroup"]


def test_with_no_storage_class_the_result_says_that_nothing_was_shared():
    spec = supplied(make_job("", {"a": NFS}), provisioner=None, is_ours=True)

    assert get_template(spec)["spec"]["volumes"] == [{"name": "a", "emptyDir": {}}]
    assert "sharing a between pods" in [change.untested for change in spec.changes]


def test_a_variable_replaces_a_secret_and_the_difference_hides_even_a_short_value():
    spec = supplied(make_job("", {}, env=FROM_SECRET), env={"LOGIN": "me", "PASSWORD": "pw1"})

    assert spec.companions == ()
    assert get_template(spec)["spec"]["containers"][0]["env"][0] == {"name": "LOGIN", "value": "me"}
    shown = changes.label(Outcome(), spec).model_dump_json()
    assert ("PASSWORD" in shown, "pw1" in shown) == (True, False)


def test_secret_values_are_neither_in_the_stored_plan_nor_in_the_command_that_runs_it_again(monkeypatch):
    monkeypatch.setenv("LOGIN", "open-sesame-7")
    job = specs.write("job.yaml", make_job("", {}, env=FROM_SECRET))

    build = open_build(specs=[job], env=["LOGIN", "PASSWORD=pw1", "STEPS=2"])

    stored = (build.folder.state / "plan.json").read_text()
    assert build.settings.env == {"LOGIN": "open-sesame-7", "PASSWORD": "pw1", "STEPS": "2"}
    assert ("open-sesame" in stored, "pw1" in stored) == (False, False)
    assert "--env LOGIN --env PASSWORD --env STEPS=2 " in rerun.format_command(build.plan)


def test_flags_add_to_the_tables_of_the_file():
    Path("harness.toml").write_text('env = {A = 1, B = true}\nclaim = {a = "data"}')

    chosen = settings.load({"env": ["A=2=3"], "claim": ["b=out:rw"]})

    assert chosen.env == {"A": "2=3", "B": "true"}
    assert chosen.claim == {"a": f"{Path.cwd()}/data", "b": f"{Path.cwd()}/out:rw"}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"env": ["NOT_EXPORTED_HERE"]}, "has not exported"),
        ({"env": ["=1"]}, "NAME=VALUE"),
        ({"claim": ["a="]}, "NAME=DIR"),
        ({"claim": ["../a=data"]}, "NAME=DIR"),
        ({"claim": ["a=data"], "cluster": "existing"}, "--claim is only for --cluster embedded"),
    ],
)
def test_bad_values_are_refused(given, said):
    with pytest.raises(HarnessError, match=said):
        settings.load(given)


def test_a_claim_must_be_one_that_some_job_uses_even_if_it_is_not_selected():
    both = specs.write("jobs.yaml", make_job("", {"a": claim("datasets")}), specs.job("other"))

    def find_problem(name):
        return make_plan(settings.load({"specs": [both], "select": ["other"], "claim": [f"{name}=data"]}), {}).problem

    assert find_problem("datasets") is None
    assert "no job uses dataset; did you mean datasets?" in find_problem("dataset").summary


def test_a_link_that_pods_cannot_follow_is_named():
    given = {"specs": [specs.write("job.yaml", make_job("", {"a": claim("a")}))], "claim": ["a=data"]}
    Path("data/model").mkdir(parents=True)
    Path("data/model/inside").symlink_to("../train.txt")
    assert make_plan(settings.load(given), {}).notices == ()

    Path("data/model/outside").symlink_to("../../blobs/1")

    assert "data/model/outside" in make_plan(settings.load(given), {}).notices[0]


def test_a_claim_may_not_hold_the_keys_of_the_clusters():
    given = {"specs": [specs.write("job.yaml", make_job("", {"a": claim("a")}))], "claim": ["a=."]}

    with pytest.raises(HarnessError, match="--claim: pods may not read"):
        open_build(**given).provider.check_plan()


def test_what_the_settings_supply_is_not_called_missing():
    job = make_job("", {"a": claim("data"), "b": claim("data2")}, env=FROM_SECRET)
    (spec,) = loading.load([specs.write("job.yaml", job)])

    (notice,) = list_notices(spec, settings.load({"claim": ["data=."], "env": ["LOGIN=me"]}))

    assert (len(spec.notices), "PersistentVolumeClaim data2" in notice) == (3, True)
