"""Serve the operator over TLS, and the harness's commands on a second port."""

import base64
import contextlib
import hmac
import http.client
import json
import os
import select
import signal
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from api_proxy import requests
from api_proxy.faults import FaultTable
from api_proxy.watches import Watch, read_events

_API_PORT = 8443
_COMMAND_PORT = 8080
_UNACKNOWLEDGED_MILLISECONDS = 5000
_SECRETS = Path("/secrets")
_UPSTREAM_TLS = ssl.create_default_context(cafile="/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
# Some clusters' authorities are older than the extensions that Python 3.13 demands.
_UPSTREAM_TLS.verify_flags &= ~ssl.VERIFY_X509_STRICT
_OF_ONE_HOP = ("connection", "content-length", "host", "keep-alive", "transfer-encoding")
_REASONS = {
    403: "Forbidden",
    409: "Conflict",
    410: "Expired",
    429: "TooManyRequests",
    503: "ServiceUnavailable",
    504: "Timeout",
}
_faults = FaultTable()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, code: int, headers: list[tuple[str, str]], body: bytes | None) -> None:
        """Send an answer. With no body, chunks are to follow."""
        self.send_response_only(code)
        framing = ("Transfer-Encoding", "chunked") if body is None else ("Content-Length", str(len(body)))
        for name, value in (*(header for header in headers if header[0].lower() not in _OF_ONE_HOP), framing):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body or b"")

    def reply_with_json(self, code: int, document: object) -> None:
        self.reply(code, [("Content-Type", "application/json")], json.dumps(document).encode())

    def handle(self) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since the harness keeps the writes with each test."""


class _CommandHandler(_Handler):
    def do_POST(self) -> None:
        _, token, name, namespace, arguments = [*self.path.split("/", 4), "", "", "", ""][:5]
        # Any pod can reach this port, but only the harness can read the token.
        if hmac.compare_digest(token.encode(), (_SECRETS / "token").read_bytes()):
            self.reply_with_json(200, _faults.command(name, namespace, json.loads(base64.urlsafe_b64decode(arguments))))
        else:
            self.reply_with_json(404, {})


class _ApiHandler(_Handler):
    _upstream: http.client.HTTPSConnection | None = None

    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = requests.parse(self.client_address[0], self.command, self.path, body)
        if _faults.is_dead(request.client):
            self.close_connection = True
        elif request.verb == "watch":
            self._serve_watch(request)
        elif request.is_endless:
            self._refuse(501, f"tfjob-harness's API proxy cannot stream {request.resource}; see docs/races.md")
        else:
            self._serve_call(request)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _serve_call(self, request: requests.Request) -> None:
        if request.verb == "get" and not request.name:
            _faults.see_listing(request)
        fault = _faults.begin(request)
        code = 0
        try:
            if fault and fault.kind == "fail":
                code = fault.code
                self._refuse(code, "a test has failed this request on purpose")
                return
            answer = self._forward(request)
            code = answer.status
            body = answer.read()
        finally:
            _faults.end(request, code, fault)
        if fault and fault.kind in ("lose_answer", "kill_after"):
            self.close_connection = True
        else:
            self.reply(code, answer.getheaders(), body)

    def _serve_watch(self, request: requests.Request) -> None:
        if _faults.is_too_old(request):
            self._refuse(410, "too old resource version")
            return
        answer = self._forward(request)
        if answer.status != 200:
            self.reply(answer.status, answer.getheaders(), answer.read())
            return
        assert self._upstream
        upstream = self._upstream.sock

        def cut() -> None:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(upstream, socket.SHUT_RDWR)

        def is_client_connected() -> bool:
            # A client sends nothing during a watch, so a socket that can be read has been closed.
            return not select.select([self.connection], [], [], 0)[0]

        def has_unread() -> bool:
            # The socket may have been closed.
            with contextlib.suppress(OSError, ValueError):
                return bool(select.select([upstream], [], [], 0)[0])
            return False

        # A pod can vanish without closing its connections, and TCP would then go on sending for minutes.
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MILLISECONDS)
        watch = Watch(request.client, request.resource, cut, is_client_connected, self._send_chunk, has_unread)
        _faults.add_watch(watch)
        try:
            self.close_connection = True
            self.reply(200, answer.getheaders(), None)
            with contextlib.suppress(OSError, http.client.HTTPException):
                for event in read_events(answer, answer.getheader("Content-Type", "")):
                    _faults.wait_while_held(watch)
                    if watch.has_expired:
                        break
                    _faults.deliver(watch, event)
            # The client's next watch begins after what it has been sent, so nothing can be kept back any longer.
            watch.deliver((), list)
            self._send_chunk(b"")
        finally:
            _faults.remove_watch(watch)

    def _send_chunk(self, chunk: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def _forward(self, request: requests.Request) -> http.client.HTTPResponse:
        # The server may have closed a connection that stood idle.
        if self._upstream and self._upstream.sock and select.select([self._upstream.sock], [], [], 0)[0]:
            self._upstream.close()
        host = os.environ["KUBERNETES_SERVICE_HOST"]
        port = int(os.environ["KUBERNETES_SERVICE_PORT"])
        self._upstream = self._upstream or http.client.HTTPSConnection(host, port, context=_UPSTREAM_TLS)
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _OF_ONE_HOP}
        if request.verb == "watch":
            # Its events are told apart, which takes an encoding that we know.
            headers = {name: value for name, value in headers.items() if name.lower() != "accept-encoding"}
            headers["Accept"] = ",".join(each for each in headers.get("Accept", "*/*").split(",") if "cbor" not in each)
        self._upstream.request(self.command, self.path, request.body or None, headers)
        return self._upstream.getresponse()

    def _refuse(self, code: int, message: str) -> None:
        status = {"status": "Failure", "code": code, "reason": _REASONS.get(code, "InternalError"), "message": message}
        self.reply_with_json(code, {"apiVersion": "v1", "kind": "Status", **status})

    def finish(self) -> None:
        if self._upstream:
            self._upstream.close()
        super().finish()


class _Server(ThreadingHTTPServer):
    # An operator opens all its watches at once.
    request_queue_size = 256


def main() -> None:
    # Process 1 of a container ignores the signals that it does not handle.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(_SECRETS / "certificate", _SECRETS / "key")
    api = _Server(("", _API_PORT), _ApiHandler)
    api.socket = tls.wrap_socket(api.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    _Server(("", _COMMAND_PORT), _CommandHandler).serve_forever()


main()
