"""What `--against` takes from the commit, what it takes from today, and what it leaves alone."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from harness.config import settings
from harness.config.fields import parse_mount
from harness.host import dirs
from harness.host.deadline import Deadline
from harness.host.processes import Process
from harness.model.failures import Failure, HarnessError
from harness.model.outcomes import Outcome
from harness.pipeline.drivers import against, old_folder, old_settings
from tests.support import clusterless, specs
from tests.support.program import harness
from tests.support.repository import Repository


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def read_tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def repository(monkeypatch):
    repository = Repository()
    (repository.folder / "sub folder").mkdir()
    monkeypatch.chdir(repository.folder / "sub folder")
    write("train.py", "old")
    write(".gitignore", "*.bin\nignored/\n")
    specs.write("e2e/job.yaml", specs.job())
    repository.commit()
    return repository


@contextlib.contextmanager
def at_head(**flags):
    with old_folder.check_out("HEAD", Deadline(60)) as old:
        yield old_settings.load(old, settings.load(flags), lambda: settings.load(flags))


def test_the_repository_is_only_read_and_no_hook_runs(repository, tmp_path, monkeypatch):
    write(hook := tmp_path / "hooks/post-checkout", f"#!/bin/sh\ntouch {tmp_path}/hooked\n")
    hook.chmod(0o755)
    write(tmp_path / "gitconfig", f"[core]\nhooksPath = {hook.parent}\n")
    write("train.py", "staged")
    repository.git("add", ".")
    write("train.py", "new")
    before = read_tree(repository.folder)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    # A hook of the user's may be what runs the harness.
    monkeypatch.setenv("GIT_INDEX_FILE", str(repository.folder / ".git/index"))
    with old_folder.check_out("main", Deadline(60)) as old:
        assert old.locate("train.py").read_text() == "old"
    assert read_tree(repository.folder) == before
    assert not (tmp_path / "hooked").exists()
    assert not old.top.exists()


def test_paths_lead_to_the_commit_however_they_are_written(repository, tmp_path):
    write("harness.toml", '[build.a]\nfrom = "builtin:probe"\ncopy = {"train.py" = "/a/", "../../outside" = "/b"}\n')
    repository.commit()
    for name in ("harness.toml", "train.py", "image.bin", tmp_path / "outside"):
        write(name, "# new")
    (tmp_path / "link").symlink_to(Path.cwd())
    Path("e2e/job.yaml").unlink()
    written = ["e2e", str(Path("e2e").absolute()), str(tmp_path / "link/e2e")]
    with at_head(specs=written, load_image=["image.bin"], operator="git+..#x", operator_image="pinned") as then:
        assert [len(list(Path(each).iterdir())) for each in then.specs] == [1, 1, 1]
        assert [Path(each).read_text() for each in then.build["a"].sources] == ["old", "# new"]
        assert then.load_image == (Path("image.bin").absolute(),)
        assert then.operator.startswith(f"git+{dirs.get_state_dir()}")


def test_data_that_git_does_not_track_is_shared_unless_it_is_written(repository):
    write("mixed/README", "same")
    write("code/a.py", "old")
    repository.commit()
    for name in ("ignored/x", "untracked/x", "mixed/x.bin", "code/a.py", "code/added.py", "code/x.bin"):
        write(name, "new")
    repository.git("add", "sub folder/code")
    with at_head(mount=["ignored", "untracked:/u", "mixed:/m", "code:/c", "ignored:/w:rw"]) as then:
        ignored, untracked, mixed, code, written = map(parse_mount, then.mount)
        assert [ignored[0], untracked[0], mixed[0]] == [str(Path.cwd() / n) for n in ("ignored", "untracked", "mixed")]
        assert ignored[1] == ignored[0]
        assert read_tree(code[0]) == {"a.py": b"old", "x.bin": b"new"}
        assert read_tree(written[0]) == {"x": b"new"}
        assert not Path(written[0]).is_relative_to(repository.folder)


def test_a_claim_is_todays_data_and_a_writable_one_is_a_copy(repository):
    write("ignored/x", "new")
    with at_head(claim=["read=ignored", "written=ignored:rw"]) as then:
        assert then.claim["read"] == str(Path("ignored").absolute())
        copy, mode = then.claim["written"].split(":")
        assert (read_tree(copy), mode) == ({"x": b"new"}, "rw")
        assert not Path(copy).is_relative_to(repository.folder)
        assert old_settings.select_tests(then, {"job"}).claim == {}


def test_a_submodule_is_at_its_old_commit_without_its_remote(repository, tmp_path):
    library = Repository(tmp_path / "library")
    write(library.folder / "lib.py", "old")
    library.commit()
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.folder), "lib")
    repository.commit()
    library.folder.rename(tmp_path / "gone")
    library.folder = repository.folder / "lib"
    write(library.folder / "lib.py", "new")
    library.commit()
    with old_folder.check_out("HEAD", Deadline(60)) as old:
        assert old.locate("../lib/lib.py").read_text() == "old"


def test_a_shallow_clone_serves_the_commits_that_it_has(repository, tmp_path, monkeypatch):
    for text in ("second", "third"):
        write("train.py", text)
        repository.commit()
    repository.git("clone", "--depth=2", repository.folder.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    with old_folder.check_out("HEAD^1", Deadline(60)) as old:
        assert old.locate("sub folder/train.py").read_text() == "second"
    with pytest.raises(HarnessError) as refusal, old_folder.check_out("HEAD~2", Deadline(60)):
        pass
    assert "fetch-depth" in refusal.value.failure.remedy


@pytest.mark.parametrize("ref", ["nope", "--all", "HEAD:sub folder"])
def test_what_is_no_commit_is_refused(repository, ref):
    with pytest.raises(HarnessError, match="has no such commit"), old_folder.check_out(ref, Deadline(60)):
        pass
    assert list(dirs.get_state_dir().glob("against/*")) == []


def test_the_checkout_of_a_killed_run_goes_with_the_next(repository):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        write(left := dirs.get_state_dir() / "against/left/owner.json", Process.of(process.pid).model_dump_json())
    with old_folder.check_out("HEAD", Deadline(60)) as first, old_folder.check_out("HEAD", Deadline(60)):
        assert first.top.exists()
        assert not left.exists()


def test_a_new_file_tag_or_variable_does_not_stop_the_old_tests(repository):
    specs.write("new.yaml", {"kind": "Test", "name": "new", "variables": {"n": 0}, "job": specs.job()})
    with at_head(specs=["e2e", "new.yaml"], select=["job", "new"], var={"n": 1}, exclude_tag=["new"]) as then:
        chosen = old_settings.select_tests(then, {"job", "new"})
    assert (len(chosen.specs), chosen.select, chosen.var, chosen.exclude_tag) == (1, ("job",), {}, ())


def test_only_the_commits_own_failure_excuses_a_missing_value():
    def failed(cause):
        return Outcome(failure=Failure.of(cause, "x"), metrics={"loss": 99})

    runs = {"repeated": [Outcome(metrics={"loss": 1}), failed("program-error"), Outcome(metrics={"loss": 3})]}
    baseline = against.summarise("main", runs | {"broken": [failed("program-error")]})
    assert baseline.values == {"repeated": {"loss": 2}}
    assert baseline.explain_lack("broken") == ("the test failed there, with program-error", True)
    assert baseline.explain_lack("other") == ("the test is new", True)
    assert against.summarise("main", {"t": [failed("image-pull-failed")]}).explain_lack("t")[1]
    outage = Outcome(failure=Failure.of("image-pull-failed", "x", ["429 Too Many Requests"]))
    assert not against.summarise("main", {"t": [outage]}).explain_lack("t")[1]
    for cause in ("cluster-crashed", "download-failed", "harness-error", "unfinished"):
        assert against.summarise("main", {"t": [failed(cause)]}).explain_lack("t") == (f"{cause}: x", False)


def test_a_change_that_fixes_its_base_passes_and_a_bad_ref_is_annotated(repository, tmp_path):
    specs.write("e2e/job.yaml", specs.job() | {"spec": {}})
    repository.commit()
    specs.write("e2e/job.yaml", specs.job())
    command = [sys.executable, "-P", clusterless.__file__, "run", "e2e", "--cluster", "embedded", "--against"]
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}

    fixed, refused = (harness(ref, command=command, **github) for ref in ("HEAD", "nope"))

    assert (fixed.returncode, refused.returncode) == (0, 2)
    assert "SKIP It cannot be run: invalid-job-spec" in fixed.stderr
    assert refused.stderr.splitlines()[-1].startswith("::error title=bad-usage::bad-usage: --against nope")
    headings = [line for line in (tmp_path / "summary.md").read_text().splitlines() if line.startswith("## ")]
    assert headings == ["## tfjob-harness: the build passed", "## tfjob-harness: the run failed"]
