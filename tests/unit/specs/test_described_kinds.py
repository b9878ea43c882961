"""Kinds that come from descriptions: the bundled ones that have no code, and those that users bring."""

import copy
import random
import re
from collections import Counter
from pathlib import Path
from typing import get_args

import pytest
import yaml

from harness.config.settings import Settings
from harness.diagnosis.descriptions import blame_description
from harness.host import files
from harness.model.failures import Failure, HarnessError
from harness.model.kinds import predicates, registry
from harness.model.kinds.description import Invariant
from harness.model.record import Action, Change, Record
from harness.operators import gate, served_kinds
from harness.operators.installation import Installation
from harness.pipeline.builds.cases import fit_spec
from harness.pipeline.builds.plan import Plan, make_plan
from harness.pipeline.steps import images
from harness.runner.checks import invariants
from harness.runner.recording import artifacts
from harness.specs import loading
from harness.specs.schema.site import Site
from harness.tools.explore import drawing
from tests.support import specs

GUIDE = (Path(__file__).parents[3] / "docs" / "kinds.md").read_text()
SIM_JOB, SIM_KIND = re.findall(r"```yaml\n(.*?)```", GUIDE[GUIDE.index("## Describing") :], re.DOTALL)
POD = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "builtin:probe"}]}}
BUNDLED = dict(registry.KINDS)


@pytest.fixture(autouse=True)
def in_a_new_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    forget_brought_kinds()


def forget_brought_kinds():
    registry.KINDS.clear()
    registry.KINDS.update(BUNDLED)


def make(api_version, kind, spec):
    return copy.deepcopy({"apiVersion": api_version, "kind": kind, "metadata": {"name": "j"}, "spec": spec})


def jobset(size=2, groups=1, **spec):
    template = {"spec": {"parallelism": size, "completions": size, "backoffLimit": 0, "template": POD}}
    replicated = [{"name": "worker", "replicas": groups, "template": template}]
    return make("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": replicated, **spec})


def mpijob(size=2, version="v2beta1", **spec):
    roles = {"Launcher": {"template": POD}, "Worker": {"replicas": size, "template": POD}}
    return make(f"kubeflow.org/{version}", "MPIJob", {"mpiReplicaSpecs": roles, **spec})


def plain_job(size=2, **spec):
    counts = {"completionMode": "Indexed", "completions": size, "parallelism": size}
    return make("batch/v1", "Job", counts | {"template": POD, **spec})


def volcano_job(size=2, **spec):
    tasks = [{"name": "worker", "replicas": size, "minAvailable": size, "template": POD}]
    return make("batch.volcano.sh/v1alpha1", "Job", {"tasks": tasks, "minAvailable": size, **spec})


def load(*documents):
    return loading.load([specs.write("job.yaml", *documents)])


def refusal(call, *arguments):
    with pytest.raises(HarnessError) as caught:
        call(*arguments)
    return caught.value.failure.describe()


def bring(text=SIM_KIND):
    Path("simjob.yaml").write_text(text)
    Path("sim.yaml").write_text(SIM_JOB)
    loading.load_kinds([Path("simjob.yaml")])


def pod(name, labels, owner="Job", phase="Running", uid=None, **metadata):
    reference = {"kind": owner, "name": "j" if owner != "Job" else "j-child", "controller": True, "uid": "o"}
    metadata |= {"name": name, "uid": uid or name, "labels": labels, "ownerReferences": [reference]}
    return {"kind": "Pod", "metadata": metadata, "spec": POD["spec"], "status": {"phase": phase}}


def jobset_pod(index, phase="Running", attempt=0, group=0):
    labels = {
        "jobset.sigs.k8s.io/jobset-name": "j",
        "jobset.sigs.k8s.io/replicatedjob-name": "worker",
        "jobset.sigs.k8s.io/job-index": str(group),
        "batch.kubernetes.io/job-completion-index": str(index),
    }
    return pod(f"j-worker-{group}-{index}-{attempt}", labels, phase=phase)


def list_broken(job, *pods):
    job = job | {"metadata": {"name": "j", "uid": "j"}}
    changes = [Change(at=1, object=each) for each in (job, *pods)]
    record = Record(job=job, changes=changes, actions=[Action(at=0, text="", verb="submit")], ended_at=2)
    return {violation.invariant for violation in invariants.find_strict_violations(record)}


@pytest.mark.parametrize(
    ("job", "title", "replicas"),
    [
        (jobset(groups=2), "JobSet", "worker-0 worker-1 worker-1-0 worker-1-1"),
        (jobset(startupPolicy={"startupPolicyOrder": "InOrder"}), "JobSet", ""),
        (mpijob(), "MPIJob.v2beta1.kubeflow.org", "launcher-0 worker-0 worker-1"),
        (mpijob(version="v1"), "MPIJob", "launcher-0 worker-0 worker-1"),
        (plain_job(), "Job", "worker-0 worker-1"),
        (plain_job(completionMode="NonIndexed"), "Job", "worker-0"),
        (plain_job(parallelism=1), "Job", ""),
        (volcano_job(), "Job.v1alpha1.batch.volcano.sh", "worker-0 worker-1"),
    ],
)
def test_a_kind_is_found_by_group_version_and_name_and_knows_which_pods_must_exist(job, title, replicas):
    (spec,) = load(job)
    assert (spec.job_kind.title, spec.job_kind.list_replicas(spec.job)) == (title, replicas.split())


def test_pods_are_named_and_owned_through_what_stands_between():
    kind, mpi = registry.get_kind(jobset()), registry.get_kind(mpijob())
    assert kind.get_title(jobset_pod(1, group=2), jobset()) == "worker-2-1"
    assert not kind.is_replica(jobset_pod(1), jobset() | {"metadata": {"name": "other"}})
    labels = {"training.kubeflow.org/job-name": "j", "training.kubeflow.org/replica-index": "1"}
    worker = pod("j-worker-0", labels | {"training.kubeflow.org/job-role": "worker"}, "MPIJob")
    launcher = pod("j-launcher-24567", labels | {"training.kubeflow.org/job-role": "launcher"}, generateName="j-")
    assert [mpi.get_title(each, mpijob()) for each in (worker, launcher)] == ["worker-0", "launcher-0"]


@pytest.mark.parametrize(
    ("phase", "outcome"), [("Completed", "Succeeded"), ("Aborted", "Failed"), ("Completing", None)]
)
def test_a_phase_gives_the_outcome(phase, outcome):
    assert Record(job=volcano_job() | {"status": {"state": {"phase": phase}}}).outcome == outcome


def test_a_rank_that_has_succeeded_may_run_again_only_when_all_restart_for_a_failure():
    rule, restarting = "a-replica-that-has-ended-stays-ended", jobset(failurePolicy={"maxRestarts": 1})
    done, failed, again = jobset_pod(0, "Succeeded"), jobset_pod(1, "Failed"), jobset_pod(0, attempt=1)
    assert rule not in list_broken(restarting, done, failed, again)
    assert rule in list_broken(restarting, done, again)
    assert rule in list_broken(jobset(), done, failed, again)


def test_a_description_can_name_each_invariant_and_turn_it_off():
    rules = (*invariants.BASIC, *invariants.STRICT, *invariants.WHEN_IDLE)
    assert set(map(invariants.get_invariant_name, rules)) == set(get_args(Invariant))
    assert list_broken(jobset(), jobset_pod(0)) == {"a-running-job-has-its-replicas"}
    describes = "describes: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet}"
    bring(f"kind: JobKind\nlike: jobset\n{describes}\nskip_invariants: [a-running-job-has-its-replicas]")
    assert list_broken(jobset(), jobset_pod(0)) == set()


@pytest.mark.parametrize(
    ("big", "small"),
    [
        (jobset(8, groups=4), jobset(2)),
        (jobset(1, groups=4), jobset(1, groups=2)),
        (plain_job(16), plain_job(2)),
        (mpijob(16, slotsPerWorker=8), mpijob(2, slotsPerWorker=1)),
        (volcano_job(16, queue="research"), volcano_job(2)),
    ],
)
def test_fitting_resizes_every_count(big, small):
    assert fit_spec(load(big)[0], Settings(fit=True)).job == small


def test_scaling_a_list_of_roles_keeps_the_rest_of_each():
    job = volcano_job()
    (task,) = registry.get_kind(job).make_scale_patch(job, {"Worker": 3})["spec"]["tasks"]
    assert task == job["spec"]["tasks"][0] | {"replicas": 3}


@pytest.mark.parametrize(
    ("job", "step", "said"),
    [
        (jobset(), {"scale": {"worker": 3}}, "no JobSet can be scaled"),
        (plain_job(completionMode="NonIndexed"), {"scale": {"worker": 3}}, "unless spec.completionMode=Indexed"),
        (volcano_job(), {"suspend": True}, "can be suspended"),
        (jobset(), {"delete": {"replica": "worker-1-0"}}, "no replica worker-1-0"),
        (jobset(failurPolicy={}), {"pause": 1}, "did you mean failurePolicy?"),
        (jobset("2"), {"pause": 1}, "completions: should be a whole number"),
        (jobset(replicatedJobs={"worker": {}}), {"pause": 1}, "needs a list of roles at spec.replicatedJobs"),
        (plain_job(template={"spec": {"containers": POD["spec"]["containers"]}}), {"pause": 1}, "restartPolicy: Never"),
        (mpijob(0), {"pause": 1}, "there should be a worker"),
        (mpijob(version="v1alpha2"), {"pause": 1}, "describe it and give --kind"),
    ],
)
def test_what_a_kind_cannot_do_is_refused(job, step, said):
    assert said in refusal(load, {"kind": "Test", "name": "t", "job": job, "steps": [step]})


def test_a_job_is_a_helper_beside_another_job_and_a_test_by_itself():
    specs.write("both/prepare.yaml", plain_job())
    specs.write("both/train.yaml", specs.job())
    for (spec,) in (loading.load(["both"]), load(plain_job(), specs.job())):
        assert (spec.job_kind.name, [each["kind"] for each in spec.helpers], spec.side_objects) == (
            "TFJob",
            ["Job"],
            [],
        )

    specs.write("alone/train.yaml", plain_job())
    specs.write("alone/map.yaml", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}})
    (spec,) = loading.load(["alone"])
    assert (spec.job_kind.name, [each["kind"] for each in spec.companions]) == ("Job", ["ConfigMap"])


def test_a_job_that_was_saved_from_a_cluster_loses_its_selector():
    labels = {"batch.kubernetes.io/controller-uid": "123"}
    saved = plain_job(selector={"matchLabels": labels}, template=POD | {"metadata": {"labels": labels | {"a": "b"}}})
    assert load(saved)[0].job == plain_job(template=POD | {"metadata": {"labels": {"a": "b"}}})


def test_a_plain_job_gets_no_operator_and_no_search():
    given = {"specs": [specs.write("job.yaml", plain_job())], "cluster": "embedded"}
    assert make_plan(Settings(**given), {}).settings.operator_source == "none"
    assert make_plan(Settings(**given, operator="reference"), {}).settings.operator_source == "reference"
    assert "part of Kubernetes" in make_plan(Settings(**given, tool="explore"), {}).problem.summary
    installed = Installation(gated_kinds=("Job",))
    assert (installed.crds, [each["kind"] for each in gate.list_dry_runs(installed, Site())]) == ([], ["Job"])


def make_operator(name, version):
    crd = {"kind": "CustomResourceDefinition", "metadata": {"name": "mpijobs.kubeflow.org"}}
    template = {"spec": {"containers": [{"name": name, "image": "localhost/built"}]}}
    workload = {"kind": "Deployment", "metadata": {"name": name}, "spec": {"template": template}}
    return [crd | {"spec": {"versions": [{"name": version}]}}, workload]


def test_an_operator_serves_only_the_version_in_its_crd():
    assert served_kinds.find_in_manifests(make_operator("mpi-operator", "v2beta1")) == [registry.get_kind(mpijob())]


@pytest.mark.parametrize(("operator", "is_replaced"), [("training-operator", True), ("mpi-operator", False)])
def test_kubeflows_flags_go_to_no_other_operator(operator, is_replaced):
    objects = make_operator(operator, "v1")
    chosen = images._choose_injected_images(load(mpijob(version="v1")), objects, Settings(offline=True))
    assert ("builtin:kubectl-delivery" in chosen.values()) == is_replaced


def test_a_kind_that_we_lack_says_how_to_describe_it_and_the_guides_description_is_enough():
    Path("sim.yaml").write_text(SIM_JOB)
    assert "SimJob of example.com/v1, describe that kind" in refusal(loading.load, ["sim.yaml"])
    assert len(SIM_KIND.splitlines()) < 30
    bring()
    (spec,) = loading.load(["sim.yaml"])
    assert spec.job_kind.list_replicas(spec.job) == ["solver-0", "solver-1"]


def test_a_description_in_the_folder_is_read_whatever_its_place():
    bring()
    forget_brought_kinds()
    assert [spec.job_kind.name for spec in loading.load(["."])] == ["SimJob"]


@pytest.mark.parametrize(
    ("right", "wrong", "line", "said"),
    [
        ("role_label", "role_lable", 6, "did you mean role_label?"),
        ("  index_label: example.com/index\n", "", 4, "index_in_name: true"),
        (", Failed: Error", "", 8, "needs Succeeded and Failed"),
        ("at: spec.groups", "at: groups", 3, "starting with spec"),
        ("spec.retries=0", "retries == 0", 12, "PATH=VALUE"),
        ("vary:", "skip_invariants: [timer-fires]\nvary:", 13, "did you mean timers-fire?"),
        ("vary:", "like: jobsets\nvary:", 13, "did you mean jobset?"),
        ("example.com/v1", "v1", 2, "GROUP/VERSION"),
    ],
)
def test_a_wrong_description_gets_its_line_and_a_remedy(right, wrong, line, said):
    message = refusal(bring, SIM_KIND.replace(right, wrong))
    assert re.search(rf"simjob\.yaml:{line}: .*{re.escape(said)}", message)
    assert "docs/kinds.md" in message


def test_a_record_a_plan_and_a_finding_carry_their_kind(tmp_path):
    bring()
    (spec,) = loading.load(["sim.yaml"])
    done = spec.job | {"status": {"conditions": [{"type": "Done", "status": "True"}]}}
    saved = Record(job=done).to_bytes()
    plan = make_plan(Settings(specs=["sim.yaml"], kind=["simjob.yaml"], cluster="embedded"), {}).to_bytes()
    Path("finding.yaml").write_text(drawing.draw(spec, random.Random(1), Counter()).render("finding"))

    forget_brought_kinds()
    (tmp_path / artifacts.RECORD).write_bytes(saved)
    assert artifacts.load_record(tmp_path).outcome == "Succeeded"
    forget_brought_kinds()
    assert loading.load(["finding.yaml"])[0].job_kind.name == "SimJob"
    assert Plan.from_bytes(plan, "plan").kinds == (yaml.safe_load(SIM_KIND),)


@pytest.mark.parametrize("job", [jobset(), jobset(groups=2), mpijob(), volcano_job()])
def test_a_search_draws_valid_scenarios_that_differ_and_can_be_shrunk(job):
    drawn = [drawing.draw(load(job)[0], random.Random(seed), Counter()) for seed in range(12)]
    assert all(scenario.load() for scenario in drawn)
    assert len({repr(scenario.job) for scenario in drawn}) > 3
    scenario = drawn[0]
    for _ in range(30):
        scenario = next(scenario.list_simpler(), scenario)
    assert not list(scenario.list_simpler())


@pytest.mark.parametrize(
    ("predicate", "holds"),
    [
        ("spec.zero", True),
        ("spec.off", False),
        ("not spec.absent and spec.zero=0", True),
        ("spec.absent!=1", True),
        ("spec.rules.action=Stop", True),
        ("spec.zero<spec.ten", True),
        ("spec.ten<9", False),
        ("spec.absent<9", False),
    ],
)
def test_predicates(predicate, holds):
    spec = {"zero": 0, "ten": 10, "off": False, "rules": [{"action": "Go"}, {"action": "Stop"}]}
    assert predicates.holds([predicate], {"spec": spec}) is holds


def test_fitting_keeps_the_group_of_a_replica_that_the_test_names():
    test = {"kind": "Test", "name": "t", "job": jobset(groups=2), "steps": [{"delete": {"replica": "worker-1-0"}}]}
    assert fit_spec(load(test)[0], Settings(fit=True)).job == jobset(groups=2)


@pytest.mark.parametrize(
    ("label", "word", "said"),
    [
        (
            "example.com/role",
            "Done",
            "pods.role_label, example.com/group. hello-0 has: example.com/index",
        ),
        ("example.com/group", "Finished", "the job says Finished"),
        ("example.com/group", "Done", None),
    ],
)
def test_a_description_that_does_not_match_the_real_job_is_named(label, word, said):
    bring()
    job = yaml.safe_load(SIM_JOB) | {"status": {"conditions": [{"type": word, "status": "True"}]}}
    ended = pod("hello-0", {label: "solver", "example.com/job": "hello", "example.com/index": "0"}, phase="Succeeded")
    failure = Failure.of("timed-out", "it did not finish")
    blamed = blame_description(failure, Record(job=job, pods=[ended]))
    assert said in blamed.describe() if said else blamed == failure


def test_no_bundled_description_is_masked_when_a_record_that_is_like_it_is_saved(tmp_path):
    for kind in BUNDLED.values():
        bring(yaml.safe_dump(kind.written | {"framework": "Mine"}))
        files.replace(tmp_path / artifacts.RECORD, Record(job=make(kind.api_version, kind.name, {})).to_bytes())
        assert artifacts.load_record(tmp_path).job_kind.written == kind.written | {"framework": "Mine"}


@pytest.mark.parametrize(("submissions", "is_broken"), [(1, True), (2, False)])
def test_the_pods_of_an_earlier_jobs_child_are_no_second_pods(submissions, is_broken):
    job, old, new = jobset() | {"metadata": {"name": "j", "uid": "j"}}, jobset_pod(0), jobset_pod(0, attempt=1)
    new["metadata"]["ownerReferences"][0]["uid"] = "another"
    actions = [Action(at=0, text="", verb="submit")] * submissions
    record = Record(job=job, changes=[Change(at=1, object=each) for each in (job, old, new)], actions=actions)
    assert bool(list(invariants.find_basic_violations(record))) == is_broken
