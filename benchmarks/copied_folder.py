"""Compare what a run spends on a large `copy` folder that has not changed with only hashing its files."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.measuring import compare
from harness.containers.custom import make_image
from harness.containers.recipes import ImageRecipe
from harness.host.deadline import Deadline

FOLDERS, FILES_IN_EACH, PATTERNS = 500, 10, 90
SOURCE = "def step(model, batch):\n    return model(batch).mean()\n" * 60


def make_project(project: Path) -> None:
    for number in range(FOLDERS):
        (folder := project / f"src/part_{number % 10}/group_{number % 50}/package_{number}").mkdir(parents=True)
        for file in range(FILES_IN_EACH):
            (folder / f"file_{file}.{('py', 'py', 'yaml', 'json', 'log')[file % 5]}").write_text(SOURCE)
    patterns = [("**/*.tmp{}", "build{}", "**/cache{}/**")[number % 3].format(number) for number in range(PATTERNS)]
    (project / ".dockerignore").write_text("\n".join([*patterns, "**/*.log", "!src/kept.log"]))


def count_cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    make_project(project := Path("project").absolute())
    recipe = ImageRecipe.model_validate({"base": "builtin:probe", "copy": {str(project): "/app"}})

    def hash_files() -> list[bytes]:
        return [hashlib.sha256(path.read_bytes()).digest() for path in project.rglob("*.*")]

    def name_image() -> str:
        return make_image("job", recipe, project, (), Deadline(600), is_native=True).own_layers[-1].key

    compare(
        {
            "baseline: only hash the files, CPU time": lambda: count_cpu_seconds(hash_files),
            "choose, check and hash the files, CPU time": lambda: count_cpu_seconds(name_image),
        }
    )
