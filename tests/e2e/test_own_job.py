"""Users' own images on a cluster, and the guide to them, followed as a reader would."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.clusters import registry
from harness.config import settings
from harness.containers import layers, oci
from harness.host.deadline import Deadline
from harness.pipeline.steps.images import choose_recipe, select_custom
from tests.e2e.test_tutorial import ROOT, find_differences, read_commands, run_in_one_shell
from tests.support import packaging, specs, wheels
from tests.support.program import harness
from tests.support.results import Published

TABLE = """
[build.mine]
from = "builtin:probe"
copy = {src = "/app"}
pip = "requirements.txt"
entrypoint = ["python", "main.py"]
env = {GREETING = 'a "$b"'}
"""
MAIN = """
import os, subprocess, sys, probe, tool
open("output", "w"), open("/tmp/output", "w")
print(sys.argv[1], os.environ["GREETING"], os.getuid(), subprocess.check_output(["tool"], text=True))
"""
SAID = 'hello a "$b" 65532 tool 1.0'


def write_project(top=""):
    Path("harness.toml").write_text(top + TABLE)
    Path("src").mkdir()
    Path("src/main.py").write_text(MAIN)
    wheels.write("tool", "1.0")
    Path("requirements.txt").write_text(f"{wheels.LOCAL_INDEX}tool")
    job = specs.job(image="build:mine", args=["hello"], env=[{"name": "PYTHONPATH", "value": "/opt"}])
    del job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["command"]
    return specs.write("job.yaml", job)


def read_log(results):
    return next(Published.only_in(results).artifacts.glob("tests/job/*.log")).read_text().strip()


@pytest.mark.extended
@pytest.mark.usefixtures("_clusters_go_down")
def test_the_guide_leads_to_a_green_build_and_then_a_worse_model_to_a_red_one(tmp_path):
    page = ROOT / "docs/own-job.md"
    (table,) = re.findall(r"```toml\n# harness.toml\n(.*?)```", page.read_text(), re.DOTALL)
    assert len(table.splitlines()) <= 6
    commands = read_commands(page)

    results = run_in_one_shell(
        [commands[0]._replace(text=". .venv/bin/activate; rm images"), *commands], tmp_path / "home"
    )

    found = [find_differences(command, *result) for command, result in zip(commands, results[1:], strict=True)]
    assert [difference for differences in found for difference in differences] == []
    *_, last = sorted(tmp_path.glob("home/*/results/logs/*/*/artifacts/build.html"))
    assert re.search(r"loss</span><br><b class=\"failed\">[\d.]+</b> \d+% above", last.read_text())


@pytest.mark.slow
@pytest.mark.usefixtures("_clusters_go_down")
def test_an_image_runs_as_its_table_says_and_follows_edits_on_a_kept_cluster():
    job = write_project()
    harness("run", job, "--reuse", "--results", "first")
    assert read_log("first") == SAID

    Path("src/main.py").write_text("print('edited')")
    done = harness("run", job, "--reuse", "--results", "edited", "--verbose")
    assert read_log("edited") == "edited"
    assert "installing" not in done.stderr
    assert "importing all of" not in done.stderr

    Path("requirements.txt").write_text(f"{wheels.LOCAL_INDEX}tool==9")
    harness("run", job, "--reuse", "--results", "unresolved")
    Published.only_in("unresolved").assert_red("load-images", "image-build-failed")
    assert "tool==9" in Published.only_in("unresolved").failures["load-images"].text


@pytest.mark.slow
def test_a_cluster_that_cannot_load_an_image_pulls_the_one_that_was_pushed(kept, tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    with (
        packaging.loopback_registry(folder) as address,
        packaging.loopback_registry(folder, address, inside=registry.find(kept.name).init.pid),
    ):
        job = write_project(f'image_loading = false\nimage_registry = "{address}/ours"')
        pushed, _ = harness("images", "push", "--image", "build:mine", "--image", "operator").stdout.split()
        harness("run", job, *kept.flags, "--operator", "reference")

    assert read_log("results") == SAID
    assert pushed in (Published.only_in().artifacts / "tests/job/job.yaml").read_text()


@pytest.mark.kind
def test_docker_makes_the_same_image():
    base, deadline = "localhost/python-base:1", Deadline(600)
    layer = layers.PythonLayer().build(deadline) / oci.LAYER_FILE
    subprocess.run(["docker", "import", "--change", "ENV PATH=/usr/local/bin", layer, base], check=True)
    write_project(f'image_builder = "docker"\ndocker_base_image = "{base}"')
    chosen = settings.load({})
    image = choose_recipe(select_custom(["build:mine"], chosen, Path.cwd(), deadline)["build:mine"], chosen)

    image.prepare(deadline)

    assert subprocess.check_output(["docker", "run", "--rm", image.reference, "hello"], text=True).strip() == SAID


@pytest.mark.slow
def test_packages_can_be_imported_beside_the_pytorch_of_the_base():
    job = write_project()
    Path("harness.toml").write_text(TABLE.replace("builtin:probe", "builtin:pytorch"))
    wheels.write("tool", "1.0", "torch>=2.4", code="import torch\nassert torch.__file__.startswith('/opt/conda/')")

    assert harness("run", job).returncode == 0
    assert read_log("results") == SAID


@pytest.mark.slow
def test_torchvision_accelerate_and_lightning_work_beside_the_pytorch_of_the_base():
    job = write_project()
    Path("harness.toml").write_text(TABLE.replace("builtin:probe", "builtin:pytorch"))
    Path("requirements.txt").write_text("torchvision\naccelerate\nlightning")
    kept = "torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5).tolist()"
    Path("src/main.py").write_text(
        f"import accelerate, lightning, torch, torchvision\nprint({kept}, torch.version.cuda)"
    )

    assert harness("run", job).returncode == 0
    assert read_log("results").endswith("[0] None")


@pytest.mark.extended
def test_a_large_layer_is_unpacked_by_tar_and_outlives_its_cluster():
    job = write_project()
    weights = os.urandom(60 * 10**6)
    Path("src/weights.bin").write_bytes(weights)
    Path("src/main.py").write_text(
        "import hashlib, os\n"
        "print(hashlib.sha256(open('weights.bin', 'rb').read()).hexdigest(), os.stat('weights.bin').st_uid)"
    )

    runs = [harness("run", job, "--results", results, "--verbose") for results in ("first", "second")]

    assert [read_log("first"), read_log("second")] == [f"{hashlib.sha256(weights).hexdigest()} 65532"] * 2
    assert "snapshots label" in runs[0].stderr
    assert "importing all of" not in runs[0].stderr
