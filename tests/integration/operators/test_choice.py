"""A run that names no operator gets the release that serves its jobs, and an operator's programs can all be built."""

import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.config import settings
from harness.containers import oci, registries
from harness.containers.loadable import Loadable
from harness.host import dirs
from harness.host.deadline import Deadline
from harness.model.failures import Failure, HarnessError
from harness.model.kinds.registry import list_operated_kinds
from harness.operators import manifests, other_programs, sources
from harness.pipeline.builds import operator_choice, rerun
from harness.pipeline.builds.plan import make_plan
from harness.pipeline.engine import finalize
from harness.pipeline.steps import images
from harness.pipeline.steps.operator_source import OperatorSource
from tests.support import builds, packaging, specs
from tests.support.repository import Repository

FILES = Path(__file__).parents[2] / "data" / "users-files"
JOBSET, MPIJOB, VOLCANO, TRAINJOB = (
    str(FILES / f"{name}.yaml")
    for name in ("jobset-advice", "mpijob-v2beta1", "volcano-job-advice", "trainjob-older-api")
)


def plan(*files, **more):
    renamed = [yaml.safe_load(Path(file).read_text()) | {"metadata": {"name": f"j{n}"}} for n, file in enumerate(files)]
    chosen = {"specs": [specs.write("jobs.yaml", *renamed)], "offline": False, "cluster": "embedded"} | more
    return make_plan(settings.load(chosen), {})


def deployment(name, image):
    pod = {"containers": [{"name": "manager", "image": image, "command": ["/manager"]}]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"template": {"spec": pod}},
    }


@pytest.mark.parametrize(
    ("files", "release"),
    [
        ([JOBSET], "jobset@v0.12.0"),
        ([MPIJOB], "mpi-operator@v0.8.0"),
        ([VOLCANO], "volcano@v1.15.1"),
        ([JOBSET, TRAINJOB], "kubeflow@v2.3.0"),
    ],
)
def test_the_pinned_release_is_chosen_and_announced(files, release):
    made = plan(*files)
    assert (made.problem, made.settings.operator_source) == (None, release)
    assert any(f"using --operator {release}, because the reference operator" in notice for notice in made.notices)


def test_the_choice_is_left_alone_where_it_has_been_made():
    assert plan(specs.write("own.yaml", specs.job())).settings.operator_source == "reference"
    assert plan(JOBSET, operator="reference").settings.operator_source == "reference"
    assert plan(JOBSET, operator_image="mine:1").settings.operator_source == "reference"
    assert plan(VOLCANO, addon=["volcano"]).settings.operator_source == "reference"


def test_an_offline_run_is_refused_with_what_to_do():
    problem = plan(JOBSET, offline=True).problem
    assert problem.summary == "the reference operator serves no JobSet, and --offline forbids fetching jobset@v0.12.0"
    assert "give --operator a local copy" in problem.remedy


def test_jobs_of_two_operators_are_refused():
    assert "JobSet needs jobset@v0.12.0, MPIJob" in plan(JOBSET, MPIJOB).problem.summary


def test_it_knows_what_the_reference_serves_and_a_release_for_every_kind():
    objects = manifests.render(str(dirs.get_bundled("images", "operator", "manifests")), "a", (), Deadline(60))
    crds = {obj["metadata"]["name"] for obj in objects if obj["kind"] == "CustomResourceDefinition"}
    assert crds == set(operator_choice.SERVED_BY_REFERENCE)
    assert all(sources.is_release(kind.operator.release) for kind in list_operated_kinds())


@pytest.mark.parametrize("name", ["jobset", "mpi-operator"])
def test_a_branch_needs_its_code_named(name):
    with pytest.raises(HarnessError, match="would go untested"):
        settings.load({"operator": f"{name}@main"})


@pytest.fixture
def git_server(monkeypatch):
    """Serve the folder `served` on loopback, in GitHub's place."""
    Path("served").mkdir()
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    listener.close()
    words = ["--verbose", "--export-all", "--listen=127.0.0.1", f"--port={port}", "--base-path=served"]
    program = Path(subprocess.check_output(["git", "--exec-path"], text=True).strip(), "git-daemon")
    with subprocess.Popen([program, *words], stderr=subprocess.PIPE, text=True) as server:
        assert "Ready" in server.stderr.readline()
        rewrite = {"COUNT": "1", "KEY_0": f"url.git://127.0.0.1:{port}/.insteadOf", "VALUE_0": "https://github.com/"}
        for name, value in rewrite.items():
            monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
        monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "git")
        yield Path("served")
        server.terminate()


def test_the_chosen_release_comes_from_its_repository_with_its_published_image(git_server, tmp_path):
    folder = git_server / "kubernetes-sigs" / "jobset"
    specs.write(f"{folder}/config/default/all.yaml", deployment("jobset-controller-manager", "staging.example/a:main"))
    repository = Repository(folder)
    commit = repository.commit()
    repository.git("tag", "v0.12.0")
    repository.commit()
    deadline = Deadline(600)
    Path("layer").mkdir()
    with oci.write_layer(Path("layer"), deadline) as layer:
        layer.copy(Path(JOBSET), "file")
    image = Loadable("a", lambda _: lambda stream: oci.write_archive(stream, "localhost/a:1", [Path("layer")], {}))

    with packaging.loopback_registry(tmp_path) as address:
        registries.push(image, f"{address}/jobset/jobset:v0.12.0", deadline, offline=True)
        chosen = plan(JOBSET).settings
        build = builds.open_build(operator=chosen.operator, site={"registry_mirrors": {"registry.k8s.io": address}})
        operator = OperatorSource(build, deadline)
        written = manifests.find_operator_container(operator.render_manifests(None))["image"]
        found = registries.look_up(images.resolve_in_registry(written, build.settings), deadline, offline=True)

    assert operator.commit == commit
    assert f"{address}/jobset/jobset:v0.12.0" in found.aliases


def test_a_second_program_replaces_the_image_of_the_workload_that_it_is_named_for():
    objects = [deployment("trainer-manager", "trainer:1"), deployment("jobset-manager", "jobset:1")]
    command = "printf '#!/bin/a' > $OUTPUT; printf '#!/bin/b' > $OUTPUT.jobset"
    build = builds.open_build(operator=specs.write("operator.yaml", *objects), operator_build=command)
    operator = OperatorSource(build, Deadline(60))

    # The cache could give back only the first.
    assert [operator.build_or_take_from_cache() for _ in range(2)] == [False, False]

    ((replaced, second),) = operator.find_other_built_images(objects).items()
    assert replaced == "jobset:1"
    assert second.reference != operator.find_built_image(None).reference


@pytest.mark.parametrize(("name", "count"), [("jobsett", 0), ("manager", 2)])
def test_a_program_that_is_named_for_no_one_workload_is_refused(name, count):
    Path(f"output.{name}").write_text("#!/bin/sh")
    objects = [deployment("trainer-manager", "trainer:1"), deployment("jobset-manager", "jobset:1")]
    with pytest.raises(HarnessError, match=f"{count} workloads have {name} in their names"):
        other_programs.find_images(Path("output"), objects)


def test_a_rerun_need_not_name_the_operator_that_was_chosen_for_it():
    build = builds.open_build(specs=[JOBSET], offline=False, cluster="embedded")
    finalize.abort(build, Failure.of("timed-out", "it ran out of time"))
    again = rerun.select_failed_tests(settings.load({"rerun_failed": "last", "offline": False, "cluster": "embedded"}))
    assert make_plan(again, {}).settings.operator_source == "jobset@v0.12.0"


@pytest.mark.parametrize(("source", "is_kept"), [("volcano@v1.15.1", False), ("git+https://example.com/own#.", True)])
def test_volcano_as_the_operator_loses_the_priority_that_gke_refuses(source, is_kept, monkeypatch):
    scheduler = deployment("volcano-scheduler", "volcano:1")
    scheduler["spec"]["template"]["spec"]["priorityClassName"] = "system-cluster-critical"
    Path("checkout/installer").mkdir(parents=True)
    specs.write("checkout/installer/volcano-development.yaml", scheduler)
    specs.write("checkout/all.yaml", scheduler)
    monkeypatch.setattr(OperatorSource, "_check_out", lambda _: Path("checkout"))
    build = builds.open_build()
    build.settings = build.settings.model_copy(update={"operator": source})

    rendered = OperatorSource(build, Deadline(60)).render_manifests(None)

    assert ("priorityClassName" in rendered[0]["spec"]["template"]["spec"]) == is_kept
