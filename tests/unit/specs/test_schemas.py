"""Every kind is checked against its CRD, and files as people write them get the right result."""

import shutil
from pathlib import Path

import pytest
import yaml

from harness.kube import crds
from harness.model.failures import HarnessError
from harness.model.kinds import registry
from harness.specs import loading
from harness.specs.fitting.fit import fit
from harness.specs.fitting.target import FitTarget
from harness.specs.reading import documents
from tests.support import specs

FILES = Path(__file__).parents[2] / "data" / "users-files"
POD = {"spec": {"restartPolicy": "Never", "containers": [{"name": "node", "image": "python"}]}}


@pytest.fixture(autouse=True)
def files():
    shutil.copytree(FILES, ".", dirs_exist_ok=True)
    known = dict(registry.KINDS)
    yield
    registry.KINDS.clear()
    registry.KINDS.update(known)


def check(*sources):
    """Return the problems and the notes."""
    try:
        loaded = loading.load(sources)
    except HarnessError as refusal:
        return list(documents.list_problems(refusal)), []
    return [p for spec in loaded for p in spec.list_template_problems(())], [n for spec in loaded for n in spec.notices]


def train_job(name="demo", runtime="mine", **spec):
    written = {"runtimeRef": {"name": runtime}, **spec}
    return yaml.safe_load(Path("runtime-in-own-file/trainjob.yaml").read_text()) | {
        "metadata": {"name": name},
        "spec": written,
    }


def runtime(**container):
    written = yaml.safe_load(Path("runtime-in-own-file/runtime.yaml").read_text())
    pod = written["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]
    pod["spec"]["containers"][0].update(container)
    return written


def check_objects(*objects):
    return check(specs.write("objects.yaml", *objects))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("jobset-advice", []),
        ("mpijob-v2beta1", []),
        ("volcano-job-advice", []),
        ("gpu-request-without-limit", [(13, "requests.nvidia.com/gpu: Kubernetes needs an equal limit")]),
        ("runtime-pod-unchecked", [(16, "comand: unknown key; did you mean command?"), (16, "has no volume data")]),
        (
            "trainjob-fields-unchecked",
            [
                (7, "storageURI: unknown key; did you mean storageUri?"),
                (9, "env.0.value: should be text; put it in quotes"),
                (11, "requests.cpu: 8 is more than the limit of 2"),
                (12, "limits.memory: 4GB is not a quantity"),
            ],
        ),
        ("trainjob-placeholder-image", [(6, "spec.trainer.image: registry.example/YOUR_NAME/train:1 has a placeh")]),
        ("trainjob-reserved-variable", [(6, "Trainer sets PET_NNODES itself under a torch runtime")]),
        ("unrendered-variable", [(7, "shell variables first, as in `envsubst < FILE | tfjob-harness validate -`")]),
    ],
)
def test_a_users_file_has_just_these_problems(name, expected):
    problems, _ = check(f"{name}.yaml")
    assert len(problems) == len(expected), problems
    for problem, (line, said) in zip(problems, expected, strict=True):
        assert problem.startswith(f"{name}.yaml:{line}: ")
        assert said in problem


def test_a_reference_that_misses_the_runtime_beside_it_gets_a_note():
    problems, (note,) = check("runtime-ref-misses.yaml")
    assert problems == []
    assert "runtime-ref-misses.yaml:22: spec.runtimeRef: " in note
    assert "write `kind: TrainingRuntime`" in note


def test_fields_of_older_releases_get_notes_that_say_which():
    problems, (field, value) = check("trainjob-older-api.yaml")
    assert problems == []
    assert field.endswith(
        "yaml:7: spec.podTemplateOverrides: "
        "this field is in Trainer v2.1.0, and not in v2.3.0, which has runtimePatches for it"
    )
    assert "numProcPerNode: this suits Trainer v2.0.1 and v2.1.0, but in v2.3.0 it should be a whole number" in value


def test_a_field_of_a_newer_release_gets_a_note_and_is_checked_by_that_release():
    claim = {"name": "gpu", "resourceClaimTemplateName": "gpus"}
    problems, (note,) = check_objects(train_job(trainer={"resourceClaimsPerNode": [claim]}))
    assert (problems, note.partition("PerNode: ")[2]) == ([], "this field is in Trainer v2.4.0, and not in v2.3.0")
    (problem,), _ = check_objects(train_job(trainer={"resourceClaimsPerNode": [claim | {"nmae": "a"}]}))
    assert "nmae: unknown key; did you mean name?" in problem


def test_a_release_that_lacks_the_enclosing_field_excuses_nothing():
    (problem,), _ = check_objects(train_job(runtimePatches=[{"manager": "a.example/b", "tim": "x"}]))
    assert "spec.runtimePatches.0.tim: unknown key; did you mean time?" in problem


def test_a_runtime_in_its_own_file_goes_only_to_the_jobs_that_name_it():
    specs.write("runtime-in-own-file/other.yaml", specs.job("other"), train_job("second"), train_job("third", "stock"))
    loaded = loading.load(["runtime-in-own-file"])
    given = {spec.name: ([obj["kind"] for obj in spec.companions], spec.runs_alone) for spec in loaded}
    # Two tests cannot create one cluster-wide object at once.
    with_runtime = ["ClusterTrainingRuntime"], True
    assert given == {"other": ([], False), "second": with_runtime, "third": ([], False), "demo": with_runtime}


@pytest.mark.parametrize(
    ("container", "supplied", "said"),
    [
        ({"image": "YOUR_IMAGE"}, {"trainer": {"image": "python"}}, "has a placeholder"),
        (
            {"resources": {"requests": {"nvidia.com/gpu": 1}}},
            {"trainer": {"resourcesPerNode": {"limits": {"nvidia.com/gpu": 1}}}},
            "needs an equal limit",
        ),
        (
            {"volumeMounts": [{"name": "data", "mountPath": "/data"}]},
            {"podSpecOverrides": [{"targetJobs": [{"name": "node"}], "volumes": [{"name": "data", "emptyDir": {}}]}]},
            "has no volume data",
        ),
    ],
)
def test_a_job_may_supply_what_its_runtime_lacks(container, supplied, said):
    (problem,), _ = check_objects(runtime(**container), train_job())
    assert said in problem
    assert check_objects(runtime(**container), train_job(**supplied))[0] == []


def test_a_variable_is_reserved_only_under_the_runtime_that_sets_it():
    job, plain = train_job(trainer={"env": [{"name": "PET_NNODES", "value": "2"}]}), runtime()
    del plain["spec"]["mlPolicy"]["torch"]
    assert "Trainer sets PET_NNODES" in check_objects(runtime(), job)[0][0]
    assert check_objects(plain, job)[0] == check_objects(job)[0] == []


@pytest.mark.parametrize(
    ("name", "fields", "said"),
    [
        ("jobset-advice", {"successPolicy": {"operator": "all"}}, "operator: all is not a choice; did you mean All?"),
        ("jobset-advice", {"successPolicy": {}}, "spec.successPolicy.operator: is required"),
        ("jobset-advice", {"ttlSecondsAfterFinished": -1}, "should be at least 0"),
        ("mpijob-v2beta1", {"runPolicy": {"backofLimit": 1}}, "unknown key; did you mean backoffLimit?"),
        ("volcano-job-advice", {"maxRetry": "3"}, "spec.maxRetry: should be a whole number, and is text"),
    ],
)
def test_each_bundled_kind_has_its_schema(name, fields, said):
    job = yaml.safe_load(Path(f"{name}.yaml").read_text())
    (problem,), _ = check_objects(job | {"spec": job["spec"] | fields})
    assert said in problem


def test_every_bundled_kind_has_a_schema_for_the_release_that_it_pins():
    for kind in (kind for kind in registry.KINDS.values() if not kind.is_built_in):
        versions = [release.version for release in crds.list_releases(kind.api_version, kind.name)]
        assert kind.operator.release.partition("@")[2] in versions


def test_kubernetes_own_kinds_are_checked_too():
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "j"},
        "spec": {"template": POD, "paralelism": 2},
    }
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"epochs": 3}}
    assert "spec.paralelism: unknown key; did you mean parallelism?" in check_objects(job)[0][0]
    assert "data.epochs: should be text; put it in quotes" in check_objects(specs.job(), config)[0][0]


def test_what_a_webhook_fills_in_may_be_left_out():
    job = yaml.safe_load(Path("jobset-advice.yaml").read_text())
    job["spec"]["failurePolicy"] = {"rules": [{"action": "FailJobSet"}]}
    assert check_objects(job) == ([], [])


def mapping(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
FIT_SCHEMA = mapping(
    spec=mapping(
        ["size", "mode"],
        size={"type": "integer", "minimum": 1},
        mode={"type": "string", "enum": ["Fast", "Exact"], "default": "Fast"},
        queue={"type": "string", "pattern": "^[a-z]+$"},
        options=ANYTHING,
        template=ANYTHING,
    )
)
FIT_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "fitjobs.example.com"},
    "spec": {
        "group": "example.com",
        "names": {"kind": "FitJob"},
        "versions": [{"name": "v1", "schema": {"openAPIV3Schema": FIT_SCHEMA}}],
    },
}


def describe_fit_job(**more):
    return {
        "kind": "JobKind",
        "describes": {"apiVersion": "example.com/v1", "kind": "FitJob", **more},
        "roles": {"at": "spec", "only": "worker", "replicas": "size"},
        "pods": {"job_label": "example.com/job", "index_in_name": True},
        "status": {"states": {"Succeeded": "Done", "Failed": "Failed"}},
    }


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"options": {"any": ["thing"]}, "queue": "a"}, None),
        ({"size": 0}, "spec.size: should be at least 1"),
        ({"mode": "exact"}, "did you mean Exact?"),
        ({"queue": "A"}, "spec.queue: should match ^[a-z]+$"),
        ({"qeue": "a"}, "spec.qeue: unknown key; did you mean queue?"),
        ({"template": {"spec": POD["spec"] | {"volume": []}}}, "spec.volume: unknown key; did you mean volumes?"),
    ],
)
def test_a_users_kind_is_checked_by_the_crd_that_is_named_or_beside_it(is_named, fields, said):
    job = {"apiVersion": "example.com/v1", "kind": "FitJob", "metadata": {"name": "a"}}
    specs.write("mine/job.yaml", job | {"spec": {"size": 1, "template": POD} | fields})
    specs.write("mine/kind.yaml", describe_fit_job(crd="../crd.yaml") if is_named else describe_fit_job())
    specs.write("crd.yaml" if is_named else "mine/crd.yaml", FIT_CRD)
    problems, _ = check("mine")
    assert [said in problem for problem in problems] == ([True] if said else [])
    if not said:
        # The operator installs it, so the test must not.
        assert loading.load(["mine"])[0].companions == ()


@pytest.mark.parametrize(("crd", "said"), [("absent.yaml", "no such file"), ("jobset-advice.yaml", "has no CRD")])
def test_a_description_that_names_the_wrong_file_is_told_so(crd, said):
    with pytest.raises(HarnessError, match=rf"kind.yaml:\d+: describes.crd: .*{said}"):
        loading.load_kinds([Path(specs.write("kind.yaml", describe_fit_job(crd=crd)))])


def test_fitting_drops_the_claims_of_a_newer_release():
    job = train_job(trainer={"resourceClaimsPerNode": [{"name": "gpu", "resourceClaimTemplateName": "gpus"}]})
    (spec,) = loading.load([specs.write("job.yaml", job)])
    assert "resourceClaimsPerNode" not in fit(spec, FitTarget()).job["spec"]["trainer"]
