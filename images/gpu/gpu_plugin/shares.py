"""The kubelet gives each device to one container, so a GPU that is shared is offered under several ids."""

from collections import Counter
from collections.abc import Iterable, Sequence


def list_ids(gpus: Iterable[str], shares: int) -> list[str]:
    return [f"{gpu}#{number}" for gpu in gpus for number in range(shares)]


def get_gpu(device_id: str) -> str:
    return device_id.partition("#")[0]


def choose(available: Sequence[str], required: Sequence[str], count: int, gpus: Sequence[str]) -> list[str]:
    """Give a container different GPUs while there are some, and the least busy first. `gpus` orders the equals."""
    chosen = list(required)
    free = [each for each in available if each not in chosen]
    while len(chosen) < count:
        has, left = Counter(map(get_gpu, chosen)), Counter(map(get_gpu, free))
        gpu = min((gpu for gpu in gpus if left[gpu]), key=lambda gpu: (has[gpu], -left[gpu]))
        chosen.append(next(each for each in free if get_gpu(each) == gpu))
        free.remove(chosen[-1])
    return chosen
