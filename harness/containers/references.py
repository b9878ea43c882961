"""Read image references as container runtimes do."""

import re

# These names are not in builtin.py, so that reading a spec does not import the code that builds images.
BUILTIN_SCHEME = "builtin:"
BUILTIN_IMAGES = tuple(
    BUILTIN_SCHEME + name
    for name in (
        "probe", "tensorflow", "tensorflow-gpu", "pytorch", "pytorch-gpu", "operator", "s3", "nslookup",
        "kubectl-delivery", "mpi",
    )
)  # fmt: skip
BUILD_SCHEME = "build:"
_HUB = "docker.io"
_HOST = r"(localhost|[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+|\[[0-9A-Fa-f:]+\]|[A-Za-z0-9-]+(?=:))(:\d+)?"
_NAME = r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
_REFERENCE = rf"({_HOST}/)?{_NAME}(/{_NAME})*(:\w[\w.-]{{0,127}})?(@[A-Za-z][\w+.-]*:[0-9A-Fa-f]{{32,}})?"


def is_valid(reference: str) -> bool:
    return len(reference) < 1000 and bool(re.fullmatch(_REFERENCE, reference, re.ASCII))


def normalise(reference: str) -> str:
    """Return the full name: `python` is `docker.io/library/python:latest`. A tag beside a digest is dropped."""
    name, at, digest = reference.partition("@")
    first, slash, _ = name.partition("/")
    if not (slash and re.search(r"[.:]|^localhost$", first)):
        name = f"{_HUB}/{name}"
    if name.startswith(f"{_HUB}/") and name.count("/") == 1:
        name = name.replace("/", "/library/")
    if at:
        return f"{get_repository(name)}@{digest}"
    return name if name != get_repository(name) else f"{name}:latest"


def get_repository(reference: str) -> str:
    return re.sub(r":[^/]*$", "", reference.partition("@")[0])


def is_on_loopback(reference: str) -> bool:
    return bool(re.match(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?/", normalise(reference)))
