"""Open an authenticated HTTP connection to an API server, from a kubeconfig."""

import json
import os
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

import urllib3

from harness.host.terminal import log
from harness.host.threads import import_lock
from harness.kube import exec_plugin, transport
from harness.kube.errors import ApiError
from harness.kube.kubeconfig import Context, load_context
from harness.model import redaction
from harness.model.failures import HarnessError, bad_input
from harness.model.objects import Json

if TYPE_CHECKING:
    from websocket import WebSocket


def _has_only_service_account() -> bool:
    has_kubeconfig = os.environ.get("KUBECONFIG") or Path("~/.kube/config").expanduser().exists()
    return "KUBERNETES_SERVICE_HOST" in os.environ and not has_kubeconfig


def import_client() -> tuple[Any, Any]:
    """Return the modules `client` and `config`. They are imported on use, as that is slower than the whole harness."""
    with import_lock:
        from kubernetes import client, config
    return client, config


class Connection:
    def __init__(
        self,
        kubeconfig: Path | Json | None,
        context: str | None = None,
        *,
        key_folder: Path | None = None,
        token: Callable[[], str | None] = lambda: None,
        check_cluster_alive: Callable[[], None] = lambda: None,
    ) -> None:
        """Load the kubeconfig. Without one, use kubectl's, or else the service account of the pod that we are in.

        `check_cluster_alive` may raise the reason why the server does not answer, which ends the retries.
        """
        client, config = import_client()
        self.check_cluster_alive = check_cluster_alive
        self._token = token
        self._config = client.Configuration()
        self.context = context
        # This is the namespace that kubectl would use.
        self.default_namespace = "default"
        self._impersonation: list[tuple[str, str]] = []
        self._plugin: exec_plugin.ExecPlugin | None = None
        self._proxy_url: str | None = None
        try:
            if kubeconfig is None and not context and _has_only_service_account():
                config.load_incluster_config(self._config)
            else:
                self._load(load_context(kubeconfig, context), key_folder)
            self.server: str = self._config.host
            self._proxy = transport.choose_proxy(self.server, self._proxy_url)
            self._pool = transport.make_pool(self._config, self._proxy)
        except Exception as problem:
            # Only the first line is shown, in case the rest quotes the file, private keys included.
            reason = str(problem).partition("\n")[0]
            source = kubeconfig if isinstance(kubeconfig, Path | str) else "the cluster's credentials"
            raise bad_input(
                f"cannot use {source}: {reason}", remedy="Give a working kubeconfig with --kubeconfig."
            ) from None
        # This is the plugin's certificate that the pool presents.
        self._identity: str | None = None
        self._pool_lock = threading.Lock()

    def _load(self, context: Context, key_folder: Path | None) -> None:
        self.context, self.default_namespace = context.name, context.namespace
        self._proxy_url = context.cluster.get("proxy-url")
        self._impersonation = context.list_impersonation_headers()
        self._plugin = exec_plugin.find_plugin(context)
        import_client()[1].load_kube_config_from_dict(
            context.make_client_config(),
            client_configuration=self._config,
            persist_config=False,
            temp_file_path=key_folder and str(key_folder),
        )
        if (provider := context.user.get("auth-provider")) and not (self._plugin or self._config.api_key):
            raise ValueError(f"the auth-provider {provider.get('name')} gave no token; use an exec plugin instead")

    def is_under_maintenance(self) -> bool:
        """Say whether the cluster's provider is upgrading or repairing the server, so that it will answer again."""
        return False

    def open(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        content_type: str = "application/json",
        timeout: float | None,
    ) -> urllib3.BaseHTTPResponse:
        """Send the request once, and return a successful response whose body has not been read."""
        send = partial(self._send, method, path, query, body, content_type, timeout)
        credential = self._plugin.get_credential() if self._plugin else None
        try:
            return send(credential)
        except ApiError as problem:
            # A token can be revoked, or expire sooner by the server's clock. A pod's own 401 is not about our token.
            if not (self._plugin and problem.status == 401 and "/proxy" not in path):
                raise
            if (renewed := self._plugin.get_credential(refused=credential)) == credential:
                raise
            return send(renewed)

    def open_websocket(self, path: str, timeout: float) -> "WebSocket":
        """Open one of the API server's streams. The timeout is for that alone."""
        with import_lock:
            import websocket
        if self._proxy:
            raise ApiError(f"GET {path}", 0, "a stream is not opened through a proxy")
        credential = self._plugin.get_credential() if self._plugin else None
        headers = self._make_headers(f"GET {path}", credential)
        try:
            stream: WebSocket = websocket.create_connection(
                f"ws{self.server.removeprefix('http')}{path}",
                timeout,
                socket=transport.connect(self._get_pool(credential), self.server, timeout),
                header=[f"{name}: {value}" for name, value in headers.items()],
                subprotocols=["v4.channel.k8s.io"],
                suppress_origin=True,
                redirect_limit=0,
            )
        except (websocket.WebSocketException, urllib3.exceptions.HTTPError, OSError) as problem:
            raise ApiError(f"GET {path}", 0, f"no stream: {problem}") from problem
        stream.settimeout(None)
        return stream

    def _make_headers(self, request: str, credential: exec_plugin.Credential | None) -> urllib3.HTTPHeaderDict:
        headers = urllib3.HTTPHeaderDict([*self._impersonation, ("User-Agent", "tfjob-harness")])
        if authorization := self._find_authorization(request, credential):
            redaction.protect(authorization.partition(" ")[2])
            headers["Authorization"] = authorization
        return headers

    def _find_authorization(self, request: str, credential: exec_plugin.Credential | None) -> str | None:
        try:
            token = self._token() or (credential and credential.token)
            configured = [setting["value"] for setting in self._config.auth_settings().values()]
        except Exception as problem:
            # Each kind of credential fails in its own way, and any of them may work again on the next try.
            known = problem.failure if isinstance(problem, HarnessError) else None
            reason = known.summary if known else f"could not renew the credentials: {problem}"
            raise ApiError(request, 0, reason, known.cause if known else None) from problem
        return f"Bearer {token}" if token else next(iter(configured), None)

    def _get_pool(self, credential: exec_plugin.Credential | None) -> urllib3.PoolManager:
        """Return the pool, which is replaced whenever the plugin gives a new certificate."""
        with self._pool_lock:
            if self._plugin and credential and credential.identity != self._identity:
                try:
                    self._pool = transport.make_pool(self._config, self._proxy, credential.identity)
                except ssl.SSLError as problem:
                    raise self._plugin.explain(f"gave a certificate that cannot be used: {problem}") from None
                self._identity = credential.identity
            return self._pool

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: Json | None,
        content_type: str,
        timeout: float | None,
        credential: exec_plugin.Credential | None,
    ) -> urllib3.BaseHTTPResponse:
        headers = self._make_headers(f"{method} {path}", credential)
        headers.update({"Accept": "application/json, */*", "Content-Type": content_type})
        start = time.monotonic()
        status = "no answer"
        try:
            response = self._get_pool(credential).request(
                method,
                f"{self.server}{path}?{urlencode(query or {})}".removesuffix("?"),
                body=None if body is None else json.dumps(body).encode(),
                headers=headers,
                timeout=urllib3.Timeout(connect=min(timeout or 10, 10), read=timeout),
                retries=False,
                preload_content=False,
            )
            status = str(response.status)
            if response.status >= 300:
                raise ApiError(f"{method} {path}", response.status, response.data.decode(errors="replace"))
        except (urllib3.exceptions.HTTPError, OSError) as problem:
            route = f" through the proxy {urlsplit(self._proxy).netloc.rpartition('@')[2]}" if self._proxy else ""
            raise ApiError(f"{method} {path}", 0, f"no answer{route}: {problem}") from problem
        finally:
            # The query of a request to a pod is the user's, and may hold a secret.
            log.debug("%s %s: %s in %.3f s", method, path.partition("?")[0], status, time.monotonic() - start)
        return response
