"""Shrink what pods ask for: GPUs, CPUs, memory and /dev/shm."""

import math
import re
from fractions import Fraction

from harness.model import labels, pods
from harness.model.objects import Json, dig, list_mappings
from harness.model.pods import GPU_RESOURCE, parse_quantity
from harness.specs.fitting import commands
from harness.specs.fitting.draft import Draft, list_containers
from harness.specs.fitting.launchers import Size

# On a cluster of ours, a container asks for at most this. A request only reserves, so it can still use more.
_MOST_REQUESTS = {"cpu": "100m", "memory": "256Mi", "ephemeral-storage": "256Mi"}
_MOST_SHARED_MEMORY = "2Gi"
_GPU_MODELS = r"(g?[abhklmptv]\d{2,4}|[alpt][24]\b|rtx|gtx|tesla|titan|quadro|geforce).*"
# NVIDIA's network cards are under nvidia.com too, and some schedulers count a GPU's memory or cores as resources.
_NVIDIA_GPU = re.compile(rf"nvidia\.com/([pv]?gpu(\..*)?|mig-.*|[A-Z].*|{_GPU_MODELS})")
_ANY_GPU = re.compile(rf"{_NVIDIA_GPU.pattern}|.*/gpu")


def _is_gpu(draft: Draft, resource: str) -> bool:
    # A Test may ask for ${{gpu_resource}}.
    return bool(_ANY_GPU.fullmatch(resource)) or resource == draft.target.gpu_resource or "${{" in resource


def count_gpus(draft: Draft, pod: Json) -> int:
    asked = (item for _, amounts in draft.list_amounts(pod) for item in amounts.items())
    return max((math.ceil(parse_quantity(count)) for name, count in asked if _is_gpu(draft, name)), default=0)


def _list_held_gpus(draft: Draft) -> list[int]:
    """Return how many GPUs each pod that has any asks for."""
    counts = draft.kind.get_size(draft.job, draft.runtime)
    by_role: dict[str, int] = {}
    for role, pod in draft.job_pods:
        by_role[role] = max(by_role.get(role, 0), count_gpus(draft, pod))
    of_job = [held for role, held in by_role.items() for _ in range(counts.get(role, 1))]
    return list(filter(None, [*of_job, *(count_gpus(draft, pod) for pod in draft.other_pods)]))


def drop_empty_amounts(draft: Draft) -> None:
    """Drop lines such as `cpu:`, as the API server does."""
    for pod in draft.pods:
        for _, amounts in draft.list_amounts(pod):
            for name in [name for name, amount in amounts.items() if amount is None]:
                del amounts[name]


def shrink(draft: Draft, old: Size, new: Size) -> None:
    written = max((count_gpus(draft, pod) for pod in draft.pods), default=0)
    each = min(written, 2 if "multi-gpu" in draft.spec.declared.requires else new.processes)
    lack = _explain_lack_of_gpus(draft, each) if written else None
    for pod in draft.pods:
        share = Fraction(min(each, held), held) if (held := count_gpus(draft, pod)) else Fraction(1)
        if not held and any(pod is part for _, part in draft.job_pods):
            share = Fraction(new.processes, old.processes)
        for bound, amounts in draft.list_amounts(pod):
            for name in list(amounts):
                if _is_gpu(draft, name):
                    _shrink_gpus(draft, amounts, name, each, lack)
                elif name in _MOST_REQUESTS:
                    _shrink_amount(draft, amounts, name, bound, share)
                elif draft.target.is_ours:
                    del amounts[name]
                    draft.drop(f"the resource {name}", name)
        _shrink_shared_memory(draft, pod, share)
        if held:
            for container in list_containers(pod):
                _choose_devices(draft, container, 0 if lack else each)


def _explain_lack_of_gpus(draft: Draft, each: int) -> str | None:
    target = draft.target
    if target.requires_gpu or {"gpu", "multi-gpu", "any-gpu"} & set(draft.spec.declared.requires):
        return None
    asked = {name for pod in draft.pods for _, amounts in draft.list_amounts(pod) for name in amounts}
    names = {name for name in asked if _is_gpu(draft, name)}
    usable = {name for name in names if _NVIDIA_GPU.fullmatch(name) or name == target.gpu_resource or "${{" in name}
    if target.is_ours and not usable:
        return f"this cluster has no {min(names)}"
    if not target.nodes:
        return None
    if labels.has_fake_gpus(target.nodes):
        return "this cluster's GPUs are fake"
    names = {target.gpu_resource, *(() if target.is_ours else names)}
    offered = [
        sum(int(parse_quantity(dig(node, "status", "allocatable", name, default=0))) for name in names)
        for node in target.nodes
    ]
    if not target.is_ours:
        # Nodes that the job selects, and that are not there, are an autoscaler's to add.
        is_placed = all(any(pods.selects(pod, node) for node in target.nodes) for pod in draft.pods)
        return "this cluster has no GPU" if is_placed and not any(offered) else None
    if not any(offered):
        return "this cluster has no GPU"
    if max(offered) // target.gpu_shares < each:
        return f"its one pod needs {each} GPUs of its own, and no node has them"
    if (wanted := len(_list_held_gpus(draft))) > sum(count // each for count in offered):
        return f"{wanted} pods need a GPU, and this cluster offers {sum(offered)}"
    return None


def _shrink_gpus(draft: Draft, amounts: Json, name: str, each: int, lack: str | None) -> None:
    if not (count := math.ceil(parse_quantity(amounts[name]))):
        return
    if lack:
        del amounts[name]
        draft.note(f"moved it from GPUs to CPUs, because {lack}", "GPUs (it ran on CPUs)")
        return
    if count > each:
        amounts[name] = each
        draft.note(f"shrank {name} from {count} to {each} in each pod", f"{count} GPUs in a pod")
    if draft.target.is_ours and name not in (GPU_RESOURCE, draft.target.gpu_resource) and "${{" not in name:
        amounts[GPU_RESOURCE] = amounts.pop(name)
        draft.note(f"asked for {GPU_RESOURCE} in place of {name}", name, f"the resource {name}")


def _shrink_amount(draft: Draft, amounts: Json, name: str, bound: str, share: Fraction) -> None:
    written = amounts[name]
    amount = parse_quantity(written)
    if not draft.target.is_ours:
        most = amount * share
    elif bound == "requests":
        most = parse_quantity(_MOST_REQUESTS[name])
    else:
        offered = [dig(node, "status", "allocatable", name) for node in draft.target.nodes or ()]
        most = max(map(parse_quantity, filter(None, offered)), default=amount)
    if amount > most:
        amounts[name] = _format_quantity(name, most)
        untested = f"its {name} limit" if bound == "limits" else "its requests"
        draft.note(f"shrank the {name} {bound[:-1]} from {written} to {amounts[name]}", untested)


def add_small_requests(draft: Draft) -> None:
    """Write out the requests that Kubernetes would take from the limits, so that they can be shrunk apart."""
    for pod in draft.pods:
        for holder in (pod, *list_containers(pod)):
            for resources in filter(None, map(holder.get, draft.kind.fit_fields.resources)):
                limits = resources.get("limits") or {}
                large = {
                    name: limits[name]
                    for name, most in _MOST_REQUESTS.items()
                    if parse_quantity(limits.get(name, 0)) > parse_quantity(most)
                }
                if large:
                    resources["requests"] = large | (resources.get("requests") or {})


def _format_quantity(resource: str, amount: Fraction) -> str:
    if resource == "cpu":
        return str(amount) if amount.denominator == 1 else f"{math.ceil(amount * 1000)}m"
    mebibytes = math.ceil(amount / 2**20)
    return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"


def _shrink_shared_memory(draft: Draft, pod: Json, share: Fraction) -> None:
    for volume in list_mappings(pod, "volumes"):
        folder = volume.get("emptyDir") or {}
        if draft.target.is_ours and str(folder.get("medium")).startswith("HugePages"):
            del folder["medium"]
            draft.drop(f"the huge pages of the volume {volume['name']}", "huge pages")
        if folder.get("medium") == "Memory" and (written := folder.get("sizeLimit")):
            most = parse_quantity(_MOST_SHARED_MEMORY)
            if not draft.target.is_ours:
                most = max(most, parse_quantity(written) * share)
            if parse_quantity(written) > most:
                folder["sizeLimit"] = _format_quantity("memory", most)
                draft.note(f"shrank the memory volume {volume['name']} from {written} to {folder['sizeLimit']}")


def _choose_devices(draft: Draft, container: Json, gpus: int) -> None:
    def keep_first(name: str, value: str) -> str:
        if not re.fullmatch(r"\d+(,\d+)+", value) or len(value.split(",")) <= gpus or not gpus:
            return value
        kept = ",".join(map(str, range(gpus)))
        draft.note(f"changed {name} from {value} to {kept}")
        return kept

    def use_gloo(name: str, value: str) -> str:
        if value.lower() != "nccl":
            return value
        draft.note(f"changed {name} from {value} to gloo", "NCCL")
        return "gloo"

    commands.rewrite_variables(container, "CUDA_VISIBLE_DEVICES", keep_first)
    text = commands.rewrite_flags(commands.get_text(container), "--gpus|--devices|--gpu_ids", keep_first)
    commands.set_text(container, text if gpus else commands.rewrite_flags(text, r"--[\w.-]*backend", use_gloo))
    if not gpus:
        commands.rewrite_variables(container, r"\w*BACKEND", use_gloo)
