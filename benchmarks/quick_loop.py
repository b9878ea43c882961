"""Times one small test under --reuse, beside the same run on a new cluster."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import packaging, specs

ROUNDS = 3
RUN = ("run", "job.yaml", "--offline", "--operator-image", "example.test/operator:dev", "--load-image", "operator.tar")


def harness(*arguments: str) -> float:
    start = time.monotonic()
    subprocess.run([sys.executable, "-m", "harness", *arguments], check=True, capture_output=True)
    return time.monotonic() - start


def change_operator() -> None:
    Path("code/__init__.py").write_text(f"BUILT_AT = {time.time()}")
    packaging.as_archive("operator.tar", code=Path("code"))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TFJOB_HARNESS_STATE_DIR"] = f"{folder}/state"
        specs.write("job.yaml", specs.job())
        shutil.copytree(packaging.CODE, "code")
        change_operator()
        times = {"baseline: a new cluster": [harness(*RUN) for _ in range(ROUNDS)]}
        try:
            harness(*RUN, "--reuse")
            times["--reuse, the same operator"] = [harness(*RUN, "--reuse") for _ in range(ROUNDS)]
            changed = times["--reuse, a changed operator image"] = []
            for _ in range(ROUNDS):
                change_operator()
                changed.append(harness(*RUN, "--reuse"))
        finally:
            harness("cluster", "down", "--all")
    print(f"One test of one pod; the median of {ROUNDS} runs")
    for title, seconds in times.items():
        print(f"{title:<42} {statistics.median(seconds):5.1f} s")


if __name__ == "__main__":
    main()
