"""`compare` shows how the operator's objects and statuses differ, and nothing that chance explains."""

import json
import uuid
from pathlib import Path

import pytest

from harness.model.record import Action, Change, Record
from harness.stores.store import open_store
from harness.tools.compare import comparison_page, text
from harness.tools.compare.compare import compare_stored
from tests.support.histories import FLAKES, PASSES, publish

RUNNING, STOPPED, SUCCEEDED = ("Running", "True"), ("Running", "False"), ("Succeeded", "True")
GOOD = {1: [RUNNING], 6: [STOPPED, SUCCEEDED]}


def make_record(*, edit=None, conditions=GOOD, workers=2, end=10, status=None, children=None, shared=False):
    """Return a run of a TFJob, with names, ids and addresses of its own."""
    unique = uuid.uuid4()
    name, namespace = (f"job-{unique.hex[:6]}", "team") if shared else ("job", f"tfjob-a-{unique.hex[:6]}")
    job = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": name, "namespace": namespace}}
    owner = {"kind": "TFJob", "name": name, "uid": str(unique), "controller": True}
    changes = []
    for index in range(workers):
        labels = {"training.kubeflow.org/replica-type": "worker", "training.kubeflow.org/replica-index": str(index)}
        metadata = {"labels": labels | {"controller-uid": str(unique)}, "ownerReferences": [owner]}
        config = json.dumps({"cluster": [f"{name}-worker-0.{namespace}.svc:2222"], "task": {"index": index}})
        container = {"name": "main", "args": ["--wait=30s"], "env": [{"name": "TF_CONFIG", "value": config}]}
        pod = {
            "kind": "Pod",
            "metadata": metadata | {"name": f"w-{unique.hex[:5]}", "generateName": "w-", "uid": f"{unique}-{index}"},
            "spec": {"containers": [container], "volumes": [{"name": f"kube-api-access-{unique.hex[:5]}"}]},
            "status": {"phase": "Running"},
        }
        service = {
            "kind": "Service",
            "metadata": metadata | {"name": f"{name}-worker-{index}", "uid": f"{unique}-s{index}"},
            "spec": {"clusterIP": f"10.0.{unique.bytes[0]}.{unique.bytes[1]}"},
        }
        if edit:
            edit(container)
        changes += [Change(at=0.5, object=pod), Change(at=0.5, object=service)]
    for at, states in conditions.items():
        written = [{"type": kind, "status": value, "reason": "R", "message": str(unique)} for kind, value in states]
        job = job | {"status": {"conditions": written, "startTime": f"2026-01-01T00:00:{unique.int % 60:02}Z"}}
        job["status"] |= status or {}
        changes.append(Change(at=at, object=job))
    return Record(
        job=job,
        pods=[change.object for change in changes if change.object["kind"] == "Pod"],
        changes=changes,
        actions=[Action(at=0, text="submitted the job", verb="submit")],
        ended_at=end,
        namespace_is_shared=shared,
        children=children,
    )


def compare(before, after, tests=("a",), outcome=PASSES, folder=""):
    store = open_store(str(Path("results").absolute()))
    paths = [publish(store, days, dict.fromkeys(tests, outcome)) for days in (2, 1)]
    for path, record in zip(paths, (before, after), strict=True):
        for test in tests:
            store.write(f"{path}/artifacts/tests/{test}/record.json", make_record().to_bytes())
            data = record if isinstance(record, bytes) else record.to_bytes()
            store.write(f"{path}/artifacts/tests/{test}{folder}/record.json", data)
    return compare_stored(store, paths)


def list_differences(before, after, **options):
    build = compare(before, after, **options).builds[1]
    assert build.compared_records == 1
    return [(each.kind, each.field, each.baseline, each.value) for each in build.behaviour]


@pytest.mark.parametrize("shared", [False, True])
def test_two_runs_of_one_operator_do_not_differ(shared):
    assert list_differences(make_record(shared=shared), make_record(shared=shared)) == []


def test_a_difference_is_shown_once_as_text_and_is_no_regression():
    changed = make_record(edit=lambda container: container.update(args=["--wait=60s", "<script>\x1b"]))

    comparison = compare(make_record(), changed, tests="ab")

    assert not comparison.has_regression
    (change,) = json.loads(comparison.model_dump_json())["builds"][1]["behaviour"]
    assert change["tests"] == {"a": ["worker-0", "worker-1"], "b": ["worker-0", "worker-1"]}
    shown, page = text.render(comparison), comparison_page.write(comparison, Path("compare.html")).read_text()
    assert 'Pod spec.containers[main].args\n        A  ["--wait=30s"]\n        B  ["--wait=60s"' in shown
    assert ("\x1b" in shown, page.count("--wait=60s"), "<script" in page) == (False, 1, False)


def test_json_in_a_variable_is_compared_by_its_fields():
    def edit(container):
        container["env"][0]["value"] = container["env"][0]["value"].replace('"index": 1', '"index": 0')

    assert list_differences(make_record(), make_record(edit=edit)) == [
        ("Pod", "spec.containers[main].env[TF_CONFIG].value.task.index", "1", "0")
    ]


def test_a_missing_object_counts_only_if_it_was_not_yet_to_come():
    assert list_differences(make_record(), make_record(workers=1)) == [
        ("Pod", "(object)", "made", None),
        ("Service", "(object)", "made", None),
    ]
    assert list_differences(make_record(), make_record(workers=1, conditions={0.5: []}, end=0.6)) == []


def test_conditions_differ_unless_one_was_brief():
    assert list_differences(make_record(), make_record(conditions={1: [RUNNING], 6: [RUNNING, SUCCEEDED]})) == [
        ("TFJob", "status.conditions[Running]", "True (R) -> False (R)", "True (R)")
    ]
    never_runs = make_record(conditions={6: [SUCCEEDED]})
    assert len(list_differences(make_record(), never_runs)) == 1
    assert list_differences(make_record(conditions={5: [RUNNING], 6: [STOPPED, SUCCEEDED]}), never_runs) == []


def test_pods_that_end_at_once_need_not_be_seen_running():
    assert list_differences(make_record(), make_record(conditions={1: [SUCCEEDED]}, end=1.1)) == []


def test_the_status_that_ends_a_job_is_compared_though_the_test_ends_with_it():
    timed = make_record(status={"completionTime": "2026-01-01T00:01:00Z"}, end=6.1)

    assert list_differences(timed, make_record(end=6.1)) == [("TFJob", "status.completionTime", "<time>", None)]


@pytest.mark.parametrize(("end", "found"), [(10, [("Pod", "(object)", "deleted", "kept")]), (6.1, [])])
def test_a_kept_pod_counts_if_there_was_time_to_delete_it(end, found):
    record = make_record()
    cleaned = record.model_copy(
        update={"changes": (*record.changes, Change(at=7, object=record.pods[0], deleted=True))}
    )

    assert list_differences(cleaned, make_record(end=end)) == found


def test_the_rest_of_a_status_is_compared_at_rest():
    counted = make_record(status={"restarts": 1})

    assert list_differences(counted, make_record(status={"restarts": 2})) == [("TFJob", "status.restarts", "1", "2")]
    assert list_differences(counted, make_record(status={"restarts": 2}, end=6.1)) == []


def test_children_are_compared_if_both_records_have_them():
    old, new = (
        make_record(children=[{"kind": "PodGroup", "metadata": {"name": "job"}, "spec": {"minMember": count}}])
        for count in (2, 1)
    )

    assert list_differences(old, new) == [("PodGroup", "spec.minMember", "2", "1")]
    assert list_differences(old, make_record(children=[])) == [("PodGroup", "(object)", "present", None)]
    assert list_differences(make_record(), new) == []


def test_the_last_attempt_is_compared():
    assert len(list_differences(make_record(), make_record(workers=1), outcome=FLAKES, folder="/attempt-2")) == 2


def test_a_damaged_record_is_not_called_the_same():
    assert "were not compared" in text.render(compare(make_record(), b"{"))


def test_a_copy_of_an_object_in_yaml_is_compared_by_its_fields():
    def with_copy(version, nodes):
        copy = f"apiVersion: v1\nmetadata: {{name: a, resourceVersion: '{version}'}}\nspec: {{nodes: {nodes}}}\n"
        return make_record(children=[{"kind": "ConfigMap", "metadata": {"name": "copy"}, "data": {"runtime": copy}}])

    assert list_differences(with_copy(1, 2), with_copy(7, 3)) == [("ConfigMap", "data.runtime.spec.nodes", "2", "3")]


def test_what_is_made_before_the_first_status_is_missed_even_in_a_short_test():
    children = [{"kind": kind, "metadata": {"name": "a"}} for kind in ("Secret", "Job")]
    before, after = (make_record(conditions={0.5: [RUNNING]}, end=0.6, children=each) for each in (children, []))

    assert list_differences(before, after) == [("Secret", "(object)", "present", None)]


@pytest.mark.parametrize(("tests", "found"), [("ab", []), ("abc", ["(event Started)"])])
def test_an_event_that_one_build_never_has_counts_in_three_tests(tests, found):
    before = make_record().model_copy(update={"events": ({"type": "Normal", "reason": "Started"},)})

    assert [each.field for each in compare(before, make_record(), tests=tests).builds[1].behaviour] == found


def test_a_refusal_is_compared_by_its_words():
    def refused(text):
        return Record(actions=[Action(at=1, text=text, verb="refusal")])

    assert list_differences(refused("no name, no image"), refused("no image, no name")) == []
    assert list_differences(refused("no name, no image"), refused("no name")) == [
        ("Refusal", "message", "no name, no image", "no name")
    ]


def test_neither_a_name_made_of_the_namespace_nor_the_order_of_tolerations_differs():
    def make(*keys):
        record = make_record()
        spec = {"from": f"{record.job['metadata']['namespace']}-job", "tolerations": [{"key": key} for key in keys]}
        return record.model_copy(update={"children": ({"kind": "Job", "metadata": {"name": "a"}, "spec": spec},)})

    assert list_differences(make("a", "b"), make("b", "a")) == []


def test_only_the_changed_lines_of_a_script_are_shown():
    def with_script(text):
        return make_record(children=[{"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"run": text}}])

    assert list_differences(with_script("set -e\nexit 0\n"), with_script("set -e\nexit 1\n")) == [
        ("ConfigMap", "data.run (lines)", "exit 0", "exit 1")
    ]
