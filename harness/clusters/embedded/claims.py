"""Say where the folders of --claim and --hf-cache are on the nodes."""

import os
import stat
from collections.abc import Mapping
from itertools import islice
from pathlib import Path, PurePosixPath

from harness.clusters.embedded.inside.ownership import walk

_CLAIMS_ON_NODES = "/tfjob-harness/claims"
HF_CACHE_ON_NODES = "/tfjob-harness/huggingface"
MOUNT = "--mount"
_MOST_CHECKED_ENTRIES = 2000
_Mount = tuple[str, str, bool]


def get_node_path(claim: str) -> str:
    return f"{_CLAIMS_ON_NODES}/{claim}"


def find_flag(node_path: str) -> str:
    """Return the flag that put a folder at this path."""
    flags = {_CLAIMS_ON_NODES: "--claim", HF_CACHE_ON_NODES: "--hf-cache"}
    return flags.get(str(PurePosixPath(node_path).parent), MOUNT)


def list_mounts(claims: Mapping[str, str]) -> list[_Mount]:
    named = sorted(claims.items())
    return [(folder.removesuffix(":rw"), get_node_path(name), folder.endswith(":rw")) for name, folder in named]


def find_outward_link(folder: str) -> Path | None:
    """Return one of the folder's first links that works only on the host."""
    if not Path(folder).is_dir():
        return None
    for path, status in islice(walk(folder), _MOST_CHECKED_ENTRIES):
        if stat.S_ISLNK(status.st_mode):
            target = Path(os.path.normpath(path.parent / path.readlink()))
            if path.readlink().is_absolute() or not target.is_relative_to(folder):
                return path
    return None


def find_hf_cache() -> Path:
    """Return the folder where Hugging Face's libraries keep this user's downloads."""
    home = os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    folder = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return Path(os.path.expandvars(folder)).expanduser().absolute()


def list_hf_mounts() -> list[_Mount]:
    """List the cache's repositories one by one, because the user's token can lie beside them."""
    found = [each for name in ("models--*", "datasets--*", "blobs") for each in find_hf_cache().glob(name)]
    return [(str(folder), f"{HF_CACHE_ON_NODES}/{folder.name}", False) for folder in sorted(found) if folder.is_dir()]
