"""`python -m benchmarks [NAME...]` runs each benchmark in an empty folder. docs/performance.md has the figures."""

import contextlib
import importlib
import os
import sys
import tempfile

from benchmarks.measuring import Unavailable, harness

NAMES = (
    *("start_up", "many_files", "against_kind", "nodes", "overhead", "against_chainsaw", "suites", "drivers", "scale"),
    *("quick_loop", "own_job", "fitted_job", "rehearsal", "report", "history", "bisect", "diagnose", "first_run"),
    *("stall_watch", "saves", "progress", "copied_folder", "large_image", "seeded_faults", "explore"),
)


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in NAMES]:
        print(f"There is no benchmark {unknown[0]}. Choose from: {', '.join(NAMES)}", file=sys.stderr)
        return 2
    for name in names or NAMES:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n{name}: {module.__doc__}", flush=True)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ.update(TFJOB_HARNESS_STATE_DIR=f"{folder}/state", TFJOB_HARNESS_OFFLINE="true")
            try:
                module.main()
            except Unavailable as lack:
                print(f"  Not measured: {lack}.")
                # Asking for one by name is asking for its figure.
                if names:
                    return 1
            finally:
                harness("cluster", "down", "--all")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
