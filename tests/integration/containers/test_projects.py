"""`pip = "pyproject.toml"`: a project's dependencies, its own package, and what an edit makes again."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from harness.containers import layers
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from tests.integration.containers.test_custom_images import make_image, write
from tests.support import wheels

# uv has this backend built in, so that nothing is fetched.
BACKEND = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
DEPENDENCIES = """
[tool.uv]
no-index = true
find-links = ["wheels"]
[project]
name = "mine"
version = "1.0"
dependencies = ["tool"]
optional-dependencies = {more = ["extra"], all = ["mine[more]"]}
"""
PROJECT = f'{BACKEND}{DEPENDENCIES}scripts = {{train = "mine:main"}}\n'


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.setenv("TFJOB_HARNESS_CACHE_DIR", str(tmp_path / "cache"))
    wheels.write("tool", "1.0")
    wheels.write("extra", "1.0")
    write("pyproject.toml", text=PROJECT)
    write("src/mine/__init__.py", text="from tool import main")


def make(pip="pyproject.toml"):
    return make_image(f'pip = "{pip}"', top='image_builder = "docker"')


def list_keys():
    return [layer.key for layer in make().own_layers]


def extract(image, root):
    for layer in image.own_layers:
        with tarfile.open(layer.build(Deadline(120)) / "layer.tar") as archive:
            archive.extractall(root, filter="data")
    return root / "usr/local/lib/added-packages"


def test_the_package_and_its_script_work_and_the_folder_is_left_alone(tmp_path_factory):
    write("src/mine/.env", "src/mine/config.json")
    image = make()
    before = set(Path("src").rglob("*"))

    packages = extract(image, tmp_path_factory.mktemp("root"))

    script = packages.parents[1] / "bin/train"
    assert "/usr/local/bin/python" in script.read_text()
    said = subprocess.check_output([sys.executable, script], env={"PYTHONPATH": str(packages)}, text=True)
    assert said == "tool 1.0\n"
    assert {"config.json", ".env"} & set(os.listdir(packages / "mine")) == {"config.json"}  # noqa: PTH208
    assert "src/mine/.env" in image.describe_left_out()
    assert not (packages / "extra.py").exists()
    assert set(Path("src").rglob("*")) == before


@pytest.mark.parametrize("extras", ["[more]", "[All, more]"])
def test_extras_are_installed(extras, tmp_path_factory):
    assert (extract(make(f"pyproject.toml{extras}"), tmp_path_factory.mktemp("root")) / "extra.py").exists()


def test_only_a_change_of_dependencies_installs_them_again():
    dependencies, package = list_keys()

    write("data/model.bin", text="x" * 2**20)
    Path("data/model.bin").rename("model.bin")
    Path("data").rmdir()
    assert list_keys() == [dependencies, package]

    write("src/mine/__init__.py", text="edited = True")
    write("pyproject.toml", text=PROJECT.replace('"1.0"', '"1.1"'))
    assert list_keys()[0] == dependencies
    assert list_keys()[1] != package

    write("pyproject.toml", text=PROJECT.replace('["tool"]', '["tool", "extra"]'))
    assert list_keys()[0] != dependencies


def test_dependencies_that_the_backend_reads_from_a_file_follow_that_file():
    dynamic = '[project]\nname = "a"\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\n'
    write("pyproject.toml", text=dynamic + 'dependencies = {file = ["needs.txt"]}')
    write("needs.txt", text="tool")
    before = list_keys()[0]
    write("needs.txt", text="extra")

    assert list_keys()[0] != before


@pytest.mark.extended
def test_setuptools_leaves_nothing_in_the_folder():
    dynamic = '[project]\nname = "a"\nversion = "1"\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\n'
    write("old/pyproject.toml", text=dynamic + 'dependencies = {file = ["needs.txt"]}')
    write("old/needs.txt", text=f"tool @ {next(Path('wheels').glob('tool*')).absolute().as_uri()}")
    Path("pyproject.toml").unlink()

    make("old/pyproject.toml").own_layers[0].build(Deadline(120))

    assert sorted(path.name for path in Path("old").iterdir()) == ["needs.txt", "pyproject.toml"]


def test_a_folder_of_scripts_gets_only_its_dependencies():
    write("scripts/pyproject.toml", text=DEPENDENCIES)

    assert len(make("scripts/pyproject.toml").own_layers) == 1


@pytest.mark.parametrize(
    ("text", "extras", "said"),
    [
        ("[project", "", "is not valid TOML"),
        ("[tool.ruff]", "", "describes no project"),
        (PROJECT, "[mor]", "Name one of these: more, all."),
        (f'{PROJECT}[tool.uv.sources]\ntool = {{path = "src"}}', "", "src cannot be installed"),
        (PROJECT.replace('name = "mine"', 'name = "other"').replace("mine[", "other["), "", "src/other/__init__.py"),
    ],
)
def test_a_project_that_cannot_be_installed_says_why(text, extras, said, tmp_path_factory):
    write("pyproject.toml", text=text)

    with pytest.raises(HarnessError) as raised:
        extract(make(f"pyproject.toml{extras}"), tmp_path_factory.mktemp("root"))

    assert said in raised.value.failure.describe()


def test_only_large_downloads_are_announced(monkeypatch):
    said = []
    monkeypatch.setattr(layers.log, "info", lambda text, *values: said.append((text % values).strip()))

    for line in (b"Downloading six (1.2MiB)\n", b"Downloading torch (1.5GiB)\n", b"Downloading scipy (33.4MiB)\n"):
        layers.announce_download(line)

    assert said == ["fetching torch (1.6 GB)", "fetching scipy (36 MB)"]
