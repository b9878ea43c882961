"""A stand-in for the calls that TensorFlow makes to Cloud Storage. It runs in the pod, on Google's names.

TensorFlow's client has no setting for another endpoint, and uses calls that the harness's own client does not.
"""

import re
import signal
import ssl
import sys
from urllib.parse import quote, unquote

from tests.support.http import LoopbackServer

HOSTS = ("www.googleapis.com", "storage.googleapis.com")
BUCKET = "checkpoints"


class FakeBucket(LoopbackServer):
    port = 443

    def __init__(self, identity_file):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(identity_file)
        self.objects = {}

    def answer(self, request):
        if BUCKET not in request.path.split("/"):
            return 403, {"error": {"code": 403, "message": "Anonymous caller does not have access to this bucket."}}
        match request.method, *map(unquote, request.path.split("/")[1:]):
            case "POST", "upload", *_ if request.query["uploadType"] == "media":
                self.objects[request.query["name"]] = request.body
                return self._changed()
            case "POST", "upload", *_:
                return 200, {}, {"Location": f"https://{HOSTS[0]}/session/{BUCKET}/{quote(request.query['name'], '')}"}
            case "PUT", "session", _, name:
                self.objects[name] = request.body
                return self._changed()
            case "GET", "storage", "v1", "b", _:
                return 200, {}
            case "GET", "storage", "v1", "b", _, "o":
                prefix = request.query.get("prefix", "")
                return 200, self._list(prefix, "delimiter" in request.query)
            case "GET", "storage", "v1", "b", _, "o", name if name in self.objects:
                return 200, {
                    "size": str(len(self.objects[name])),
                    "generation": "1",
                    "updated": "2026-01-01T00:00:00.000Z",
                }
            case "POST", "storage", "v1", "b", _, "o", name, "rewriteTo", "b", _, "o", copy:
                self.objects[copy] = self.objects[name]
                return 200, {"done": True}
            case "DELETE", "storage", "v1", "b", _, "o", name if name in self.objects:
                del self.objects[name]
                return self._changed()
            case "GET", _, name if name in self.objects:
                first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
                return 206, self.objects[name][first : last + 1]
        return 404, {}

    def _changed(self):
        print(f"the bucket holds {sum(map(len, self.objects.values()))} bytes in {len(self.objects)} objects")
        return 200, {}

    def _list(self, prefix, by_folder):
        names = sorted(name for name in self.objects if name.startswith(prefix))
        deeper = [name for name in names if by_folder and "/" in name.removeprefix(prefix)]
        return {
            "items": [{"name": name} for name in names if name not in deeper],
            "prefixes": sorted({f"{prefix}{name.removeprefix(prefix).partition('/')[0]}/" for name in deeper}),
        }


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with FakeBucket(sys.argv[1]):
        signal.pause()
