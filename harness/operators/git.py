"""One commit of a git repository, as files."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from harness.host import commands
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError, error


def check_out(url: str, ref: str, target: Path, deadline: Deadline, as_of: str | None = None) -> str:
    """Returns the commit's full hash. With a date, a branch stands for the commit that was its head then."""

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
    if as_of and (ref == "HEAD" or git("ls-remote", "origin", f"refs/heads/{ref.removeprefix('refs/heads/')}")):
        git("fetch", "--quiet", "--filter=blob:none", "origin", ref)
        # First parents only: a merged branch's commits were never the head, whatever their dates.
        if not (wanted := git("rev-list", "-1", "--first-parent", f"--before={as_of}", "FETCH_HEAD")):
            remedy = "Start the backfill at a later date."
            raise error("operator-source-failed", f"{ref} of {url} had no commit yet at {as_of}", remedy=remedy)
    else:
        wanted = _fetch(git, ref)
    commit = git("rev-parse", "--verify", f"{wanted}^{{commit}}")
    git("checkout", "--quiet", "--detach", commit)
    if (target / ".gitmodules").exists():
        git("submodule", "update", "--quiet", "--init", "--recursive")
    return commit


def _fetch(git: Callable[..., str], ref: str) -> str:
    try:
        git("fetch", "--quiet", "--depth=1", "origin", ref)
    except HarnessError:
        if not re.fullmatch(r"[0-9a-f]{4,64}", ref):
            raise
        # A short hash can only be found among all of the commits.
        git("fetch", "--quiet", "--tags", "origin")
        return ref
    return "FETCH_HEAD"
