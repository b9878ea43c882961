"""Making a stock image stand in for a built-in one: the same programs, mounted, and the same user."""

import copy

from harness.host.images import builtin
from harness.host.images.mapping import ImageMap
from harness.model import tfjob
from harness.model.objects import Json, containers, dig

_NAME = "tfjob-harness-programs"


def equip(job: Json, images: ImageMap) -> tuple[Json, list[Json]]:
    """The job, and the ConfigMap that it now needs, if any."""
    job = copy.deepcopy(job)
    files: dict[str, str] = {}
    for template in tfjob.templates(job):
        pod, mounts_any = template["spec"], False
        for container in (c for c in containers(template) if c.get("image") in images.stock):
            _act_as_builtin(container, pod, images.stock_user)
            for layer in builtin.IMAGES[container["image"]].programs:
                files |= {path.name: path.read_text() for path in layer.files().values()}
                mount = {"name": _NAME, "mountPath": f"/{layer.target}", "readOnly": True}
                container["volumeMounts"] = [*(container.get("volumeMounts") or []), mount]
                mounts_any = True
        if mounts_any:
            pod["volumes"] = [*(pod.get("volumes") or []), {"name": _NAME, "configMap": {"name": _NAME}}]
    programs = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _NAME}, "data": files}
    return job, [programs] if files else []


def _act_as_builtin(container: Json, pod: Json, user: int | None) -> None:
    own = container.get("env") or []
    defaults = {name: value for name, value in builtin.VARIABLES.items() if all(v.get("name") != name for v in own)}
    container["env"] = [*({"name": name, "value": value} for name, value in defaults.items()), *own]
    container.setdefault("workingDir", builtin.CONFIG["WorkingDir"])
    # Stock images run as root, which the `restricted` level refuses.
    if user and dig(pod, "securityContext", "runAsUser") is None:
        container["securityContext"] = {"runAsUser": user} | (container.get("securityContext") or {})
