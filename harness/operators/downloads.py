"""Download a file of manifests, once for each build."""

import http.client
import tempfile
import urllib.error
import urllib.request
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from harness.host import cache, dirs, network, outages
from harness.host.deadline import Deadline
from harness.model.failures import bad_input, error

_SILENT_SECONDS = 30


def is_file_address(location: str) -> bool:
    return location.startswith(("http://", "https://")) and location.partition("?")[0].endswith(
        (".yaml", ".yml", ".json")
    )


def fetch(address: str, folder: Path, max_bytes: int, deadline: Deadline) -> Path:
    """Return the file, which stays in `folder`, so that every step gets the same one."""
    kept = folder / f"manifests-{cache.make_key(address)}"
    if not kept.exists():
        network.check(address, "manifests")
        content = outages.retry(partial(_download, address, max_bytes, deadline), deadline)
        dirs.make_private_folder(folder.parent, folder.name)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partly:
            partly.write(content)
        Path(partly.name).replace(kept)
    return kept


def _make_request(address: str) -> urllib.request.Request:
    """urllib would take a login for part of the host's name."""
    parts = urlsplit(address)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    # A redirect, as to a release's storage, does not get the login.
    request.unredirected_hdrs |= network.make_login_headers(login)
    return request


def _download(address: str, max_bytes: int, deadline: Deadline) -> bytes:
    content = bytearray()
    try:
        # Unlike requests, urllib trusts the host's own certificate authorities, as git and kustomize do.
        with urllib.request.urlopen(_make_request(address), timeout=_SILENT_SECONDS) as answer:
            while piece := answer.read1(1 << 20):
                deadline.check(f"the download of {address}")
                content += piece
                if len(content) > max_bytes:
                    raise bad_input(f"{address}: larger than the limit of {max_bytes >> 20} MiB")
            if answer.length:
                raise EOFError
    except urllib.error.HTTPError as problem:
        problem.close()
        said = f"HTTP status {problem.code} {problem.reason}"
    except (EOFError, http.client.IncompleteRead, http.client.RemoteDisconnected):
        said = "unexpected EOF"
    except (OSError, ValueError, http.client.HTTPException) as problem:
        said = str(problem)
    else:
        return bytes(content)
    remedy = "Check the address, and this host's network and proxy. Or name a copy of the file on this host."
    raise error("operator-source-failed", f"could not download {address}: {said}", [said], remedy=remedy)
