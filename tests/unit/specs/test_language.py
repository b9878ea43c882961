import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness.host import dirs
from harness.model import redaction
from harness.model.failures import HarnessError
from harness.specs import loading
from harness.specs.schema import json_schema
from tests.support import specs
from tests.support.program import harness


def written(text):
    specs.write("job.yaml", specs.job(replicas=2))
    Path("test.yaml").write_text(f"kind: Test\njob: job.yaml\n{text}\n" + ("" if "name:" in text[:5] else "name: t\n"))
    return ["test.yaml"]


def refusal(sources, variables={}):  # noqa: B006
    with pytest.raises(HarnessError) as raised:
        loading.load(sources, variables)
    assert raised.value.failure.exit_code == 2
    return raised.value.failure.describe()


def test_a_table_gives_a_test_for_each_row_and_values_keep_their_types():
    text = "variables: {n: 2}\nparameters: [{code: 1}, {code: 137}]\nroles: {Worker: '${{n}}'}\n"
    text += "steps: [{exit: {replica: worker-0, code: '${{code}}'}}]\ndescription: ${{n}} of ${{job}}, $${{n}}"
    found = loading.load(written(text), {"n": "3"})

    assert [(spec.name, spec.declared.steps[0].exit.code) for spec in found] == [("t-1", 1), ("t-137", 137)]
    assert found[0].job["spec"]["tfReplicaSpecs"]["Worker"]["replicas"] == 3
    assert found[0].declared.description == "3 of ${{job}}, $${{n}}"


def test_a_variable_with_no_default_is_unset_until_it_is_given():
    sources = written("variables: {url: null}\ndescription: ${{url}}")
    assert loading.load(sources)[0].unset == ("url",)
    assert loading.load(sources, {"url": "7"})[0].declared.description == "7"
    assert "--var uri: no test has such a variable; did you mean url?" in refusal(sources, {"uri": "x"})


def test_roles_and_patches_shape_a_shared_job():
    text = "roles: {PS: 1, Worker: {template: {spec: {containers: [{name: tensorflow, args: [a]}]}}}}\n"
    text += "patch: {spec: {tfReplicaSpecs: {Worker: {replicas: null}}}}"
    roles = loading.load(written(text))[0].job["spec"]["tfReplicaSpecs"]

    (ps,), (worker,) = (role["template"]["spec"]["containers"] for role in roles.values())
    assert (roles["PS"]["replicas"], "replicas" in roles["Worker"]) == (1, False)
    assert worker == ps | {"args": ["a"]}


def test_files_of_manifests_become_companions_and_not_tests():
    specs.write("extra.yaml", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${{n}}"}})
    written("variables: {n: c}\nmanifests: [extra.yaml]")
    (spec,) = loading.load(["."])
    assert [companion["metadata"]["name"] for companion in spec.companions] == ["c"]


def test_tests_are_chosen_by_name_and_tag():
    chosen = loading.load_selected(["conformance"], {}, ["*-ttl-*"], ["suspension"])
    assert [spec.name for spec in chosen] == ["a-ttl-waits-while-the-job-is-suspended"]
    (row,) = json.loads(harness("list", "--json", "--select", "an-operator-restart-*").stdout)
    assert (row["source"], row["tags"], row["runs_alone"]) == ("conformance", ["operator"], True)


ROLE = "patch: {spec: {tfReplicaSpecs: {Worker: %s}}}"
CONTAINERS = ROLE % "{template: {spec: {containers: %s}}}"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("steps: [{wiat: {}}]", "test.yaml:3: steps.0.wiat: unknown key; did you mean wait?"),
        ("steps: [{wait: {conditon: Running}}]", "steps.0.wait.conditon: unknown key; did you mean condition?"),
        ("steps: [{wait: {condition: running}}]", "running is not a choice; did you mean Running?"),
        ("steps: [{wait: {condition: Running, replica: worker-0}}]", "it has condition and replica"),
        ("steps: [{wait: {condition: Running, phase: Running}}]", "phase goes with replica, object, not condition"),
        ("steps: [{wait: {job: {a: {$regexp: x}}}}]", "did you mean $regex?"),
        ("steps: [{wait: []}]", "at least 1"),
        ("steps: [{suspend: true, for: 1}]", "for goes with hold, not suspend"),
        ("steps: [{operator: reboot}]", "cannot reboot the operator"),
        ("steps: [{scale: {PS: 1}}]", "the job has no role PS to scale"),
        ("steps: [{create: {kind: Pod}}]", "should have an apiVersion"),
        ("steps: [{http: {replica: worker-0, port: 1, path: /../../secrets}}]", "have no .."),
        ("expect: {never: [{replica: wroker-0}]}", "no replica wroker-0; did you mean worker-0?"),
        ("expect: {never: [{replica: worker-2}]}", "no replica worker-2"),
        ("expect: {never: [{object: pod/a}]}", "use a `hold` step"),
        ("expect: {outcome: Unfinished}", "nothing is tested"),
        ("expect: {refused: x, outcome: Failed}", "a job that is refused has no outcome"),
        ("expect: {logs: [{replica: worker-0, matches: (}]}", "not a regular expression"),
        ("variables: {job_kind: a}", "the variable job_kind is built in; rename yours, for example to my_job_kind"),
        ("tolerates: [unschedulabel]", "did you mean unschedulable?"),
        ("description: ${{nmae}}\nvariables: {name: a}", "test.yaml:3: there is no variable nmae; did you mean name?"),
        ("variables: {job: a}", "the variable job is built in"),
        (f"variables: {{a: {[0] * 2000}}}\ntags: {['${{a}}'] * 2000}", "expand beyond the limit"),
        ("manifests: [absent.yaml]", "test.yaml:3: absent.yaml: no such file"),
        ("patch: {spec: {runPolicy: {cleanPodPolicy: none}}}", "test.yaml:3: spec.runPolicy.cleanPodPolicy: none is"),
        ("patch: {spec: {runPolicy: {backofLimit: 1}}}", "did you mean backoffLimit?"),
        ("patch: {spec: {successPolicy: AllWorker}}", "did you mean AllWorkers?"),
        (f"patch: {{metadata: {{name: {'n' * 55}}}}}", "-worker-1 would be over 63 characters; cut 1"),
        (ROLE % "{replicas: -1}", "replicas: should be at least 0"),
        (ROLE % "{restartPolicy: onfailure}", "did you mean OnFailure?"),
        (CONTAINERS % "[]", "Worker needs a container named tensorflow"),
        (CONTAINERS % "[{name: other}]", "a container of Worker has no image"),
        (CONTAINERS % "[{name: tensorflow, ports: [{containerPort: 2222}]}]", "this port needs a name"),
        ("roles: {Workers: 1}", "test.yaml:3: there is no role Workers; did you mean Worker?"),
        ("roles: {Worker: 1, worker: 1}", "appears twice"),
        ("roles: {chief: 1, master: 1}", "not both"),
        ("roles: {PS: 1}", "can never succeed"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_with_its_place_and_a_way_out(text, said):
    assert said in refusal(written(text))


def test_lints_can_be_turned_off():
    (spec,) = loading.load(written("lint: false\nroles: {Wroker: -1}\npatch: {spec: {cleanPodPolicy: x}}"))
    assert (spec.job["spec"]["cleanPodPolicy"], list(spec.job["spec"]["tfReplicaSpecs"])) == ("x", ["Wroker"])


def test_validate_reports_every_problem_of_one_file_at_once():
    sources = written("timeout: 1\ntimeout: 2\ntag: [a]\nroles: {Wroker: {restartPolicy: never}}\nname: t\nname: t")
    done = harness("validate", *sources)
    assert done.returncode == 2
    assert {line.split(": ")[0] for line in done.stdout.splitlines()[:-1]} == {
        f"test.yaml:{n}" for n in (4, 5, 6, 8, 9)
    }
    assert harness("validate", "job.yaml").stdout == "1 test, and no problems.\n"


def test_the_published_schema_is_current_and_takes_the_bundled_specs_but_not_a_typo():
    schema = json_schema.generate()
    published = Path(__file__).parents[3] / "docs/test.schema.json"
    assert json.loads(published.read_text()) == json.loads(json.dumps(schema)), "run `make schema`"

    validator = jsonschema.Draft202012Validator(schema)
    for path in dirs.get_bundled("test_specs").rglob("*.yaml"):
        for document in yaml.load_all(path.read_text(), yaml.CSafeLoader):
            validator.validate(document)
    assert not validator.is_valid({"kind": "Test", "name": "t", "job": "j", "steps": [{"wait": {"conditon": "x"}}]})


def test_one_mistake_does_not_hide_another():
    text = "description: ${{nothing}}\nroles: {Worker: {restartPolicy: never}}\nexpect: {never: [{replica: ps-0}]}"
    assert refusal(written(text)).startswith("invalid-job-spec: 3 problems")


def test_a_users_folder_is_not_mistaken_for_the_suite_of_that_name():
    Path("smoke").mkdir()
    assert len(loading.load(["smoke"])) == 4
    specs.write("smoke/job.yaml", specs.job())
    assert "write ./smoke or builtin:smoke" in refusal(["smoke"])
    assert [len(loading.load([source])) for source in ("./smoke", "builtin:smoke")] == [1, 4]


def test_every_suite_refuses_a_name_that_is_also_a_users_folder():
    for name in loading.list_suites():
        specs.write(f"{name}/job.yaml", specs.job())
        assert f"write ./{name} or builtin:{name}" in refusal([name])


def test_linked_folders_are_read_once():
    specs.write("elsewhere/job.yaml", specs.job())
    Path("suite").mkdir()
    Path("suite/linked").symlink_to("../elsewhere")
    Path("elsewhere/loop").symlink_to("../suite")
    assert [spec.name for spec in loading.load(["suite"])] == ["job"]


def test_an_inline_secret_is_kept_out_of_results():
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: opensesame42}}"
    loading.load(written(f"steps: [{{create: {secret}}}]"))
    assert "opensesame42" not in redaction.redact("it said opensesame42")


def test_a_files_namespace_goes_with_a_notice_and_its_bindings_follow():
    subjects = [{"kind": "ServiceAccount", "name": "a", "namespace": namespace} for namespace in ("ml", "other")]
    binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "subjects": subjects}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}}
    path = specs.write("all.yaml", namespace, binding | {"metadata": {"name": "b", "namespace": "ml"}}, specs.job())
    (spec,) = loading.load([path])
    assert [subject.get("namespace") for subject in spec.companions[0]["subjects"]] == [None, "other"]
    assert "the Namespace ml is not created" in spec.notices[0]
