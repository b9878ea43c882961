"""Time a job that saves often while its saves are watched, against the same job unwatched."""

import json
import re
import statistics
from pathlib import Path

from benchmarks.measuring import harness, judge, latest_build

# Both sides take turns in one pod, so they meet the same load. An open with O_NOFOLLOW is never held.
PROGRAM = """
import os, statistics, time
os.chdir("/out")
data = os.urandom(1 << 20)
def save(name, flags):
    with open(name, "wb", opener=lambda path, given: os.open(path, given | flags)) as file:
        file.write(data)
def train():
    began = time.perf_counter()
    sum(number * number for number in range(1_000_000))
    return time.perf_counter() - began
for round in range(100):
    for side, flags in [("watched", 0), ("unwatched", os.O_NOFOLLOW)][:: 1 if round % 2 else -1]:
        trained = train()
        began = time.perf_counter()
        save(f"{side}-{round}.pt", flags)
        print(side, trained, time.perf_counter() - began)
"""


def write_job() -> None:
    container = {"name": "tensorflow", "image": "builtin:probe", "command": ["python", "-c", PROGRAM]}
    pod = {
        "containers": [container | {"volumeMounts": [{"name": "out", "mountPath": "/out"}]}],
        "volumes": [{"name": "out", "emptyDir": {}}],
    }
    spec = {"tfReplicaSpecs": {"Worker": {"template": {"spec": pod}}}}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": "saver"}, "spec": spec}
    Path("job.json").write_text(json.dumps(job))


def main() -> None:
    write_job()
    harness("run", "job.json")
    (folder,) = latest_build().artifacts.glob("tests/*")
    assert len(json.loads((folder / "record.json").read_bytes())["file_writes"]) == 100
    rows = re.findall(r"^(\w+) (\S+) (\S+)$", next(folder.glob("*.log")).read_text(), re.MULTILINE)
    between = statistics.median(float(row[1]) for row in rows)
    saves = {
        side: statistics.median(float(row[2]) for row in rows if row[0] == side) for side in ("unwatched", "watched")
    }
    for side, seconds in saves.items():
        print(f"  a save of 1 MiB, {side}: {1000 * seconds:.2f} ms, after {1000 * between:.0f} ms of training")
    judge("slower", 100 * (saves["watched"] - saves["unwatched"]) / (between + saves["unwatched"]), 3, "%")
