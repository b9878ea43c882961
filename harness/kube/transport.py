"""Build the pool of sockets to an API server, with its TLS settings, its proxy and keepalive."""

import socket
import ssl
import tempfile
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from harness.host.threads import import_lock
from harness.model import redaction

# Load balancers silently drop a connection that has been idle for some minutes. These probes keep it in use, and end
# it within a minute if it has been dropped. macOS calls the first option TCP_KEEPALIVE.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _KEEPALIVE.items()
        if hasattr(socket, name)
    ),
]


def choose_proxy(server: str, configured: str | None) -> str | None:
    """Return the kubeconfig's proxy, or else the environment's unless the server is on loopback or in NO_PROXY."""
    proxy = configured
    if not proxy and urlsplit(server).hostname not in ("127.0.0.1", "localhost", "::1"):
        with import_lock:
            from requests import utils
        proxy = utils.select_proxy(server, utils.get_environ_proxies(server))
    if not proxy:
        return None
    address = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    redaction.protect(unquote(address.password or ""))
    # As with kubectl, a SOCKS proxy resolves the server's name, which may be known only behind it.
    return address._replace(scheme="socks5h" if address.scheme == "socks5" else address.scheme).geturl()


def make_pool(config: Any, proxy: str | None, identity: str | None = None) -> urllib3.PoolManager:
    """Build the pool from the client's Configuration, which changes less between versions than its REST layer.

    `identity` is a client certificate and its key in PEM, to use instead of the configuration's.
    """
    options: dict[str, Any] = {"maxsize": 32, "socket_options": _SOCKET_OPTIONS}
    if config.host.startswith("https:"):
        # Each watch and log opens a connection. Without a shared context, each would read the certificates again.
        context = _make_tls_context(config, identity)
        options |= {
            "ssl_context": context,
            "cert_reqs": context.verify_mode,
            "server_hostname": config.tls_server_name or None,
        }
    if not proxy:
        return urllib3.PoolManager(**options)
    address = urlsplit(proxy)
    if address.scheme.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(proxy, **options)
    login = address.username and unquote(f"{address.username}:{address.password or ''}")
    return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login or None), **options)


def connect(pool: urllib3.PoolManager, server: str, timeout: float) -> Any:
    """Return a socket to the server with the pool's settings, for a protocol other than HTTP."""
    own = pool.connection_from_url(server)
    options = {name: value for name, value in pool.connection_pool_kw.items() if name != "maxsize"}
    connection: Any = own.ConnectionCls(own.host, own.port, timeout=timeout, **options)
    connection.connect()
    return connection.sock


def _make_tls_context(config: Any, identity: str | None) -> ssl.SSLContext:
    context = urllib3.util.create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if config.verify_ssl else ssl.CERT_NONE)
    # From Python 3.13, this flag refuses the authorities of older EKS and GKE clusters, which kubectl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if config.ssl_ca_cert:
        context.load_verify_locations(config.ssl_ca_cert)
    else:
        context.load_default_certs()
    if identity:
        # OpenSSL takes a key only from a file.
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(identity)
            file.flush()
            context.load_cert_chain(file.name)
    elif config.cert_file:
        context.load_cert_chain(config.cert_file, config.key_file)
    return context
