"""A Dockerfile is built by the real engine that this host has, on a base that needs no registry."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from harness.containers import layers, oci
from harness.host.deadline import Deadline
from tests.e2e.test_own_job import read_log
from tests.integration.containers.test_dockerfiles import build, explain
from tests.support import specs
from tests.support.program import harness

pytestmark = pytest.mark.kind
DOCKERFILE = """
FROM scratch AS base
ADD layer.tar /
ENV PATH=/usr/local/bin
FROM base AS chosen
ARG WORD
COPY app /app
RUN echo "$WORD" $(ls -A /app) > /said
FROM base
RUN exit 3
"""
TABLE = 'dockerfile = "Dockerfile"\ntarget = "chosen"\nargs = {WORD = "hello"}'


@pytest.fixture(autouse=True)
def _project():
    shutil.copy(layers.PythonLayer().build(Deadline(600)) / oci.LAYER_FILE, ".")
    Path("Dockerfile").write_text(DOCKERFILE)
    Path("app").mkdir()
    Path("app/train.py").touch()
    Path("app/.env").write_text("TOKEN=private")


def test_the_image_keeps_its_name_until_a_file_changes():
    image = build(TABLE)
    with Path("../image.tar").open("wb") as file:
        image.prepare(Deadline(300))(file)

    with tarfile.open(file.name) as archive:
        assert json.load(archive.extractfile("manifest.json"))[0]["RepoTags"] == [image.reference]
    assert build(TABLE).reference == image.reference
    Path("app/train.py").write_text("edited")
    assert build(TABLE).reference != image.reference


def test_a_failed_instruction_and_a_missing_base_are_told_apart():
    said = explain()
    assert said.startswith("image-build-failed")
    assert "exit 3" in said

    Path("Dockerfile").write_text("FROM localhost:1/absent:1")
    assert explain().startswith("image-pull-failed")


def test_a_job_runs_the_image():
    Path("harness.toml").write_text(f"offline = true\n[build.t]\n{TABLE}")
    job = specs.write("job.yaml", specs.job(image="build:t", script="print(open('/said').read())"))

    assert harness("run", job).returncode == 0
    assert read_log("results") == "hello train.py"
