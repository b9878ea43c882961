"""Print the device of each GPU that CUDA shows under this process's CUDA_VISIBLE_DEVICES.

Only the driver knows what an index means: it numbers the fastest GPU first, and the devices follow another order.
This is a program of its own, because a broken driver can crash or hang whatever loads it.
"""

import ctypes
import sys
from pathlib import Path

_NO_DEVICE = 100


def call(library: ctypes.CDLL, function: str, *arguments: object) -> None:
    if code := getattr(library, function)(*arguments):
        sys.exit(f"{function} returned {code}")


def main(folder: Path) -> None:
    cuda = ctypes.CDLL(str(folder / "libcuda.so.1"))
    count = ctypes.c_int()
    if cuda.cuInit(0) == _NO_DEVICE:
        return
    call(cuda, "cuInit", 0)
    call(cuda, "cuDeviceGetCount", ctypes.byref(count))
    nvml = ctypes.CDLL(str(folder / "libnvidia-ml.so.1"))
    call(nvml, "nvmlInit_v2")
    for ordinal in range(count.value):
        device = ctypes.c_int()
        address = ctypes.create_string_buffer(32)
        handle = ctypes.c_void_p()
        minor = ctypes.c_uint()
        call(cuda, "cuDeviceGet", ctypes.byref(device), ordinal)
        call(cuda, "cuDeviceGetPCIBusId", address, len(address), device)
        call(nvml, "nvmlDeviceGetHandleByPciBusId_v2", address, ctypes.byref(handle))
        call(nvml, "nvmlDeviceGetMinorNumber", handle, ctypes.byref(minor))
        sys.stdout.write(f"nvidia{minor.value}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
