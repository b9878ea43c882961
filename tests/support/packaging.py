"""The reference operator's code as a user would ship it. As a script, it is a build command: FORM OUTPUT."""

import contextlib
import shutil
import socket
import subprocess
import sys
import tempfile
import zipapp
from pathlib import Path

from harness.host import debian, places, tools
from harness.host.deadline import Deadline
from harness.host.images import builtin, oci
from harness.host.images.layers import PackagesLayer, PythonLayer
from tests.support import specs
from tests.support.program import eventually

CODE = places.bundled("images", "operator", "reference_operator")
_UNPACK_AND_RUN = """
import glob, sys, tarfile, zipfile
tarfile.open(fileobj=zipfile.ZipFile(sys.argv[0]).open("packages.tar")).extractall("/tmp", filter="data")
sys.path += glob.glob("/tmp/usr/local/lib/python3.*/site-packages")
import reference_operator.__main__
"""


def _packages():
    return PackagesLayer("operator/requirements.lock").build(Deadline(600))


def as_archive(output, name="example.test/operator:dev", code=CODE):
    with tempfile.TemporaryDirectory() as top, Path(output).open("wb") as stream:
        with oci.write_layer(Path(top), Deadline(60)) as layer:
            layer.copy(code, "opt/reference_operator")
        layers = [PythonLayer().build(Deadline(600)), _packages(), Path(top)]
        oci.write_archive(stream, name, layers, builtin.CONFIG | {"Cmd": ["python", "-m", "reference_operator"]})
    return output


def as_program(output, code=CODE):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(code, Path(folder, "reference_operator"))
        shutil.copy(_packages() / "layer.tar", Path(folder, "packages.tar"))
        Path(folder, "__main__.py").write_text(_UNPACK_AND_RUN)
        zipapp.create_archive(folder, output, "/usr/local/bin/python")


def build_command(form):
    return f'PYTHONPATH={places.bundled()} {sys.executable} -m tests.support.packaging {form} "$OUTPUT"'


@contextlib.contextmanager
def loopback_registry():
    program = (
        shutil.which("docker-registry") or debian.unpack("docker-registry", Deadline(600)) / "usr/bin/docker-registry"
    )
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    storage = {"filesystem": {"rootdirectory": str(Path("blobs").absolute())}}
    specs.write("registry.yaml", {"version": "0.1", "storage": storage, "http": {"addr": f"127.0.0.1:{port}"}})

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [program, "serve", "registry.yaml"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            eventually(is_up)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


def push(archive, reference):
    """Returns the digest under which the registry has it."""
    options = "--quiet", "--dest-tls-verify=false", "--format=v2s2", "--dest-compress-level=1", "--digestfile=digest"
    skopeo = tools.find("skopeo", Deadline(600))
    subprocess.run(
        [skopeo, "--insecure-policy", "copy", *options, f"oci-archive:{archive}", f"docker://{reference}"], check=True
    )
    return Path("digest").read_text()


if __name__ == "__main__":
    {"archive": as_archive, "program": as_program}[sys.argv[1]](sys.argv[2], code=Path("reference_operator"))
