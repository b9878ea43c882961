"""The record of a job in which one replica crashes, and exits only after the peers that lost it."""

import time

from harness.runner.recording import artifacts
from tests.support.records import exited, job, pod, record

LOST = (
    'Traceback (most recent call last):\n  File "/app/train.py", line 40, in <module>\n    step()\n'
    "ConnectionResetError: [Errno 104] Connection reset by peer\n"
)
RAISED = (
    'Traceback (most recent call last):\n  File "/app/train.py", line 31, in <module>\n    load(shard)\n'
    "ValueError: bad shard\n"
)
PROGRESS = "".join(f"step {number}: loss 0.5\n" for number in range(3000))


def crash_of(culprit="worker-9", replicas=14, log=PROGRESS + RAISED, code=1):
    peers = [name for name in (f"worker-{index}" for index in range(replicas)) if name != culprit]
    return record(
        *map(pod, [*peers, culprit]),
        job("Running"),
        *(pod(name, exited(1, second=5)) for name in peers),
        pod(culprit, exited(code, second=7)),
        job("Failed"),
        logs=dict.fromkeys(peers, PROGRESS + LOST) | {culprit: log},
    )


def save(build, folder, crash):
    """Save the record as if it had just been made."""
    shift = time.time() - crash.changes[-1].at
    changes = tuple(change.model_copy(update={"at": change.at + shift}) for change in crash.changes)
    for name, text in artifacts.render_files(crash.model_copy(update={"changes": changes})):
        build.folder.save_artifact(f"tests/{folder}/{name}", text)
