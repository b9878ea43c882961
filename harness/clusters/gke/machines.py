"""Choose the Compute Engine machine for a number of GPUs, and refuse the combinations that do not exist."""

from harness.model.failures import bad_input
from harness.model.objects import Json

_N1 = {1: "n1-standard-4", 2: "n1-standard-8", 4: "n1-standard-16"}
# For each GPU, these are the counts that a node can have, each with a small machine that takes so many.
_MACHINES = {
    "nvidia-tesla-t4": _N1,
    "nvidia-tesla-p4": _N1,
    "nvidia-tesla-p100": _N1,
    "nvidia-tesla-v100": _N1 | {8: "n1-standard-32"},
    "nvidia-l4": {1: "g2-standard-4", 2: "g2-standard-24", 4: "g2-standard-48", 8: "g2-standard-96"},
    "nvidia-rtx-pro-6000": {count: f"g4-standard-{48 * count}" for count in (1, 2, 4, 8)},
    "nvidia-tesla-a100": {count: f"a2-highgpu-{count}g" for count in (1, 2, 4, 8)} | {16: "a2-megagpu-16g"},
    "nvidia-a100-80gb": {count: f"a2-ultragpu-{count}g" for count in (1, 2, 4, 8)},
    "nvidia-h100-80gb": {count: f"a3-highgpu-{count}g" for count in (1, 2, 4, 8)},
    "nvidia-h100-mega-80gb": {8: "a3-megagpu-8g"},
    "nvidia-h200-141gb": {8: "a3-ultragpu-8g"},
    "nvidia-b200": {8: "a4-highgpu-8g"},
}
# Every machine but an N1 comes with its GPUs, so it suits only one type and count.
_BUILT_IN = {
    **{name: (gpu, n) for gpu, sizes in _MACHINES.items() for n, name in sizes.items() if not name.startswith("n1-")},
    **{f"g2-standard-{cpus}": ("nvidia-l4", 1) for cpus in (8, 12, 16, 32)},
}
_NOT_ON_DEMAND = ("a3-highgpu-1g", "a3-highgpu-2g", "a3-highgpu-4g")


def choose_machine(gpu: str, count: int, explicit: str | None) -> str:
    """Return the machine for a node with these GPUs. An explicit one is refused only if it is known not to fit."""
    # A virtual workstation is the same card under another licence.
    model = gpu.removesuffix("-vws")
    if model not in _MACHINES:
        if explicit:
            return explicit
        remedy = f"Set gke.gpu_machine_type, or choose among {', '.join(_MACHINES)}."
        raise bad_input(f"no machine is known for the GPU {gpu}", remedy=remedy)
    if not (usual := _MACHINES[model].get(count)):
        *others, most = map(str, _MACHINES[model])
        counts = " or ".join(filter(None, [", ".join(others), most]))
        remedy = "Change gke.gpus_per_node, and use gke.gpu_nodes for more."
        raise bad_input(f"a node has {counts} of {gpu}, and not {count}", remedy=remedy)
    if not explicit:
        return usual
    if _get_series(explicit) != _get_series(usual) or _BUILT_IN.get(explicit, (model, count)) != (model, count):
        remedy = f"Drop gke.gpu_machine_type to get {usual}, or change gke.gpu or gke.gpus_per_node."
        raise bad_input(f"the machine {explicit} cannot have {count} of {gpu}", remedy=remedy)
    return explicit


def choose_driver(gpu: str) -> str:
    return "LATEST" if gpu.startswith("nvidia-rtx-pro-6000") else "DEFAULT"


def check_provisioning(config: Json) -> None:
    """Refuse a node pool's machine if Google does not offer it on demand."""
    machine = config.get("machine_type")
    if machine in _NOT_ON_DEMAND and not any(map(config.get, ("spot", "flex_start", "reservation_affinity"))):
        remedy = "Set gke.spot, or flexStart for the pool in gke.patch, or take 8 GPUs for each node."
        raise bad_input(f"Google offers {machine} only as a Spot or flex-start machine", remedy=remedy)


def _get_series(machine: str) -> str:
    series = machine.partition("-")[0]
    return "n1" if series == "custom" else series
