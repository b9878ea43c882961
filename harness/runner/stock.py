"""Making a stock image stand in for a built-in one: the same programs, mounted, and the same user."""

import copy
from collections.abc import Sequence

from harness.host.images import builtin
from harness.host.images.layers import ProgramsLayer
from harness.host.images.mapping import ImageMap
from harness.model.objects import Json, containers, dig, walk


def equip(objects: Sequence[Json], images: ImageMap) -> tuple[list[Json], list[Json]]:
    """The objects, and the ConfigMaps that they now need."""
    equipped = copy.deepcopy(list(objects))
    needed: dict[str, ProgramsLayer] = {}
    for pod in [node for node in walk(equipped) if isinstance(node.get("containers"), list)]:
        mounted: dict[str, ProgramsLayer] = {}
        for container in (c for c in containers(pod) if c.get("image") in images.stock):
            _act_as_builtin(container, pod, images.stock_user)
            layers = {_name(layer): layer for layer in builtin.IMAGES[container["image"]].programs}
            mounts = [{"name": name, "mountPath": f"/{layers[name].target}", "readOnly": True} for name in layers]
            container["volumeMounts"] = [*(container.get("volumeMounts") or []), *mounts]
            mounted |= layers
        if mounted:
            pod["volumes"] = [*(pod.get("volumes") or []), *({"name": n, "configMap": {"name": n}} for n in mounted)]
        needed |= mounted
    return equipped, [_config_map(layer) for layer in needed.values()]


def _name(layer: ProgramsLayer) -> str:
    return f"tfjob-harness-{layer.target.rpartition('/')[2]}"


def _config_map(layer: ProgramsLayer) -> Json:
    files = {path.name: path.read_text() for path in layer.files().values()}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _name(layer)}, "data": files}


def _act_as_builtin(container: Json, pod: Json, user: int | None) -> None:
    own = container.get("env") or []
    defaults = {name: value for name, value in builtin.VARIABLES.items() if all(v.get("name") != name for v in own)}
    container["env"] = [*({"name": name, "value": value} for name, value in defaults.items()), *own]
    container.setdefault("workingDir", builtin.CONFIG["WorkingDir"])
    # Stock images run as root, which the `restricted` level refuses.
    if user and dig(pod, "securityContext", "runAsUser") is None:
        container["securityContext"] = {"runAsUser": user} | (container.get("securityContext") or {})
