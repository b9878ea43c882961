"""Objects in other files than the job, and files that are something else than a spec."""

from pathlib import Path

import pytest

from harness.model.failures import HarnessError
from harness.specs import loading
from harness.specs.reading import documents
from tests.support import specs


def make(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def given(*sources):
    return {spec.name: [obj["metadata"]["name"] for obj in spec.companions] for spec in loading.load(sources)}


def refusal(*sources):
    with pytest.raises(HarnessError) as raised:
        loading.load(sources)
    return raised.value.failure.describe()


def test_a_file_of_other_objects_serves_the_tests_of_the_nearest_folder_that_has_any():
    specs.write("all/secret.yaml", make("Secret", "shared"))
    specs.write("all/a/job.yaml", specs.job("a"))
    specs.write("all/a/volume/claim.yaml", make("PersistentVolumeClaim", "of-a"))
    specs.write("all/b/test.yaml", {"kind": "Test", "name": "b", "job": specs.job()})

    assert given("all") == {"a": ["of-a", "shared"], "b": ["shared"]}
    assert given("all/a/job.yaml") == {"a": []}
    assert given("all/b", "all/a/volume/claim.yaml") == {"b": ["of-a"]}
    assert "it is given the objects in all/secret.yaml: Secret shared" in loading.load(["all"])[1].notices[0]


def test_a_file_that_a_test_names_is_that_tests_alone_and_its_own_object_wins():
    specs.write("named.yaml", make("ConfigMap", "named"))
    specs.write("loose.yaml", make("ConfigMap", "both", data={"from": "loose"}))
    specs.write("a.yaml", specs.job("a"), make("ConfigMap", "both", data={"from": "own"}))
    specs.write("b.yaml", {"kind": "Test", "name": "b", "job": specs.job(), "manifests": ["named.yaml"]})

    assert given(".") == {"a": ["both"], "b": ["both", "named"]}
    assert loading.load(["."])[0].companions[0]["data"] == {"from": "own"}


def test_a_bundled_suite_is_given_nothing():
    assert "only Secret; name it together with a job's file" in refusal(
        "smoke", specs.write("s.yaml", make("Secret", "s"))
    )


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (make("MXJob", "m", "kubeflow.org/v1"), "only MXJob; to test the MXJob of"),
        (make("TFJobs", "t", "kubeflow.org/v1"), "only TFJobs; did you mean TFJob?"),
        ({"kind": "Tset", "name": "t", "job": "job.yaml"}, "only Tset; did you mean Test?"),
        (make("Experiment", "e", "kubeflow.org/v1beta1", spec={"trial": specs.job()}), "only Experiment; to test the"),
    ],
)
def test_a_file_of_another_kind_is_named_and_is_not_taken_for_a_helper(document, said):
    specs.write("job.yaml", specs.job())
    specs.write("other.yaml", document)
    assert said in refusal(".")


@pytest.mark.parametrize("line", ["{{- if .Values.on }}", "name: {{ .Release.Name }}", "name: {{ .Release.Name }}-a"])
def test_a_helm_template_is_called_one(line):
    Path("job.yaml").write_text(f"kind: TFJob\nmetadata:\n  {line}\n  labels: {{}}\n")
    assert "this is a template, so render it first" in refusal("job.yaml")


def test_a_chart_gets_one_message_with_the_command():
    specs.write("charts/mine/Chart.yaml", {"name": "mine"})
    specs.write("charts/mine/values.yaml", {"image": "x"})
    assert refusal("charts").startswith("invalid-job-spec: charts/mine is a Helm chart; render it first: helm template")


def test_a_charts_own_tests_are_not_created():
    hook = make("Pod", "hook") | {"metadata": {"name": "hook", "annotations": {"helm.sh/hook": "test"}}}
    assert given(specs.write("rendered.yaml", specs.job(), hook)) == {"job": []}


def test_a_supporting_file_is_read_once_however_many_jobs_it_serves(monkeypatch):
    for number in range(12):
        specs.write(f"all/job{number}.yaml", specs.job(f"j{number}"))
        specs.write(f"all/map{number}.yaml", make("ConfigMap", f"c{number}"))
    read, read_text = [], documents.read_text
    monkeypatch.setattr(documents, "read_text", lambda path, *rest: read.append(path.name) or read_text(path, *rest))

    loaded = loading.load(["all"])

    assert read.count("map0.yaml") == 1
    assert [len(spec.companions) for spec in loaded] == [12] * 12
    assert loaded[0].notices == ("j0: it is given the objects in 12 files, such as all/map0.yaml",)
