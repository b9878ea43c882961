"""A small detached process that closes a build, and removes its cluster, if the owner dies first."""

import sys
import time
from pathlib import Path

from harness.pipeline.lease import Lease


def _watch(lease_path: Path) -> None:
    while (lease := Lease.read(lease_path)) and lease.is_held():
        time.sleep(0.3)


if __name__ == "__main__":
    _artifacts, _lease_path = map(Path, sys.argv[1:])
    _watch(_lease_path)
    # Imported only now, which keeps the guardian small and quick to start.
    from harness.pipeline.recovery import recover_at

    recover_at(_artifacts)
