"""A rehearsal finds a checkpoint that is written in place, and nothing else, and its spec replays that."""

import pytest

from tests.support import specs
from tests.support.program import harness
from tests.support.results import Published

PROGRAM = """
import os, pickle, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
done, loss = pickle.load(open("/out/last.ckpt", "rb")) if os.path.exists("/out/last.ckpt") else (0, 9.0)
for step in range(done + 1, 61):
    loss *= 0.97
    print(f"step {step} loss {loss:.6f}")
    if step % 10 == 0:
        path = "/out/last.ckpt" if os.environ.get("IN_PLACE") else "/out/last.ckpt.tmp"
        with open(path, "wb") as file:
            pickle.dump((step, loss), file)
        if path.endswith(".tmp"):
            os.replace(path, "/out/last.ckpt")
    time.sleep(0.01)
"""


@pytest.mark.extended
def test_a_rehearsal_names_a_checkpoint_that_is_written_in_place():
    mounts = [{"name": "out", "mountPath": "/out"}]
    job = specs.job("toy", command=["python", "-c", PROGRAM], volumeMounts=mounts)
    worker = job["spec"]["tfReplicaSpecs"]["Worker"]
    worker["restartPolicy"] = "OnFailure"
    worker["template"]["spec"]["volumes"] = [{"name": "out", "persistentVolumeClaim": {"claimName": "out"}}]

    said = harness("rehearse", specs.write("job.yaml", job), "--offline", "--env", "IN_PLACE=1").stderr
    published = Published.only_in()
    assert published.causes == {"toy-killed-while-saving": "checkpoint-unreadable"}
    assert "resumed from step 20, which cost " in said
    assert "it was submitted again" in said

    replay = published.artifacts / "tests/toy-killed-while-saving/replay.yaml"
    harness(
        "run", replay, "--offline", "--fit", "--env", "IN_PLACE=1", "--env", "PYTHONUNBUFFERED=1", "--results", "again"
    )
    assert Published.only_in("again").causes == published.causes
