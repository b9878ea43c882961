"""Serve the devices that the argument lists as JSON, register them with the kubelet, and say who used them."""

import json
import os
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import grpc

from gpu_plugin import shares
from gpu_plugin.messages import decode, decode_count, encode
from gpu_plugin.usage import GpuUsage

_FOLDER = Path("/var/lib/kubelet/device-plugins")
_SOCKETS = f"unix://{_FOLDER}"
_OWN_SOCKET = "gpus.sock"
_API = "v1beta1"
_offered = json.loads(sys.argv[1])
_usage = GpuUsage(_offered["gpus"], _offered["control_devices"], _FOLDER / "kubelet_internal_checkpoint")


def _list_and_watch(_request: bytes, context: Any) -> Iterator[bytes]:
    ids = shares.list_ids(_offered["gpus"], _offered["shares"])
    yield encode(*((1, encode((1, each), (2, "Healthy"))) for each in ids))
    # The kubelet takes the end of this stream for the end of the plugin.
    has_ended = threading.Event()
    context.add_callback(has_ended.set)
    has_ended.wait()


def _read_ids(request: bytes, field: int = 1) -> list[str]:
    return [each.decode() for each in decode(request, field)]


def _prefer(request: bytes, _context: object) -> bytes:
    gpus = list(_offered["gpus"])
    choices = (
        shares.choose(_read_ids(each), _read_ids(each, 2), decode_count(each, 3), gpus) for each in decode(request, 1)
    )
    return encode(*((1, encode(*((1, each) for each in chosen))) for chosen in choices))


def _allocate(request: bytes, _context: object) -> bytes:
    return encode(*((1, _describe_container(each)) for each in decode(request, 1)))


def _describe_container(request: bytes) -> bytes:
    mounts = [(2, encode((1, inside), (2, outside), (3, True))) for inside, outside in _offered["mounts"].items()]
    # In a user namespace runc cannot make a device, and mounts the host's of the same path instead.
    paths = [*sorted(set(map(shares.get_gpu, _read_ids(request)))), *_offered["control_devices"]]
    devices = [(3, encode((1, path), (2, path), (3, "rw"))) for path in paths]
    # NCCL refuses two ranks on one GPU of one host, and pods on the node's network have the same host name.
    # From 2.30, the second variable lets it take them within a container too.
    variables = {"NCCL_HOSTID": uuid.uuid4().hex, "NCCL_MULTI_RANK_GPU_ENABLE": "1"} if _offered["shares"] > 1 else {}
    return encode(*((1, encode((1, name), (2, value))) for name, value in variables.items()), *mounts, *devices)


def _before_start(request: bytes, _context: object) -> bytes:
    _usage.hand_over(_read_ids(request))
    return b""


class _UsageHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = json.dumps(_usage.report()).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    # Process 1 of a container ignores the signals that it does not handle.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    for work in (_usage.follow, ThreadingHTTPServer(("", _offered["port"]), _UsageHandler).serve_forever):
        threading.Thread(target=work, daemon=True).start()
    methods = {
        # The options have the kubelet call the next two.
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: encode((1, True), (2, True))),
        "GetPreferredAllocation": grpc.unary_unary_rpc_method_handler(_prefer),
        "PreStartContainer": grpc.unary_unary_rpc_method_handler(_before_start),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(_list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(_allocate),
    }
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(f"{_API}.DevicePlugin", methods)])
    server.add_insecure_port(f"{_SOCKETS}/{_OWN_SOCKET}")
    server.start()
    # The kubelet refuses the authority that gRPC would make of the socket's path.
    with grpc.insecure_channel(f"{_SOCKETS}/kubelet.sock", [("grpc.default_authority", "localhost")]) as kubelet:
        register = kubelet.unary_unary(f"/{_API}.Registration/Register")
        register(encode((1, _API), (2, _OWN_SOCKET), (3, _offered["resource"])), timeout=30)
    server.wait_for_termination()


main()
