"""The table that is suggested for a folder. tests/e2e/test_suggested_image.py runs one as it was printed."""

import contextlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.config import settings
from harness.containers import suggestions
from harness.containers.image_map import ImageMap
from harness.host.deadline import Deadline
from harness.model.failures import Failure, HarnessError
from harness.pipeline.steps import unmapped_images
from harness.pipeline.steps.images import select_custom
from harness.specs import loading
from tests.integration.containers.test_custom_images import write
from tests.support import specs

IMAGE = "registry.example/ml/Fine_tune:1.4"
PROJECT = '[project]\nname = "a"\nversion = "1"\n'
DOCKERFILE = """
FROM python AS builder
COPY absent.py /
FROM pytorch/pytorch
WORKDIR /srv
COPY *.txt ./
COPY code lib
ENV MODE="a b" PYTHONUNBUFFERED=1 PATH=/x HF_TOKEN=hf_0123456789abcdefghijklmnopqrstuvwxyz
ENTRYPOINT ["python", "lib/go.py"]
CMD ["--steps=9"]
"""


def suggest(kind="PyTorchJob", *, can_use_engine=False, **container):
    """Return the table as the harness reads it, once it has checked the table's files."""
    text = suggestions.write_table(Path.cwd(), kind, {"image": IMAGE, **container}, (), can_use_engine=can_use_engine)
    write("harness.toml", text=text)
    return select_custom([IMAGE], settings.load({}), Path.cwd(), Deadline(60))[IMAGE].recipe


@pytest.mark.parametrize(
    ("kind", "needs", "base"),
    [("PyTorchJob", "", "pytorch"), ("TFJob", "", "tensorflow"), ("MPIJob", "torch", "pytorch"), ("Job", "", "probe")],
)
def test_the_base_follows_the_kind_and_then_the_requirements(kind, needs, base):
    write("requirements.txt", text=needs)

    assert suggest(kind).base == f"builtin:{base}"


@pytest.mark.parametrize(
    ("project", "chosen"),
    [
        (f'{PROJECT}dependencies = ["b"]', "pyproject.toml"),
        (PROJECT, "requirements.txt"),
        ("[tool.a]", "requirements.txt"),
    ],
)
def test_packages_come_from_the_file_that_lists_them(project, chosen):
    write("requirements.txt")
    write("pyproject.toml", text=project)

    assert Path(suggest().pip).name == chosen


def test_the_code_goes_where_the_job_looks_for_it():
    write("code/train.py")

    assert suggest(command=["sh", "-c", "python /opt/ml/code/train.py"]).sources == {str(Path.cwd()): "/opt/ml"}


def test_a_dockerfile_is_named_if_an_engine_can_build_it_and_is_followed_if_none_can():
    write("code/go.py", "requirements.txt")
    write("Dockerfile", text=DOCKERFILE)
    assert Path(suggest(can_use_engine=True).dockerfile).name == "Dockerfile"

    recipe = suggest(args=["--steps=1"])

    assert {Path(name).name: to for name, to in recipe.sources.items()} == {
        "requirements.txt": "/srv/",
        "code": "/srv/lib",
    }
    assert (recipe.env, recipe.entrypoint) == ({"MODE": "a b"}, ("python", "lib/go.py"))
    assert suggest().entrypoint[-1] == "--steps=9"


def test_a_folder_with_no_code_gets_no_table():
    assert suggestions.write_table(Path.cwd(), "TFJob", {"image": IMAGE}, (), can_use_engine=True) is None


def test_the_table_is_said_at_once_and_is_the_remedy_of_the_jobs_failure(monkeypatch):
    name, said = "registry.example/ml/mine:1", []
    monkeypatch.setattr(unmapped_images.log, "info", lambda text, *values: said.append(text % values))
    write("requirements.txt")
    jobs = loading.load([specs.write("job.yaml", specs.job(image=name))])
    unfetched = {name: Failure.of("image-pull-failed", "absent")}

    advised = unmapped_images.add_suggestions(unfetched, jobs, settings.load({}), Path.cwd(), Deadline(60))

    for text in (said[-1], advised[name].remedy):
        write("harness.toml", text=text.partition("harness.toml:")[2])
        assert select_custom([name], settings.load({}), Path.cwd(), Deadline(60))[name].name == "build-mine"


@pytest.mark.parametrize(
    ("said", "blame"), [("manifest unknown", "spec"), ("503 Service Unavailable", "infrastructure")]
)
def test_an_image_that_was_never_mapped_is_no_fault_of_the_infrastructure(said, blame):
    name = "registry.example/ml/mine:1"
    write("requirements.txt")
    jobs = loading.load([specs.write("job.yaml", specs.job(image=name))])
    unfetched = {name: Failure.of("image-pull-failed", "it cannot be fetched", [said])}

    advised = unmapped_images.add_suggestions(unfetched, jobs, settings.load({}), Path.cwd(), Deadline(60))

    images = ImageMap.model_construct(unfetched=advised)
    assert images.explain(Failure.of("image-pull-failed", "x", image=name)).blame == blame


@pytest.mark.parametrize(
    ("held", "offline", "fails"), [([], True, True), (["example.org/op:1"], True, False), ([], False, False)]
)
def test_an_operators_image_that_the_nodes_cannot_have_fails_before_it_is_installed(held, offline, fails):
    name = "example.org/op:1"
    unfetched = {name: Failure.of("image-pull-failed", "it cannot be fetched")}
    images = ImageMap(replacements={name: name}, loaded=(), unfetched=unfetched, offline=offline)
    nodes, provider = [{"status": {"images": [{"names": held}]}}], SimpleNamespace(find_image_content=lambda _: None)
    with pytest.raises(HarnessError, match="the operator cannot get") if fails else contextlib.nullcontext():
        unmapped_images.check_operator_images([name], images, nodes, provider)
