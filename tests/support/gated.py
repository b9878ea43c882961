"""This is the clusterless command, whose steps count their starts and wait while the file JOB.NAME.hold is there."""

import sys
import time
from pathlib import Path

# As a script, this runs from a test's own folder.
sys.path.insert(0, str(Path(__file__).parents[2]))
from harness.cli import main
from harness.pipeline.engine import executor
from tests.support import clusterless


def run_attempt(build, case, work, *earlier, real=executor.run_attempt):
    def gated(*arguments):
        gate = f"{build.settings.job_name}.{case.name}"
        with Path(f"{gate}.starts").open("a") as starts:
            print(build.plan.build_id, file=starts)
        while Path(f"{gate}.hold").exists():
            time.sleep(0.2)
        return work(*arguments)

    return real(build, case, gated, *earlier)


if __name__ == "__main__":
    executor.run_attempt = run_attempt
    clusterless.replace_steps(setattr)
    main()
