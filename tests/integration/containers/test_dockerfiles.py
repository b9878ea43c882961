"""A table that names a Dockerfile. The engine here is a stand-in; tests/e2e/test_engines.py has the real ones."""

import os
from pathlib import Path

import pytest

from harness.config import settings
from harness.containers import dockerfiles
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from harness.pipeline.steps.images import choose_recipe, select_custom
from tests.integration.containers.test_custom_images import write

ENGINE = """#!/bin/sh
case "$*" in
  *inspect*absent*) exit 1;;
  build*) echo "$0" "$@" >{seen}; find context -type f >>{seen}; echo sha256:0123456789abcdef00 >id; {then};;
esac
"""


@pytest.fixture(autouse=True)
def install(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("TFJOB_HARNESS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def install(engine, then=":"):
        for name in ("docker", "podman", "buildah"):
            script = ENGINE.format(seen=folder / "seen", then=then) if name == engine else "#!/bin/sh\nexit 1"
            (folder / name).write_text(script)
            (folder / name).chmod(0o755)
        return folder / "seen"

    write("Dockerfile", text="FROM base")
    return install


def build(table='dockerfile = "Dockerfile"'):
    write("harness.toml", text=f"offline = true\n[build.t]\n{table}\n")
    chosen = settings.load({})
    return choose_recipe(select_custom(["build:t"], chosen, Path.cwd(), Deadline(60))["build:t"], chosen)


def explain(*arguments):
    with pytest.raises(HarnessError) as raised:
        build(*arguments)
    return raised.value.failure.describe()


@pytest.mark.parametrize("engine", ["docker", "podman", "buildah"])
def test_the_engine_that_works_gets_the_options_and_a_context_without_credentials(engine, install):
    seen = install(engine)
    write("app/train.py", "app/.env", "app/.git/config", "app/big.bin", "app/kept.csv", "outside.py")
    write("app/.dockerignore", text="*.csv")
    write("Dockerfile.dockerignore", text="*.bin\n.dockerignore")

    image = build('dockerfile = "Dockerfile"\ncontext = "app"\nargs = {A = "b c"}\ntarget = "cpu"')

    command, *files = seen.read_text().splitlines()
    assert sorted(files) == ["context/kept.csv", "context/train.py"]
    for part in (f"/{engine} build", "--network=none", "--build-arg=A=b c", "--target=cpu"):
        assert part in command
    assert ("--pull=never" in command) == (engine != "docker")
    assert image.reference == "localhost/tfjob-harness/build-t:0123456789abcdef"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("FROM absent:1", "image-pull-failed: --offline forbids fetching absent:1"),
        ("FROM base\nADD https://files.test/a /", "--offline forbids reaching files.test"),
    ],
)
def test_offline_nothing_is_built_that_the_engine_would_have_to_fetch(text, said, install):
    seen = install("podman")
    write("Dockerfile", text=text)

    assert said in explain()
    assert not seen.exists()


def test_a_failed_build_quotes_the_engine_and_says_what_the_harness_withheld(install):
    install("docker", then="echo Step 2/2 : COPY .env /; echo no such file >&2; exit 1")
    write(".env")

    said = explain()

    for part in ("image-build-failed", "COPY .env /", "no such file", "credentials: .env", "RUN has no network"):
        assert part in said


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('dockerfile = "Dockerfile"', "host-unsupported: a Dockerfile needs Docker, Podman or Buildah"),
        ('dockerfile = "absent"', "there is no file"),
        ('dockerfile = "Dockerfile"\ncontext = "absent"', "there is no folder"),
        ('dockerfile = "Dockerfile"\npip = "r.txt"', "`pip` does not go with `dockerfile`"),
        ('from = "builtin:probe"\ntarget = "a"', "`target` does not go with `from`"),
        ('dockerfile = "Dockerfile"\nfrom = "builtin:probe"', "either `from` or `dockerfile`"),
        ('pip = "r.txt"', "either `from` or `dockerfile`"),
    ],
)
def test_what_cannot_be_built_says_why(table, said, install):
    install(None)

    assert said in explain(table)


def test_the_images_that_a_dockerfile_needs_are_found():
    lines = [
        "\ufeff# syntax=docker/dockerfile:1",
        'ARG TAG="1" OTHER',
        "from --platform=linux/amd64 \\",
        "# a comment",
        "  base:${TAG} as Builder",
        "RUN python <<EOF",
        "from os import path",
        "EOF",
        "FROM builder AS cpu",
        "COPY --from=0 /a /a",
        "COPY --chown=1 --from=tools:${OTHER:-2} /b /b",
        "RUN --mount=type=bind,from=mounted,target=/m echo from=nothing",
        "FROM cuda",
    ]
    write("Dockerfile", text="\r\n".join(lines))
    file = Path("Dockerfile")

    assert dockerfiles.list_images(file, {}, None) == ["docker/dockerfile:1", "base:1", "tools:2", "mounted", "cuda"]
    assert dockerfiles.list_images(file, {"TAG": "3"}, "cpu")[1:] == ["base:3", "tools:2", "mounted"]
