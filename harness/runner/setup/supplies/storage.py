"""Stand in for the storage that only the job's real site has."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from harness.clusters.embedded.inside.init import FIRST_NODE
from harness.model.changes import JobChange
from harness.model.labels import STAND_IN_ANNOTATION, STAND_IN_LABEL
from harness.model.objects import Json, add_metadata, dig, get_name, list_mappings, walk
from harness.runner.setup.supplies import volumes
from harness.runner.setup.supplies.inventory import Inventory
from harness.runner.setup.supplies.wanted import Supplies

CLAIM = "PersistentVolumeClaim"
_ON_ANY_CLUSTER = ("emptyDir", "secret", "configMap", "projected", "downwardAPI", "image")
# An empty folder in place of one of these would hide the image's own files, or be mistaken for a driver.
_SYSTEM_PATH = re.compile(r"/(dev|sys|proc|run|var/run|etc|usr|lib|lib64|bin|sbin|home/kubernetes)(/|$)")
# These provisioners make volumes that several nodes can mount at once.
_SHARING = re.compile(r"host-path|nfs|efs|filestore|file\.csi|azure-file|cephfs|lustre|juicefs")
_GROUP = 65532


class StorageStandIns:
    def __init__(
        self, companions: list[Json], inventory: Inventory, supplies: Supplies, owner: str, *, may_write: bool
    ) -> None:
        self._companions = companions
        self._inventory = inventory
        self._node_paths = supplies.node_paths
        self._scratch = supplies.scratch
        # Without this, the site's own storage is mounted read-only.
        self._may_write = may_write
        self._owner = owner
        self._made: dict[str, Json] = {}
        self._kept: list[Json] = []

    def supply(self, job: Json) -> Iterator[JobChange]:
        """Change the job and the list of its companions in place."""
        yield from self._supply_volumes(job)
        for obj in [obj for obj in self._companions if obj["kind"] in (CLAIM, "PersistentVolume", "StorageClass")]:
            if obj not in self._kept:
                self._companions.remove(obj)
                title = f"the {obj['kind']} {get_name(obj)}"
                yield JobChange(f"left out {title} of its files", "" if obj["kind"] == CLAIM else title)
        self._companions[:0] = self._made.values()

    def _supply_volumes(self, job: Json) -> Iterator[JobChange]:
        for template in list(walk([job, self._companions])):
            for volume in list_mappings(template, "spec", "volumes"):
                yield from self._supply_volume(template, template["spec"], volume)
            self._let_any_user_write(template)

    def _let_any_user_write(self, template: Json) -> None:
        made = set(map(get_name, self._made.values()))
        mounted = list_mappings(template, "spec", "volumes")
        others = [each for each in mounted if volumes.get_claim_name(each) not in made]
        # The kubelet gives this group every file of a writable claim, which must never be a real one.
        is_safe = all(
            volumes.get_type(each) in (*_ON_ANY_CLUSTER, "hostPath") or volumes.is_read_only(each) for each in others
        )
        if others != mounted and is_safe and not self._inventory.is_embedded:
            pod = template["spec"]
            pod["securityContext"] = {"fsGroup": _GROUP} | dig(pod, "securityContext", default={})

    def _supply_volume(self, template: Json, pod: Json, volume: Json) -> Iterator[JobChange]:
        kind, name = volumes.get_type(volume), volumes.get_claim_name(volume)
        source, inventory = volume.get(kind), self._inventory
        if kind in _ON_ANY_CLUSTER:
            return
        if name in self._scratch:
            yield self._share(template, pod, volume, name)
        elif kind == "persistentVolumeClaim":
            if inventory.has(CLAIM, name):
                yield self._keep_real(pod, volume, f"the namespace's own claim {name}")
            elif not self._keep_if_on_host(name):
                yield self._share(template, pod, volume, f"the claim {name}")
        elif kind == "ephemeral":
            if not inventory.has_class(dig(source, "volumeClaimTemplate", "spec", "storageClassName")):
                volumes.replace_source(pod, volume, {"emptyDir": {}})
                yield JobChange(f"made the ephemeral volume {name} an emptyDir", f"the class and size of {name}")
        elif kind == "csi":
            if not inventory.has_driver(dig(source, "driver")):
                yield self._share(template, pod, volume, f"the volume {name} of {dig(source, 'driver')}")
            else:
                yield self._keep_real(pod, volume, f"the volume {name}")
        elif inventory.is_real_site:
            if not _SYSTEM_PATH.match(str(dig(volume, "hostPath", "path"))):
                yield self._keep_real(pod, volume, f"the {kind} volume {name}")
        elif kind != "hostPath":
            yield self._share(template, pod, volume, f"the {kind} volume {name}")
        elif not self._is_on_host(path := str(dig(source, "path"))):
            yield self._replace_host_path(template, pod, volume, path)

    def _keep_real(self, pod: Json, volume: Json, title: str) -> JobChange:
        """Keep a trial from overwriting what the real job has saved."""
        if self._may_write:
            return JobChange(f"kept {title}")
        name, mounts = volumes.get_claim_name(volume), volumes.list_mounts(pod, volume)
        is_only_read = volumes.is_read_only(volume) or (mounts and all(each.get("readOnly") for each in mounts))
        volumes.make_read_only(pod, volume)
        if is_only_read:
            return JobChange(f"kept {title}")
        return JobChange(
            f"kept {title}, read-only; to write to an empty one, give --scratch {name}", f"writing to {name}"
        )

    def _replace_host_path(self, template: Json, pod: Json, volume: Json, path: str) -> JobChange:
        title = f"the host's {path}"
        if PurePosixPath(path).is_relative_to("/dev/shm"):
            volumes.replace_source(pod, volume, {"emptyDir": {"medium": "Memory"}})
            return JobChange(f"put an emptyDir in memory for {title}", title)
        if _SYSTEM_PATH.match(path) or not str(dig(volume, "hostPath", "type") or "Directory").startswith("Directory"):
            volumes.remove(pod, volume)
            return JobChange(f"left out {title}", title)
        return self._share(template, pod, volume, title)

    def _share(self, template: Json, pod: Json, volume: Json, title: str) -> JobChange:
        """Put an empty claim in the volume's place, which all of the job's pods can write."""
        name, provisioner = volumes.get_claim_name(volume), self._inventory.provisioner
        if provisioner is None:
            volumes.replace_source(pod, volume, {"emptyDir": {}})
            why = "as the cluster has no default StorageClass"
            return JobChange(f"put an emptyDir in each pod for {title}, {why}", f"sharing {name} between pods")
        is_shared = bool(_SHARING.search(provisioner))
        # Two roles may give one folder different names, and two folders one name.
        source = name if volume.get("persistentVolumeClaim") else _identify(volume[volumes.get_type(volume)])
        if source not in self._made:
            self._made[source] = self._make_claim(name, is_new=source != name, is_shared=is_shared)
        volumes.replace_source(pod, volume, {"persistentVolumeClaim": {"claimName": get_name(self._made[source])}})
        if is_shared:
            return JobChange(f"made an empty, shared folder for {title}", f"the real {name}")
        self._keep_together(template, pod)
        text = f"made an empty disk for {title}, and kept its pods on one node to share it"
        return JobChange(text, f"the real {name}, and traffic between nodes")

    def _make_claim(self, name: str, *, is_new: bool, is_shared: bool) -> Json:
        # The embedded cluster sets no space aside, and would evict a pod that passed the size.
        size = "1Ti" if self._inventory.is_embedded else "10Gi"
        spec = {
            "accessModes": ["ReadWriteMany" if is_shared else "ReadWriteOnce"],
            "resources": {"requests": {"storage": size}},
        }
        own_name = f"{name}-stand-in-{len(self._made) + 1}" if is_new else name
        annotations = {STAND_IN_ANNOTATION: name}
        if self._inventory.is_embedded:
            # Its folder is then made at once, which saves the scheduler's wait of a second. Every node has it.
            annotations["volume.kubernetes.io/selected-node"] = FIRST_NODE
        metadata = {"name": own_name, "annotations": annotations}
        return {"apiVersion": "v1", "kind": CLAIM, "metadata": metadata, "spec": spec}

    def _keep_together(self, template: Json, pod: Json) -> None:
        label = {STAND_IN_LABEL: self._owner}
        template.update(add_metadata(template, "labels", label))
        term = {"labelSelector": {"matchLabels": label}, "topologyKey": "kubernetes.io/hostname"}
        together = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        pod["affinity"] = dig(pod, "affinity", default={}) | together

    def _keep_if_on_host(self, name: str) -> bool:
        """Keep a claim that the files bring together with a volume in a folder of --mount."""
        claim = next((obj for obj in self._companions if (obj["kind"], get_name(obj)) == (CLAIM, name)), None)
        if not claim:
            return False
        for obj in self._companions:
            if obj["kind"] == "PersistentVolume" and self._is_on_host(str(dig(obj, "spec", "hostPath", "path"))):
                wanted = dig(claim, "spec", "volumeName")
                has_class = dig(claim, "spec", "storageClassName") == dig(obj, "spec", "storageClassName", default="")
                if wanted == get_name(obj) or (has_class and not wanted):
                    self._kept += [claim, obj]
                    return True
        return False

    def _is_on_host(self, path: str) -> bool:
        return any(map(PurePosixPath(path).is_relative_to, self._node_paths))


def _identify(source: object) -> str:
    fields = source.items() if isinstance(source, dict) else ()
    return json.dumps({key: value for key, value in fields if key not in ("readOnly", "type")}, sort_keys=True)
