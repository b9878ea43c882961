"""Find and rewrite the volumes of pods, in manifests that no API server has checked yet."""

from harness.model.objects import Json, dig, list_containers, list_mappings, walk


def list_pods(objects: list[Json]) -> list[Json]:
    """Return the pod specs at any depth. A patch of one may have no containers."""
    keys = ("containers", "volumes", "imagePullSecrets")
    return [node for node in walk(objects) if any(isinstance(node.get(key), list) for key in keys)]


def get_claim_name(volume: Json) -> str:
    """Return the name by which --claim knows a volume."""
    return str(dig(volume, "persistentVolumeClaim", "claimName") or volume.get("name"))


def get_type(volume: Json) -> str:
    return next((key for key in volume if key != "name" and volume[key] is not None), "emptyDir")


def list_mounts(pod: Json, volume: Json) -> list[Json]:
    mounts = (mount for container in list_containers(pod) for mount in list_mappings(container, "volumeMounts"))
    return [mount for mount in mounts if mount.get("name") == volume.get("name")]


def is_read_only(volume: Json) -> bool:
    return bool(dig(volume, get_type(volume), "readOnly"))


def make_read_only(pod: Json, volume: Json) -> None:
    for mount in list_mounts(pod, volume):
        mount["readOnly"] = True
    if (kind := get_type(volume)) != "hostPath" and isinstance(volume[kind], dict):
        volume[kind]["readOnly"] = True


def replace_source(pod: Json, volume: Json, source: Json) -> None:
    if is_read_only(volume):
        for mount in list_mounts(pod, volume):
            mount["readOnly"] = True
    name = volume.get("name")
    volume.clear()
    volume.update({"name": name, **source})


def remove(pod: Json, volume: Json) -> None:
    pod["volumes"] = [each for each in pod["volumes"] if each is not volume]
    gone = list_mounts(pod, volume)
    for container in list_containers(pod):
        if mounts := list_mappings(container, "volumeMounts"):
            container["volumeMounts"] = [mount for mount in mounts if mount not in gone]
