"""Each test's own namespace."""

import hashlib
import re

from harness.kube.client import Kube
from harness.model import tfjob
from harness.model.objects import name_of

_PATH = "/api/v1/namespaces"


def create(kube: Kube, owner: str, test: str) -> str:
    """`owner` goes into a label, by which the namespace can be found after a crash."""
    readable = re.sub(r"[^a-z0-9]+", "-", test.lower())[:30].strip("-")
    name = f"tfjob-{readable}-{hashlib.sha256(f'{owner}/{test}'.encode()).hexdigest()[:6]}"
    labels = {tfjob.BUILD_LABEL: owner, tfjob.TEST_LABEL: readable}
    kube.create(_PATH, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    return name


def path_of(name: str) -> str:
    return f"{_PATH}/{name}"


def owned_by(kube: Kube, owner: str) -> list[str]:
    return [name_of(found) for found in kube.items(_PATH, f"{tfjob.BUILD_LABEL}={owner},{tfjob.TEST_LABEL}")]
