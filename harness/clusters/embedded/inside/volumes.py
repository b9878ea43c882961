"""The folders behind the cluster's persistent volumes, which the controller manager's own provisioner makes."""

import contextlib
from pathlib import Path

# Fixed in Kubernetes.
_FOLDER = Path("/tmp/hostpath_pv")


def open_new(already_open: set[Path]) -> None:
    """It makes them for root alone, and `fsGroup` does not apply to a host path."""
    with contextlib.suppress(FileNotFoundError):
        for volume in set(_FOLDER.iterdir()) - already_open:
            volume.chmod(0o777)
            already_open.add(volume)
