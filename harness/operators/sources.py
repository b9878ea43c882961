"""Parse what `--operator` names, and fetch it."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.host import commands, outages
from harness.host.deadline import Deadline
from harness.model.commits import Commit
from harness.model.failures import HarnessError, error
from harness.model.kinds.registry import KINDS
from harness.model.redaction import redact_message
from harness.model.text import make_printable, shorten

REFERENCE = "reference"
NONE = "none"
# Given as --operator-image, this runs the image that a git source's manifests name, whatever its commit.
AS_PINNED = "pinned"
_COMMIT_CHARACTERS = 200
_OF_A_REPOSITORY = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX", "GIT_OBJECT")
_TRAINER_MANIFESTS = KINDS["trainjob"].operator.manifests_folder
# Trainer took the repository over from version 2.
_TRAINER = re.compile(r"kubeflow@(refs/(heads|tags)/)?(master|HEAD|(v|release-)([2-9]|[1-9]\d+)(\..*)?)")
# The address up to its path may hold an `@` of its own, as in ssh://git@host/ or git@host:.
_GIT = re.compile(r"git\+(?P<url>(?:\w+://[^/]*|[\w.-]+@[\w.-]+:)?[^@#]+)(?:@(?P<ref>[^#]+))?(?:#(?P<path>.*))?")


class KnownOperator(NamedTuple):
    repository: str
    path: str
    # A release is published under this name, where its manifests in git name another.
    image: str = ""


# `NAME@REF` stands for one of these on GitHub.
KNOWN = {
    "kubeflow": KnownOperator("kubeflow/trainer", "manifests/overlays/standalone"),
    "jobset": KnownOperator("kubernetes-sigs/jobset", "config/default", "registry.k8s.io/jobset/jobset"),
    "mpi-operator": KnownOperator("kubeflow/mpi-operator", "manifests/overlays/standalone"),
    "volcano": KnownOperator("volcano-sh/volcano", "installer/volcano-development.yaml"),
}


@dataclass(frozen=True)
class GitSource:
    url: str
    ref: str
    path: str

    def at(self, commit: str) -> str:
        """Return this source at a commit, in the form that `--operator` takes."""
        return f"git+{self.url}@{commit}#{self.path}"


def parse_git_source(source: str) -> GitSource | None:
    name, at, ref = source.partition("@")
    if at and name in KNOWN:
        folder = _TRAINER_MANIFESTS if _TRAINER.fullmatch(source) else KNOWN[name].path
        source = f"git+https://github.com/{KNOWN[name].repository}@{ref}#{folder}"
    elif not source.startswith("git+"):
        return None
    found = _GIT.fullmatch(source)
    if not found or found["url"].startswith("-") or not re.fullmatch(r"\w[\w./+-]*", found["ref"] or "HEAD"):
        raise ValueError("should look like kubeflow@REF or git+URL@REF#PATH")
    path = PurePosixPath(found["path"] or ".")
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("should have a #PATH inside the repository")
    return GitSource(found["url"], found["ref"] or "HEAD", str(path))


def is_trainer(source: str) -> bool:
    return bool(_TRAINER.fullmatch(source)) or source.rstrip("/").endswith(_TRAINER_MANIFESTS)


class OperatorSuite(NamedTuple):
    name: str
    # This quick test shows that the controller works.
    first_test: str


_SUITES = {
    "training-operator": OperatorSuite("builtin:conformance", "a-job-managed-by-the-operator-runs"),
    "jobset": OperatorSuite("builtin:jobset", "jobset-makes-jobs-that-it-owns"),
    "mpi-operator": OperatorSuite("builtin:mpijob", "mpijob-makes-objects-that-it-owns"),
}


def choose_suite(source: str) -> OperatorSuite:
    """Return the bundled suite for the kind of job that this operator serves, judging by its source's name."""
    if is_trainer(source):
        return OperatorSuite("builtin:trainjob", "trainjob-makes-a-jobset-that-it-owns")
    # A branch may have any name, and the last folder says the most.
    named = re.findall(rf"\b({'|'.join(_SUITES)})\b", re.sub(r"@[^:#]*(#|$)", "/", source))
    return _SUITES[named[-1] if named else "training-operator"]


def is_address(source: str) -> bool:
    return bool(re.match(r"(https?|ssh|file|oci)://|github\.com/|git@", source))


def is_release(source: str) -> bool:
    """Return whether it is a release, whose own image is known. Other commits pin an older one."""
    name, _, ref = source.partition("@")
    return name in KNOWN and bool(re.fullmatch(r"v\d+\.\d+\.\d+(-rc\.\d+)?", ref))


def check_code(flag: str, source: str, image: str | None, command: str | None) -> None:
    """Check that the source of this flag is given its code in one way, and that an image's name can be filled in."""
    if image and command:
        raise ValueError(f"give {flag}-image or {flag}-build, not both")
    is_git = parse_git_source(source) is not None
    if is_git and not (image or command or is_release(source)):
        raise ValueError(
            f"the manifests of {source} name a fixed image, so its code would go untested; give {flag}-image "
            f"'REPO:{{sha}}' or {flag}-build COMMAND, or {flag}-image pinned to test only the manifests"
        )
    if re.search("[{}]", re.sub(r"\{(short_)?sha\}", "", image or "") if is_git else image or ""):
        raise ValueError(f"{flag}-image can hold {{sha}} and {{short_sha}}, and only for an operator from git")


def find_release_image(source: str) -> str | None:
    """Return the image of a release whose manifests in git do not name it."""
    name, _, ref = source.partition("@")
    return f"{KNOWN[name].image}:{ref}" if is_release(source) and KNOWN[name].image else None


def normalise(source: str) -> str:
    """Check a source and make its paths absolute, since steps may run in other working directories."""
    if re.search(r"(?i)https?://[^/]*@|://[^/]*:[^/]*@|[?&][\w-]*(token|sig|signature|key)=", source):
        raise ValueError("should hold no login, as it is stored with the results; use a git credential helper")
    if git := parse_git_source(source):
        if ":" in git.url:
            return source
        folder = Path(git.url).absolute()
        # Only an address can escape these, which would be taken for the start of REF or PATH.
        url = folder.as_uri() if re.search("[@#]", str(folder)) else folder
        return f"git+{url}{source.removeprefix(f'git+{git.url}')}"
    if source in (REFERENCE, NONE) or is_address(source):
        return source
    return str(Path(os.path.expanduser(source)).absolute())  # noqa: PTH111 (leaves an unknown ~user alone)


def check_out(
    url: str, ref: str, target: Path, deadline: Deadline, as_of: str | None = None, *, with_submodules: bool = True
) -> str:
    """Check out a ref and return its full hash. With a date, a branch stands for its head at that time."""
    git = partial(run_git, target, f"get {ref} from {url}", deadline)
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    git("init", "--quiet")
    git("remote", "add", "origin", url)
    if as_of and (ref == "HEAD" or git("ls-remote", "origin", f"refs/heads/{ref.removeprefix('refs/heads/')}")):
        git("fetch", "--quiet", "--filter=blob:none", "origin", ref)
        # Only first parents count, since a merged branch's commits were never the head, whatever their dates.
        wanted = git("rev-list", "-1", "--first-parent", f"--before={as_of}", "FETCH_HEAD")
        if not wanted:
            remedy = "Start the backfill at a later date."
            raise error("operator-source-failed", f"{ref} of {url} had no commit yet at {as_of}", remedy=remedy)
    else:
        wanted = _fetch(git, ref)
    commit = git("rev-parse", "--verify", f"{wanted}^{{commit}}")
    git("checkout", "--quiet", "--detach", commit)
    if with_submodules and (target / ".gitmodules").exists():
        git("submodule", "update", "--quiet", "--init", "--recursive")
    return commit


def read_log(url: str, commit: str, most: int, deadline: Deadline) -> list[Commit]:
    """Return a commit and its latest ancestors, children first."""
    with tempfile.TemporaryDirectory(prefix="tfjob-log-") as folder:
        git = partial(run_git, Path(folder), f"list the commits of {url}", deadline)
        git("init", "--quiet")
        git("remote", "add", "origin", url)
        git("fetch", "--quiet", "--no-tags", "--filter=tree:0", f"--depth={most}", "origin", commit)
        return list_commits(git, "--date-order", f"--max-count={most}", commit)


def list_commits(git: Callable[..., str], *arguments: str) -> list[Commit]:
    """Return what `git log` lists for these arguments, in a form that is safe to show."""

    def clean(text: str) -> str:
        return shorten(make_printable(redact_message(text)), _COMMIT_CHARACTERS)

    # A user's settings could add signatures to the output.
    text = git("log", "--no-show-signature", "--format=%H%x00%P%x00%an%x00%s%x00", *arguments, "--")
    return [
        Commit(sha=sha, parents=tuple(parents.split()), author=clean(author), subject=clean(subject))
        for sha, parents, author, subject, *_ in (line.split("\0") for line in text.split("\n"))
    ]


def run_git(folder: Path, doing: str, deadline: Deadline, *words: str) -> str:
    run = partial(
        commands.run,
        # Hooks that the user has set for every repository are not for our checkouts.
        ["git", "-C", folder, "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=", *words],
        deadline,
        doing=doing,
        cause="operator-source-failed",
        remedy="Check the address and the ref, and that `git ls-remote` reaches it without asking for a login.",
        # In a git hook, GIT_DIR and its like would point these commands at the user's own repository.
        env={name: value for name, value in os.environ.items() if not name.startswith(_OF_A_REPOSITORY)}
        | {"GIT_TERMINAL_PROMPT": "0"},
    )
    return outages.retry(run, deadline).strip()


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
