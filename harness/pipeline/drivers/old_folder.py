"""Check out the working folder as it was at a commit. The user's repository is only read."""

import contextlib
import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.host import commands, dirs, files
from harness.host.deadline import Deadline
from harness.host.processes import Process
from harness.host.terminal import log_and_ignore
from harness.model.failures import HarnessError, bad_input
from harness.operators import sources

_OWNER = "owner.json"
_SUBMODULE_MODE = "160000"


class OldFolder:
    """Each of the user's paths has its twin below `top`, so a path that leaves the repository can be led back."""

    def __init__(self, ref: str, scratch: Path, deadline: Deadline) -> None:
        self._deadline = deadline
        self._scratch = scratch
        self.top = scratch / "root"
        self._repository, self.commit = _find_commit(ref, deadline)
        self.name = self.commit[:12] if self.commit.startswith(ref) else f"{ref} ({self.commit[:12]})"
        self.working_folder = self._get_twin(Path.cwd())
        self._check_out(self._repository, self.commit)
        self.working_folder.mkdir(parents=True, exist_ok=True)

    def get_users_path(self, path: str | Path) -> Path:
        """Return the path that this one, which may be relative to the old folder, stands for today."""
        whole = Path(os.path.normpath(self.working_folder / path))
        return "/" / whole.relative_to(self.top) if whole.is_relative_to(self.top) else whole

    def locate(self, path: str | Path) -> Path:
        """Return the path as it was. What no commit could have, such as an ignored file, is taken as it is today."""
        own = self.get_users_path(path)
        # The repository's own path has no links, and $PWD may have.
        real = own if own.is_relative_to(self._repository) else Path(os.path.realpath(own))
        if not real.is_relative_to(self._repository):
            return own
        twin = self._get_twin(real)
        return own if not twin.exists() and own.exists() and self._is_ignored(real) else twin

    def locate_data(self, path: str | Path, *, is_written: bool) -> Path:
        """Return a folder that pods are shown: its tracked files as they were, and the rest as they are today."""
        own, twin = self.get_users_path(path), self.locate(path)
        if not own.is_dir():
            return twin
        tracked = self._list_tracked(own) if twin != own else set()
        old = self._list_tracked(twin) if twin != own and twin.is_dir() else set()
        is_same = tracked == old and len(filecmp.cmpfiles(twin, own, old, shallow=False)[0]) == len(old)
        if is_same and not is_written:
            return own
        # What the first run wrote, such as a checkpoint, must not reach the user's folder or the second run.
        copy = Path(tempfile.mkdtemp(dir=self._scratch)) / "data"
        self._copy(own, copy)
        for name in tracked:
            (copy / name).unlink(missing_ok=True)
        if old:
            self._copy(twin, copy)
        return copy

    def _get_twin(self, path: Path) -> Path:
        return self.top / path.relative_to("/")

    def _git(self, folder: Path, *words: str) -> str:
        return sources.run_git(folder, f"read the repository {folder}", self._deadline, *words)

    def _is_ignored(self, path: Path) -> bool:
        with contextlib.suppress(HarnessError):
            return bool(self._git(path.parent, "check-ignore", "--", f"./{path.name}"))
        return False

    def _list_tracked(self, folder: Path) -> set[Path]:
        """Return the files that git tracks in a folder, with those of its submodules."""
        found: set[Path] = set()
        for name in map(Path, filter(None, self._git(folder, "ls-files", "-z").split("\0"))):
            if name.parts and (folder / name / ".git").exists() and not (folder / name).is_symlink():
                found |= {name / each for each in self._list_tracked(folder / name)}
            elif (folder / name).is_file():
                found.add(name)
        return found

    def _copy(self, source: Path, target: Path) -> None:
        command = ["cp", "-RP", "--preserve=mode,timestamps", "--reflink=auto", "--remove-destination"]
        doing = f"copy {source} for the run at {self.name}"
        remedy = "Make the folder readable, or show the job a smaller one."
        commands.run([*command, f"{source}/.", target], self._deadline, doing=doing, cause="bad-usage", remedy=remedy)

    def _check_out(self, repository: Path, commit: str) -> None:
        """Take submodules from the user's own copies, which needs no network and no login."""
        twin = self._get_twin(repository)
        try:
            sources.check_out(str(repository), commit, twin, self._deadline, with_submodules=False)
        except HarnessError as problem:
            summary = f"--against {self.name}: the commit {commit[:12]} cannot be checked out from {repository}"
            remedy = f"Fetch it with all of its files: git -C {repository} fetch origin {commit}"
            raise bad_input(summary, problem.failure.evidence, remedy=remedy) from problem
        for entry in self._git(twin, "ls-files", "-z", "--stage").split("\0"):
            fields, _, name = entry.partition("\t")
            if fields.startswith(_SUBMODULE_MODE) and (repository / name / ".git").exists():
                self._check_out(repository / name, fields.split()[1])


def _find_commit(ref: str, deadline: Deadline) -> tuple[Path, str]:
    """Return the top of the repository, and the commit's full hash."""

    def parse(*words: str) -> str:
        return sources.run_git(Path.cwd(), "read the repository", deadline, "rev-parse", *words)

    try:
        repository = Path(parse("--show-toplevel"))
    except HarnessError as problem:
        summary = f"--against needs git, and a repository that holds {Path.cwd()}"
        evidence = problem.failure.evidence or [problem.failure.summary]
        raise bad_input(summary, evidence, remedy="Run it in a checkout, or leave out --against.") from problem
    try:
        return repository, parse("--verify", "--end-of-options", f"{ref}^{{commit}}")
    except HarnessError as problem:
        remedy = "Correct the name, or fetch it first. A remote's branch is written as in origin/main."
        if parse("--is-shallow-repository") == "true":
            remedy = "This clone is shallow. Fetch that commit first; in GitHub Actions, give the checkout fetch-depth."
        raise bad_input(f"--against {ref}: {repository} has no such commit", remedy=remedy) from problem


@contextlib.contextmanager
def check_out(ref: str, deadline: Deadline) -> Iterator[OldFolder]:
    parent = dirs.make_private_folder(dirs.get_state_dir(), "against").resolve()
    _remove_abandoned(parent)
    scratch = Path(tempfile.mkdtemp(dir=parent))
    try:
        files.replace(scratch / _OWNER, Process.current().model_dump_json().encode())
        yield OldFolder(ref, scratch, deadline)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _remove_abandoned(parent: Path) -> None:
    for path in parent.glob(f"*/{_OWNER}"):
        with log_and_ignore((OSError, ValueError), "remove the checkout of a run that was killed"):
            owner = Process.model_validate_json(path.read_bytes())
            if owner.is_here() and not owner.is_running():
                shutil.rmtree(path.parent)
