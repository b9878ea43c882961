"""This is what the settings give to every test's job."""

from collections.abc import Mapping
from typing import NamedTuple


class Supplies(NamedTuple):
    env: Mapping[str, str] = {}
    # Each claim's name has its folder, as DIR or DIR:rw.
    claims: Mapping[str, str] = {}
    hf_cache: bool = False
    # The nodes have this host's folders at these paths.
    node_paths: tuple[str, ...] = ()
    has_egress: bool = False
    # These claims and volumes get an empty stand-in, even where the cluster has them.
    scratch: tuple[str, ...] = ()
