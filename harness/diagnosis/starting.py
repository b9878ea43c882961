"""Pods that have a node, and whose containers do not start."""

import re
from collections.abc import Iterator

from harness.diagnosis import waits
from harness.diagnosis.history import events_about, line_of
from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import recognise
from harness.diagnosis.waits import Obstacle
from harness.model.failures import Failure
from harness.model.objects import Json, container_statuses, dig, name_of
from harness.model.record import Record

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError")
_CAUSES = {"CreateContainerConfigError": "invalid-job-spec", "CreateContainerError": "container-cannot-start"}
# What a slow registry or a busy node says before it succeeds.
_PASSING = re.compile(
    r"timeout|timed out|deadline exceeded|context canceled|QPS exceeded|too ?many ?requests|unexpected EOF"
    r"|connection reset|\b50[0234] [A-Z]|is reserved for|already in use",
    re.IGNORECASE,
)
_NO_SUCH_OBJECT = re.compile(
    r'(secret|configmap) "(?!kube-root-ca)[^"]+" not found|non-existent \w+ key|type check failed'
)


def not_starting(record: Record, pod: Json) -> Iterator[Obstacle]:
    statuses = container_statuses(pod)
    for status in statuses:
        waiting = dig(status, "state", "waiting", default={})
        said = [line_of(waiting)]
        if waiting.get("reason") in _PULL_FAILURES:
            # While the kubelet backs off, only an event still has the registry's answer.
            answers = [line_of(e) for e in events_about(record, pod, "Failed") if status["image"] in e["message"]]
            said += answers[-1:]
            failure = Failure.of("image-pull-failed", f"{name_of(pod)} cannot get the image {status['image']}", said)
        elif cause := _CAUSES.get(waiting.get("reason", "")):
            finding = recognise(said[0], Source.STATUS)
            summary = f"{name_of(pod)} cannot start: {waiting.get('message')}"
            failure = Failure.of(finding.rule.cause if finding else cause, summary, said)
        else:
            continue
        yield Obstacle(failure, waits.LONG if _PASSING.search(re.sub('"[^"]*"', "", said[-1])) else waits.BRIEFLY)

    is_preparing = all(
        dig(s, "state", "waiting", "reason") in ("ContainerCreating", "PodInitializing") for s in statuses
    )
    # Images are pulled once the volumes and the network are there.
    if is_preparing and not events_about(record, pod, "Pulling", "Pulled"):
        for event in events_about(record, pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"):
            if finding := recognise(line := line_of(event), Source.STATUS):
                failure = finding.failure(f"{name_of(pod)} cannot start: {event['message']}")
                yield Obstacle(failure, waits.BRIEFLY if _NO_SUCH_OBJECT.search(line) else waits.LONG)
