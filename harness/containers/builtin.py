"""Define the images that a spec names as `builtin:NAME`."""

import platform
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.containers import oci, references
from harness.containers.layers import (
    CONDA_PREFIX,
    PREFIX,
    CommandLayer,
    CondaLayer,
    FilesLayer,
    Layer,
    PackagesLayer,
    ProgramsLayer,
    PythonLayer,
    ServerLayer,
    find_tensorflow_version,
)
from harness.containers.loadable import REPOSITORY, ArchiveWriter, Loadable
from harness.host import cache
from harness.host.deadline import Deadline
from harness.model.objects import Json

USER = 65532
VARIABLES = {"PYTHONPATH": "/opt", "PYTHONUNBUFFERED": "1", "HOME": "/tmp"}
CONFIG = {
    "User": f"{USER}:{USER}",
    "WorkingDir": "/tmp",
    "Env": ["PATH=/usr/local/bin", *(f"{name}={value}" for name, value in VARIABLES.items())],
}
# GKE mounts the node's GPU driver in the first of these, and NVIDIA's toolkit on Debian or Ubuntu in another. The
# image has no /etc/ld.so.cache that could list them.
DRIVER_FOLDER = "/usr/local/nvidia/lib64"
_DRIVER_FOLDERS = (DRIVER_FOLDER, "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu")
# This is the newest version whose -gpu image is reported to see a GPU. 2.18 and 2.19 ship the wrong cuDNN.
_STOCK_TENSORFLOW = "tensorflow/tensorflow:2.17.0"
_STOCK_PYTORCH = "pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime"


@dataclass(frozen=True)
class Image:
    name: str
    command: tuple[str, ...]
    layers: tuple[Layer, ...] = ()
    needs_gpu: bool = False
    # This public image can be used instead, once our programs are mounted in it.
    stock: str | None = None
    # A container's `args` then follow the command, and do not replace it.
    takes_arguments: bool = False

    @property
    def conda_layer(self) -> CondaLayer | None:
        return next((layer for layer in self.layers if isinstance(layer, CondaLayer)), None)

    @property
    def python_prefix(self) -> str:
        """Return the prefix of the `python` that comes first on the image's path."""
        return CONDA_PREFIX if self.conda_layer else PREFIX

    @property
    def config(self) -> Json:
        variables = list(CONFIG["Env"])
        if self.conda_layer:
            variables[0] = f"PATH={CONDA_PREFIX}/bin:{PREFIX}/bin"
        # Any image may be the base of one that uses a GPU.
        variables.append(f"LD_LIBRARY_PATH={':'.join(_DRIVER_FOLDERS)}")
        return CONFIG | {"Entrypoint" if self.takes_arguments else "Cmd": self.command, "Env": variables}

    @property
    def reference(self) -> str:
        """The reference is known without building, so an image that the cluster already has is not built."""
        keys = [layer.key for layer in (PythonLayer(), *self.layers)]
        return f"{REPOSITORY}/{self.name}:{cache.make_key(repr(self.config), *keys)}"

    def can_be_built(self, *, with_docker: bool) -> bool:
        """Say whether this host can build it. If not, its stock image is used."""
        needs_conda = any(isinstance(layer, ServerLayer | CondaLayer) for layer in self.layers)
        return not needs_conda or (not with_docker and platform.machine() == "x86_64")

    def reference_in(self, registry: str) -> str:
        return self.reference.replace(REPOSITORY, registry, 1)

    @property
    def programs(self) -> list[ProgramsLayer]:
        return [layer for layer in self.layers if isinstance(layer, ProgramsLayer)]

    @property
    def pins(self) -> str:
        return "".join(layer.pins for layer in self.layers if isinstance(layer, PackagesLayer))

    @property
    def tensorflow_version(self) -> str | None:
        return find_tensorflow_version(self.pins)

    def build_layers(self, deadline: Deadline) -> list[Path]:
        return [layer.build(deadline) for layer in (PythonLayer(), *self.layers)]

    def build(self, deadline: Deadline, present: Collection[str] = ()) -> ArchiveWriter:
        built = self.build_layers(deadline)
        return lambda stream: oci.write_archive(stream, self.reference, built, self.config, present)

    def loadable(self) -> Loadable:
        return Loadable(self.reference, self.build, prepare_without=self.build, build_layers=self.build_layers)


def _make_cuda_layer(lock_file: str, framework: str) -> PackagesLayer:
    notice = f": {framework} and CUDA, 3 GB to fetch and {_CUDA_GIGABYTES} GB on disk. --gpus none does without them"
    return PackagesLayer(lock_file, notice, _CUDA_GIGABYTES)


_CUDA_GIGABYTES = 15
_PROBE = ProgramsLayer("probe/probe")
_WORKLOADS = ProgramsLayer("tensorflow/workloads")
_TORCH_WORKLOADS = ProgramsLayer("pytorch/torch_workloads")
_MPI_WORKLOADS = ProgramsLayer("mpi/mpi_workloads")
# Only the embedded cluster itself runs these two.
PAUSE = Image("pause", ("sleep", "infinity"))
GPU_PLUGIN = Image(
    "gpu-plugin", ("python",), (PackagesLayer("gpu/requirements.lock"), _PROBE, ProgramsLayer("gpu/gpu_plugin"))
)
IMAGES = {
    f"{references.BUILTIN_SCHEME}{image.name}": image
    for image in (
        Image("probe", ("python",), (_PROBE,), stock="python:3.12-slim"),
        Image(
            "tensorflow",
            ("python",),
            (PackagesLayer("tensorflow/requirements.lock"), _PROBE, _WORKLOADS),
            stock=_STOCK_TENSORFLOW,
        ),
        Image(
            "tensorflow-gpu",
            ("python",),
            (_make_cuda_layer("tensorflow/requirements-gpu.lock", "TensorFlow"), _PROBE, _WORKLOADS),
            needs_gpu=True,
            stock=f"{_STOCK_TENSORFLOW}-gpu",
        ),
        Image(
            "operator",
            ("python", "-m", "reference_operator"),
            (PackagesLayer("operator/requirements.lock"), ProgramsLayer("operator/reference_operator")),
            takes_arguments=True,
        ),
        Image("s3", ("weed",), (ServerLayer("seaweedfs==4.18", "weed"),), stock="chrislusf/seaweedfs:4.18"),
        Image(
            "pytorch",
            ("python",),
            (CondaLayer("pytorch/conda.lock", "PyTorch"), _PROBE, _TORCH_WORKLOADS),
            stock=_STOCK_PYTORCH,
        ),
        Image(
            "pytorch-gpu",
            ("python",),
            (_make_cuda_layer("pytorch/requirements-gpu.lock", "PyTorch"), _PROBE, _TORCH_WORKLOADS),
            needs_gpu=True,
            stock=_STOCK_PYTORCH,
        ),
        Image(
            "mpi",
            ("python",),
            (CondaLayer("mpi/conda.lock", "Open MPI"), FilesLayer("mpi/files"), _PROBE, _MPI_WORKLOADS),
        ),
        # These two stand in for the images that Kubeflow's operator adds to a job's pods.
        Image("nslookup", ("sh",), (CommandLayer("nslookup/nslookup"),), stock="alpine:3.10"),
        Image(
            "kubectl-delivery",
            ("cp", f"{PREFIX}/bin/kubectl", "/opt/kube/kubectl"),
            (ServerLayer("kubernetes-client==1.34.3", "kubectl"),),
            stock="ghcr.io/kubeflow/training-v1/kubectl-delivery:latest",
        ),
    )
}
