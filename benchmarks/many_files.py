"""Compare `validate` of 300 jobs beside 300 ConfigMaps, each in its own file, with only parsing those files."""

import sys

from benchmarks.measuring import compare, harness, judge, timed
from tests.support import specs

COUNT = 300
_PARSE = "import pathlib, yaml; [yaml.load(f.read_text(), yaml.CSafeLoader) for f in pathlib.Path('jobs').iterdir()]"


def main() -> None:
    for number in range(COUNT):
        name = f"settings-{number}"
        config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"EPOCHS": "3"}}
        specs.write(f"jobs/{name}.yaml", config)
        specs.write(f"jobs/job-{number}.yaml", specs.job(f"job-{number}", envFrom=[{"configMapRef": {"name": name}}]))
    contenders = {
        "baseline: PyYAML reads the files": lambda: timed(sys.executable, "-c", _PARSE).seconds,
        "validate": lambda: harness("validate", "jobs").seconds,
    }
    _, validating = compare(contenders, 5).values()
    judge("validate", validating, 3, "s")
