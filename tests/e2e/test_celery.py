"""The DAG on real Celery workers, which have only a cluster and a bucket in common."""

import importlib.metadata
import json
import shutil
import time
from pathlib import Path

import pytest

from tests.support import specs
from tests.support.celery_workers import CeleryAirflow
from tests.support.fake_gcs import BUCKET
from tests.support.kept import is_job_running, list_objects
from tests.support.program import eventually, harness
from tests.support.results import Published
from tests.support.service import postgres, redis

pytestmark = pytest.mark.slow
LEASE_SECONDS = 240


@pytest.fixture
def airflow():
    if not list(importlib.metadata.distributions(name="apache-airflow-providers-celery")):
        pytest.skip("it needs Airflow's Celery provider, which `make test-slow` installs")
    with redis() as broker, postgres() as database:
        yield CeleryAirflow(broker, database)


def write_dag_folder(kept):
    # Workers cannot load images into a cluster on another host, so a run from here leaves them on its node.
    assert harness("run", specs.write("job.yaml", specs.job()), *kept.flags, "--operator", "reference").returncode == 0
    images = json.loads(next(Path("results").rglob("images.json")).read_text())["replacements"]
    image = images["builtin:probe"]
    script = "import time; time.sleep(10); print('hello')"
    specs.write("dags/green.yaml", *(specs.job(name, script, image=image) for name in ("first", "second")))
    endless = specs.job("endless", "import time; [time.sleep(1) for _ in range(3600)]", image=image)
    specs.write("dags/killed.yaml", endless, specs.job("spared", image=image))
    shutil.copy(kept.kubeconfig, "dags/kubeconfig")
    Path("dags/harness.toml").write_text(f"""
        specs = "green.yaml"
        cluster = "existing"
        kubeconfig = "kubeconfig"
        operator = "reference"
        operator_image = "{images["builtin:operator"]}"
        results = "gs://{BUCKET}"
        parallel = 2
        airflow.params = ["specs"]
        timeout = 900
        lease_seconds = {LEASE_SECONDS}
    """)


def test_a_run_on_two_workers_is_green_and_one_that_loses_a_worker_is_red_with_nothing_left(airflow, kept, gcs):
    before = list_objects(kept)
    write_dag_folder(kept)

    with airflow.running("worker-a", "worker-b"):
        assert airflow.trigger().returncode == 0

        green = Published.only_in(gcs.download(Path("bucket")) / "logs/tfjob-e2e")
        green.assert_green()
        hosts = [task["hostname"] for task in airflow.list_latest_tasks() if task["task_id"] == "test"]
        assert sorted(hosts) == ["worker-a", "worker-b"]
        for name in ("first", "second"):
            assert "hello" in "".join(path.read_text() for path in green.artifacts.glob(f"tests/{name}/*.log"))
            assert f"PASS test {name}" in (green.folder / "build-log.txt").read_text()
        assert list_objects(kept) == before
        # Each worker wrote to its own state folder, and none to the scheduler's.
        assert len(list(Path("hosts").glob("*/home/.local/state/tfjob-harness/spool"))) == 2
        assert not Path("state/spool").exists()

        with airflow.triggering("--set", "specs=killed.yaml") as trigger:
            eventually(lambda: trigger.poll() is not None or is_job_running(kept, "endless"), 1200)
            (task,) = (
                task for task in airflow.list_latest_tasks() if (task["task_id"], task["map_index"]) == ("test", 0)
            )
            assert list_objects(kept) > before
            victim = airflow.workers.pop(task["hostname"])
            assert victim.list_harness_processes()
            victim.kill()
            assert trigger.wait(1200) == 1

        red = Published.only_in(gcs.download(Path("bucket")) / "logs/tfjob-e2e-manual")
        red.assert_red("endless", "harness-killed")
        assert list(red.causes) == ["endless"]
        assert "its Airflow task ended as 'failed'" in red.failures["endless"].get("message")
        assert list_objects(kept) == before

        # A guardian learns that another worker has closed its build only when the lease runs out.
        (survivor,) = airflow.workers.values()
        eventually(lambda: time.sleep(1) or not survivor.list_harness_processes(), LEASE_SECONDS + 300)
        assert "".join(log.read_text() for log in Path("hosts").rglob("guardian.log")) == ""
        verdicts = green.finished, red.finished
        gcs.download(Path("bucket"))
        assert (green.finished, red.finished) == verdicts
        writers = {name: hosts for name, hosts in gcs.writers.items() if not name.endswith("latest-build.txt")}
        assert set().union(*writers.values()) == {"/worker-a", "/worker-b"}
        # The killed task may have uploaded that it had started, and whoever reports its death replaces that.
        shared = {name.partition("/artifacts/")[2] for name, hosts in writers.items() if len(hosts) > 1}
        assert shared <= {"harness/tests/endless.json"}
