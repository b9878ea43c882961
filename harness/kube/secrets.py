"""Learning the Secrets that pods use, in order to keep their values out of those pods' logs."""

import contextlib
from collections.abc import Iterable

from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model import redaction
from harness.model.objects import Json, dig, walk


def protect_secrets_of(kube: Kube, pods: Iterable[Json]) -> None:
    used = set()
    for pod in pods:
        redaction.protect_secrets_in(pod)
        for node in walk(pod.get("spec")):
            names = [dig(node, key, "name") for key in ("secretKeyRef", "secretRef", "secret")]
            for name in filter(None, [*names, node.get("secretName")]):
                used.add(paths.core("secrets", pod["metadata"]["namespace"], name))
    for path in used:
        # One that we may not read can still be recognised by its shape, and no better.
        with contextlib.suppress(ApiError):
            redaction.protect_secrets_in(kube.request("GET", path))
