"""Tell checkpoints from a job's other files, and one save from the next, by their paths.

The embedded cluster's nodes run this too, so it uses the standard library alone.
"""

import fnmatch
import re
from collections.abc import Hashable

# Files that are further apart than this belong to different saves.
SAVE_GAP_SECONDS = 2

_TEMPORARY = re.compile(r"([._-](tmp|temp|part|partial|new)([._-]?[0-9a-f-]*)|~)$")
_LOCK = re.compile(r"\.(lock|lck|pid)$|(^|/)\.?locks?(/|$)")
_CACHE = re.compile(
    r"(^|/)(\.?cache[^/]*|[^/]*[_-]cache|__pycache__|site-packages|(models|datasets)--[^/]*|\.?downloads?|raw|hub"
    r"|\.?triton|torch_extensions|torchinductor[^/]*|\.nv|\.git|\.keras|\.config|\.local)/"
    r"|\.(incomplete|arrow|pyc|so|o|whl)$|(^|/)cached?[_-][^/]*$"
)
_EVENTS = re.compile(r"tfevents|\.trace\.json|\.xplane\.pb$|(^|/)(wandb|mlruns|\.aim|\.neptune|dvclive)/")
_LOG = re.compile(r"\.(log|out|err|csv|tsv|jsonl)(\.\d+)?$|(^|/)(logs?|std(out|err))([._-][^/]*)?$")
_WEIGHTS = re.compile(
    r"\.(pt|pth|pth\.tar|ckpt|safetensors|distcp|keras|h5|hdf5|msgpack|pdparams|pdopt|nemo|data-\d+-of-\d+)$"
    r"|(^|/)(pytorch_model|adapter_model|optimizer)[^/]*\.bin$"
)
_NAMED_CHECKPOINT = re.compile(r"ckpt|checkpoint|snapshot|state|weights|model|epoch|step|^(last|latest|best)\b")
_NUMBERED_FOLDER = re.compile(r"(ckpt|checkpoint|step|epoch|iter)[a-z]*[_=-]?\d[^/]*/")
_DATA = re.compile(r"(^|/)(data|datasets?|processed|tokenized)/|(^|/)(data|dataset|train|test|valid|val|tokens)\.\w+$")
_OTHER = re.compile(
    r"\.(json|ya?ml|toml|txt|md|ini|cfg|xml|html|py|sh|png|jpe?g|gif|svg|pdf|wav|mp4|parquet|tfrecords?|gz|tgz|zip"
    r"|db|sqlite3?|db-\w+)$|(^|/)(core(\.\d+)?|hostfile|[^/]*(ready|done|heartbeat|healthy|rendezvous|rdzv))$"
)
_BACKUP = re.compile(r"(^|[._-])(old|bak|backup|prev|previous)($|[._-])")
# The numbers in such a name tell the files of one save apart. In any other name they count the saves.
_SHARD = re.compile(r"shard|-of-|rank|layer|part[_-]?\d|expert|\.distcp|\.data-\d|[0-9a-f]{16}")


def classify(path: str, *, is_on_volume: bool = True) -> str:
    """Return the kind of a file, given its path within its volume. With no volume, only weights are checkpoints."""
    path = _TEMPORARY.sub("", path.lower())
    for kind, pattern in (("lock", _LOCK), ("cache", _CACHE), ("events", _EVENTS), ("log", _LOG)):
        if pattern.search(path):
            return kind
    is_named = bool(_NAMED_CHECKPOINT.search(path.rpartition("/")[2]))
    if _NUMBERED_FOLDER.search(path):
        return "checkpoint"
    if _DATA.search(path) and not (is_named or "checkpoint" in path or "ckpt" in path):
        return "cache"
    if _WEIGHTS.search(path):
        return "checkpoint"
    is_text = path.endswith((".json", ".gz", ".zip"))
    is_other = _OTHER.search(path) and not (is_text and is_named and "config" not in path.rpartition("/")[2])
    return "checkpoint" if is_on_volume and not is_other else "other"


def is_surely_checkpoint(path: str) -> bool:
    """Return whether a checkpoint's own path says that it is one. Any unknown file on a volume may be."""
    path = _TEMPORARY.sub("", path.lower())
    name = path.rpartition("/")[2]
    return bool(_WEIGHTS.search(path) or _NAMED_CHECKPOINT.search(name) or _NUMBERED_FOLDER.search(path))


def is_backup(path: str) -> bool:
    return bool(_BACKUP.search(path.rpartition("/")[2].lower()))


def matches(path: str, pattern: str) -> bool:
    """Return whether the pattern matches the path or its last parts, with or without an ending such as .tmp."""
    return any(fnmatch.fnmatchcase(f"/{each}", f"*/{pattern}") for each in (path, _TEMPORARY.sub("", path)))


class SaveSplitter:
    """A new save begins after a pause, or when a process writes the like of a file for a second time."""

    def __init__(self) -> None:
        self._seen: set[tuple[Hashable, str]] = set()
        self._busy_until = float("-inf")

    def add(self, process: Hashable, path: str, at: float) -> bool:
        """Return whether this file begins a new save."""
        mark = process, generalise(path)
        is_new = mark in self._seen or at > self._busy_until + SAVE_GAP_SECONDS
        if is_new:
            self._seen.clear()
        self._seen.add(mark)
        self.extend(at)
        return is_new

    def extend(self, until: float) -> None:
        self._busy_until = max(self._busy_until, until)


def generalise(path: str) -> str:
    """Return what a file's path has in common with that of its like in another save."""
    *folders, name = path.split("/")
    # Each piece of a stored array has a number for its name.
    last = name if re.fullmatch(r"[\d.]+", name) else _drop_counters(name)
    return "/".join([*map(_drop_counters, folders), last])


def _drop_counters(name: str) -> str:
    return name if _SHARD.search(name) else re.sub(r"\d+", "0", name)
