"""Enforce --offline, for this process's own requests and for the programs that it starts."""

import base64
import functools
import ipaddress
import os
import re
import socket
import sys
import traceback
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from harness.model.failures import HarnessError, bad_input

_REMEDY = "Use a copy on this host or on loopback, or run without --offline (TFJOB_HARNESS_OFFLINE=false)."
# Only a request to a proxy names its server in the first line.
_REQUEST_TO_PROXY = re.compile(rb"CONNECT (\S+) HTTP/|[A-Z]+ \w+://([^/\s]+)\S* HTTP/")
_is_offline = False


def set_offline(is_offline: bool) -> None:
    """Say whether the harness is offline in this process from now on."""
    global _is_offline
    _is_offline = is_offline
    if is_offline:
        _watch_sockets()


def is_offline() -> bool:
    return _is_offline


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    # A connection to 0.0.0.0 stays on this host, and kubeconfigs of k3d name it.
    return address.is_loopback or address.is_unspecified


def find_host(address: str) -> str:
    """Return the host of a URL, of HOST:PORT, or of git's USER@HOST:PATH. It is empty for a file or a socket."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
    except ValueError:
        return address
    return "" if parts.scheme in ("file", "unix", "npipe") else parts.hostname or ""


def make_login_headers(login: str) -> dict[str, str]:
    """Return the header for the USER:PASSWORD of an address, if it has one."""
    user, _, password = login.partition(":")
    encoded = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return {"Authorization": f"Basic {encoded}"} if login else {}


def check(address: str, purpose: str = "") -> None:
    """Refuse an address that --offline forbids. The sockets would too, but later, and without knowing its purpose."""
    if _is_offline and (host := find_host(address)) and not is_loopback(host):
        raise make_refusal(f"{host}, for {purpose}" if purpose else host)


def make_refusal(address: str, prefix: str = "", evidence: list[str] | None = None) -> HarnessError:
    return bad_input(f"{prefix}--offline forbids reaching {address}", evidence or (), remedy=_REMEDY)


@functools.cache
def _watch_sockets() -> None:
    sys.addaudithook(_refuse_other_hosts)


def _refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    """Stop a look-up or a connection before it is made, whichever library makes it. No library retries this error."""
    if not (_is_offline and event.startswith(("socket.", "http.client.send"))):
        return
    host = _find_target(event, arguments)
    if host and not is_loopback(host) and _is_our_call():
        raise make_refusal(host)


def _find_target(event: str, arguments: tuple[Any, ...]) -> str | None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        return os.fsdecode(arguments[0] or "")
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        sender, address = arguments
        if address and sender.family in (socket.AF_INET, socket.AF_INET6):
            return os.fsdecode(address[0])
    # A proxy on loopback would carry a request elsewhere.
    if event == "http.client.send" and isinstance(arguments[1], bytes):
        return find_proxied_host(arguments[1])
    return None


def find_proxied_host(request: bytes) -> str | None:
    """Return the host that an HTTP request asks a proxy for, or None if it is not such a request."""
    found = _REQUEST_TO_PROXY.match(request)
    return find_host((found[1] or found[2]).decode(errors="replace")) if found else None


def _is_our_call() -> bool:
    """Under pytest, this process also runs the user's tests, whose own requests are their business."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(module.startswith("harness.") and module != __name__ for module in modules)
