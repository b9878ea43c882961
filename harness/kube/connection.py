"""An authenticated HTTP connection to an API server, from a kubeconfig."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import urllib3

from harness.kube.errors import ApiError
from harness.model import redaction
from harness.model.failures import bad_input
from harness.model.objects import Json


class Connection:
    def __init__(
        self,
        kubeconfig: Path | None,
        context: str | None = None,
        *,
        key_folder: Path | None = None,
        explain_silence: Callable[[], None] = lambda: None,
    ) -> None:
        """`explain_silence` may raise the reason why the server does not answer, which ends the retries."""
        from kubernetes import client, config

        self.explain_silence = explain_silence
        self._config = client.Configuration()
        file = str(kubeconfig) if kubeconfig else None
        try:
            self.context: str = context or config.list_kube_config_contexts(file)[1]["name"]
            config.load_kube_config(
                config_file=file,
                context=self.context,
                client_configuration=self._config,
                persist_config=False,
                temp_file_path=str(key_folder) if key_folder else None,
            )
        except Exception as problem:
            # Only the first line: a YAML error goes on to quote the file, keys and all.
            reason = str(problem).partition("\n")[0]
            remedy = "Give a working kubeconfig with --kubeconfig."
            raise bad_input(f"cannot use {kubeconfig or 'the default kubeconfig'}: {reason}", remedy=remedy) from None
        self.server: str = self._config.host
        if urlsplit(self.server).hostname in ("127.0.0.1", "localhost", "::1"):
            self._config.proxy = None
        self._config.connection_pool_maxsize = 32
        self._pool: urllib3.PoolManager = client.rest.RESTClientObject(self._config).pool_manager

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
        """One attempt. Returns a successful answer whose body has not been read."""
        headers = {"Accept": "application/json, */*", "Content-Type": content_type, "User-Agent": "tfjob-harness"}
        for setting in self._config.auth_settings().values():
            if setting["value"]:
                redaction.protect(setting["value"].removeprefix("Bearer "))
                headers[setting["key"]] = setting["value"]
        try:
            response = self._pool.request(
                method,
                f"{self.server}{path}?{urlencode(query or {})}".removesuffix("?"),
                body=None if body is None else json.dumps(body).encode(),
                headers=headers,
                timeout=urllib3.Timeout(connect=min(timeout or 10, 10), read=timeout),
                retries=False,
                preload_content=False,
            )
            if response.status >= 300:
                raise ApiError(f"{method} {path}", response.status, response.data.decode(errors="replace"))
        except (urllib3.exceptions.HTTPError, OSError) as problem:
            raise ApiError(f"{method} {path}", 0, f"no answer: {problem}") from problem
        return response
