"""One commit of a git repository, as files."""

import os
import re
import shutil
from pathlib import Path

from harness.host import commands
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError


def check_out(url: str, ref: str, target: Path, deadline: Deadline) -> str:
    """Returns the commit's full hash."""

    def git(*words: str) -> str:
        return commands.run(
            ["git", "-C", target, *words],
            deadline,
            doing=f"get {ref} from {url}",
            cause="operator-source-failed",
            remedy="Check the address and the ref, and that `git ls-remote` reaches it without asking for a login.",
            # In a git hook, GIT_DIR and its like would point these commands at the user's own repository.
            env={name: value for name, value in os.environ.items() if not re.match("GIT_(DIR|WORK_TREE|INDEX)", name)}
            | {"GIT_TERMINAL_PROMPT": "0"},
        ).strip()

    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    git("init", "--quiet")
    git("remote", "add", "origin", url)
    try:
        git("fetch", "--quiet", "--depth=1", "origin", ref)
        wanted = "FETCH_HEAD"
    except HarnessError:
        if not re.fullmatch(r"[0-9a-f]{4,64}", ref):
            raise
        # A short hash can only be found among all of the commits.
        git("fetch", "--quiet", "--tags", "origin")
        wanted = ref
    commit = git("rev-parse", "--verify", f"{wanted}^{{commit}}")
    git("checkout", "--quiet", "--detach", commit)
    if (target / ".gitmodules").exists():
        git("submodule", "update", "--quiet", "--init", "--recursive")
    return commit
