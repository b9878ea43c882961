"""A company's copy of conda-forge is named by a variable and not a setting, since its address can hold a login."""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote

from harness.host import network
from harness.model import redaction
from harness.model.failures import bad_input

VARIABLE = "TFJOB_HARNESS_CONDA_MIRROR"
_ADDRESS = re.compile(r"(https?://)(?:([^/\s]*)@)?([\w.:\[\]-]+(?:/[^\s@?#]*)?)")


class CondaMirror(NamedTuple):
    # This has no login.
    address: str
    headers: dict[str, str]


def find_mirror() -> CondaMirror | None:
    """Return the mirror, if one is named. Its secrets are masked from then on."""
    if not (given := os.environ.get(VARIABLE, "").strip()):
        return None
    if not (found := _ADDRESS.fullmatch(given)):
        remedy = "Write it as https://[USER:PASSWORD@]HOST/PATH, and a / in the password as %2F."
        raise bad_input(f"{VARIABLE} is not the address of a conda channel", remedy=remedy)
    scheme, login, place = found.groups("")
    user, _, password = map(unquote, login.partition(":"))
    # Conda's own servers take a token in the path.
    for secret in (password or user, *re.findall(r"/t/([^/]+)", place)):
        redaction.protect(secret)
    return CondaMirror(f"{scheme}{place.rstrip('/')}/", network.make_login_headers(login))
