"""What goes into a user's image, and when its layers are made again. tests/e2e/test_own_job.py runs such images."""

import json
import os
import sys
import tarfile
from pathlib import Path

import pytest

from harness.config import settings
from harness.containers import builtin, layers, oci
from harness.containers.requirements import RequirementsLayer
from harness.host import cache
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model import outcomes
from harness.model.failures import HarnessError
from harness.pipeline.builds.build import Build
from harness.pipeline.engine import executor
from harness.pipeline.steps.images import check_needs_no_loading, choose_recipe, select_custom
from tests.support import specs, wheels
from tests.support.builds import open_build


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFJOB_HARNESS_CACHE_DIR", str(tmp_path / "cache"))


def write(*names, text="x"):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def make_image(table='copy = {"." = "/app"}', top=""):
    write("harness.toml", text=f'{top}\n[build.t]\nfrom = "builtin:probe"\n{table}\n')
    return select_custom(["build:t"], settings.load({}), Path.cwd(), Deadline(60))["build:t"]


def unpack(layer):
    with tarfile.open(layer.build(Deadline(120)) / "layer.tar") as archive:
        return {each.name: archive.extractfile(each).read() if each.isfile() else each for each in archive}


def list_files(image):
    return {name for layer in image.own_layers for name, each in unpack(layer).items() if isinstance(each, bytes)}


def test_git_environments_and_results_are_never_copied():
    write(
        "train.py", "pkg/results/table.py", ".git/config", "pkg/.git", ".venv/a", "env/pyvenv.cfg", "pkg/__pycache__/a"
    )
    write("out/partial", "results/logs/job/latest-build.txt", "state/clusters/key", cache.make_folder() / "entry")
    write("report/index.html", text='<meta name="generator" content="tfjob-harness">')
    write(".dockerignore", text="!.git\n!.git/config\n")
    os.mkfifo("pipe")

    found = list_files(make_image(top='results = "out"'))

    assert found == {"app/train.py", "app/pkg/results/table.py", "app/harness.toml", "app/.dockerignore"}


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        ("*.log", "a.py data/a.log data/deep/b.py"),
        ("**/*.log", "a.py data/deep/b.py"),
        ("./data/", "a.py a.log"),
        ("data/*", "a.py a.log"),
        ("deep", "a.py a.log data/a.log data/deep/b.py"),
        ("data\n!data/deep/b.py", "a.py a.log data/deep/b.py"),
        ("!data/deep/b.py\ndata", "a.py a.log"),
        ("*\n!data\n**/a.*", "data/deep/b.py"),
        ("\ufeff# a.py\r\n\r\n  /a.l?g  \r\n", "a.py data/a.log data/deep/b.py"),
    ],
)
def test_dockerignore_is_read_as_docker_reads_it(patterns, kept):
    write("src/a.py", "src/a.log", "src/data/a.log", "src/data/deep/b.py")
    write("src/.dockerignore", text=f"{patterns}\n.dockerignore")

    assert list_files(make_image('copy = {src = "/app"}')) == {f"app/{name}" for name in kept.split()}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf_8_is_matched_like_any_other():
    write("src/caf\udce9.py", "src/caf\udce9.log")
    write("src/.dockerignore", text="*.log\n.dockerignore")

    assert list_files(make_image('copy = {src = "/app"}')) == {"app/caf\udce9.py"}


def test_the_dockerignore_beside_the_settings_applies_too():
    write("src/a.py", "src/secret")
    write(".dockerignore", text="src/secret")

    assert list_files(make_image('copy = {src = "/app"}')) == {"app/a.py"}


def test_files_go_where_a_dockerfile_would_put_them_and_leave_the_bases_folders_alone():
    write("a.py", "b.py", "tools/run")
    Path("tools/link").symlink_to("/etc/passwd")

    image = make_image('copy = {"a.py" = "/tmp/code/", "b.py" = "/main.py", tools = "/bin"}')

    assert list_files(image) == {"tmp/code/a.py", "main.py", "usr/local/bin/run"}
    assert unpack(image.own_layers[0])["tmp"].mode == 0o1777
    assert unpack(image.own_layers[2])["usr/local/bin/link"].linkname == "/etc/passwd"
    assert image.config["WorkingDir"] == "/tmp/code"


def test_the_tag_follows_content_and_nothing_else():
    def get_tag():
        return make_image('copy = {src = "/app"}').reference

    write("src/a.py")
    tags = [get_tag()]
    os.utime("src/a.py", (0, 0))
    write("src/__pycache__/a.pyc", "elsewhere")
    assert get_tag() == tags[0]

    for change in (lambda: write("src/a.py", text="y"), lambda: Path("src/a.py").chmod(0o755), Path("src/new").mkdir):
        change()
        tags.append(get_tag())
    assert len(set(tags)) == 4


def test_a_file_that_changes_after_the_tag_is_made_is_not_cached_under_it():
    write("src/a.py")
    image = make_image('copy = {src = "/app"}')
    assert image.reference
    write("src/a.py", text="edited")

    with pytest.raises(HarnessError, match="changed while it was being copied"):
        list_files(image)


def test_old_versions_of_a_layer_are_removed():
    made = []
    for version in range(5):
        made.append(cache.ensure_version("sources-a", str(version), lambda *_: None, Deadline(60)))
        os.utime(made[-1], (version, version))

    assert [path.exists() for path in made] == [False, False, True, True, True]


class Base(builtin.Image):
    pins = "numpy==1.0\nsix==1.0\ntensorflow==2.0 ; platform_machine == 'other'\ntensorflow-cpu==2.0\n"


def requiring(text):
    for name, version in (("numpy", "0.5"), ("numpy", "1.0"), ("numpy", "1.5"), ("six", "1.0"), ("six", "2.0")):
        wheels.write(name, version)
    wheels.write("tensorflow", "2.0", "numpy>=1")
    wheels.write("tensorflow", "1.0", "numpy<1")
    wheels.write("tool", "1.0", "six", "extra")
    wheels.write("extra", "1.0")
    write("requirements.txt", text=wheels.LOCAL_INDEX + text)
    return RequirementsLayer(Path("requirements.txt").absolute(), Base("base", ()), is_native=False)


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("tool\nNumPy\ntensorflow  # Already there", {"tool-1.0", "extra-1.0"}),
        ("numpy>1", {"numpy-1.5"}),
        ("tensorflow==1.0", {"tensorflow-1.0", "numpy-0.5"}),
        ("./wheels/extra-1.0-py3-none-any.whl", {"extra-1.0"}),
        ("six", set()),
    ],
)
def test_only_what_the_base_lacks_is_installed(text, added):
    layer = requiring(text)
    found = unpack(layer)

    assert {Path(name).stem for name in found if name.endswith(".dist-info")} == added
    assert layer.find_tensorflow_version() == ("1.0" if "tensorflow-1.0" in added else None)
    for name in added:
        assert b"/usr/local/bin/python" in found[f"usr/local/bin/{name.partition('-')[0]}"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("tool==9", "no version of tool==9"),
        ("numpy<1", "depends on numpy>=1"),
        (f"extra==1.0 --hash=sha256:{'0' * 64}", "Hash mismatch"),
        ("tool ===", "requirements.txt"),
        ("-r absent.txt", "absent.txt"),
    ],
)
def test_requirements_that_cannot_be_met_fail_with_the_resolvers_words(text, said):
    with pytest.raises(HarnessError) as raised:
        unpack(requiring(text))

    assert raised.value.failure.cause == "image-build-failed"
    assert said in " ".join(raised.value.failure.describe().split())


def test_the_files_that_requirements_name_are_part_of_their_key():
    def get_key():
        return RequirementsLayer(Path("requirements.txt").absolute(), Base("base", ()), is_native=False).key

    write("more/base.txt", text="-r ../requirements.txt\nsix")
    keys = {requiring("-r more/base.txt").key, get_key()}
    write("more/base.txt", text="six>1")
    keys.add(get_key())
    wheels.write("extra", "1.0", code="EDITED = True")

    assert len({*keys, get_key()}) == 3


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('copy = {absent = "/app"}', "there is no file or folder"),
        ('copy = {".git" = "/app"}', "all of it is left out"),
        ('copy = {"." = "app"}', "absolute path in the image"),
        ('copy = {a.py = "/app"}', "a name with a dot needs quotes"),
        ('pip = "absent.txt"', "there is no file"),
        ('pip = "editable.txt"', "editable.txt:2: a folder or an editable package"),
        ('pipp = "r.txt"', "did you mean pip?"),
        ('[build.u]\nfrom = "python:3.12"', "should be one of builtin:probe"),
        ('[build.Upper]\nfrom = "builtin:probe"', "lower-case"),
        ('[images]\n"build:t" = "build:tt"', "has no table [build.tt]"),
    ],
)
def test_a_mistake_in_the_table_is_bad_input(table, said):
    write(".git/config")
    write("editable.txt", text="six\n-e .\n")

    with pytest.raises(HarnessError) as raised:
        make_image(table)

    assert raised.value.failure.exit_code == 2
    assert said in raised.value.failure.describe()


def test_the_plan_keeps_the_table_and_reports_its_mistakes_before_there_is_a_cluster():
    write("harness.toml", text='[build.t]\nfrom = "builtin:probe"\ncopy = {absent = "/app"}\n')
    specs.write("job.yaml", specs.job(image="build:t"))
    build = open_build()

    assert Build.at(build.folder.artifacts).settings.build == build.settings.build
    assert "there is no file or folder" in executor.run_case(build, outcomes.PLAN).failure.summary


def test_a_cluster_that_cannot_load_images_needs_a_registry():
    make_image("")

    with pytest.raises(HarnessError, match="build:t is in no registry"):
        check_needs_no_loading(settings.load({}), set(), {"build:t"})
    check_needs_no_loading(settings.load({"image_registry": "localhost:1/x"}), set(), {"build:t"})


# The words are apart so that no scanner takes this file for a key.
KEY = "-----BEGIN " + "PRIVATE KEY-----\nAAAA\n"


def test_credentials_are_left_out_and_named(caplog):
    harmless = "train.py", ".env.example", "ca.pem", "data/labels.key", "env/config.yaml", "keys.py"
    write(*(f"src/{name}" for name in (*harmless, ".env", "deep/.env.prod", ".ssh/config", "kubeconfig", ".netrc")))
    write("src/tls/server.pem", "src/keys.py", text=f"-----BEGIN CERTIFICATE-----\n{KEY}")
    write("src/staging.yaml", text="clusters: []\ncontexts: []\nusers: []\n")
    write("src/project-1a2b.json", text='{"type": "service_account", "private_key": "x"}')
    write("src/values/production")
    Path("src/deep/.env").symlink_to("../values/production")
    image = make_image('copy = {src = "/app"}')

    with caplog.at_level("INFO", log.name):
        choose_recipe(image, settings.load({}))

    assert list_files(image) == {f"app/{name}" for name in harmless}
    for name in ("src/.env,", "src/.ssh,", "src/staging.yaml", "src/tls/server.pem", "src/values/production"):
        assert name in caplog.text


def test_a_credential_is_left_out_as_a_backup_in_another_encoding_or_inside_another_file():
    key = "-----BEGIN " + f"PRIVATE KEY-----\n{'QUJD' * 16}\n"
    backups = ".env~", ".env_prod", ".env-local", "..env.swp", ".env.swp", ".ENV", "prod.env.bak", ".netrc.orig"
    write(*(f"src/{name}" for name in (*backups, ".bash_history", ".secrets", ".streamlit/secrets.toml")))
    contents = {
        ".env.sh": "export A=b\n",
        "secret.json": '{"kind": "Secret", "data": {"a": "Yg=="}}',
        "list.yaml": "kind: List\nitems:\n- kind: Secret\n  data: {a: Yg==}\n",
        "quoted.yaml": 'kind: "Secret" # login\nstringData: {a: b}\n',
        "values.yaml": "key: |\n  " + key.replace("\n", "\n  "),
        "key.json": json.dumps({"key": key}),
        "cluster": "clusters: []\nusers:\n- user: {token: a}\n",
        "harness.toml": '[var]\ntoken = "value-4711"\n',
    }
    harmless = {
        ".envelope": "",
        "notes.md": "A key starts with -----BEGIN " + "PRIVATE KEY-----\nand goes on.\n",
        "reference.yaml": "data: x\nsource:\n  kind: Secret\n  name: login\n",
        "plain/harness.toml": 'specs = ["smoke"]\n',
        ".streamlit/config.toml": "",
    }
    for name, text in (contents | harmless).items():
        write(f"src/{name}", text=text)
    for encoding in ("utf-8-sig", "utf-16"):
        Path(f"src/{encoding}.pem").write_text(key, encoding)

    assert list_files(make_image('copy = {src = "/app"}')) == {f"app/{name}" for name in harmless}


def test_a_credential_that_copy_names_is_copied():
    write("src/a.py", "src/.env", ".ssh/id_rsa")

    image = make_image('copy = {src = "/app", "src/.env" = "/app/", ".ssh" = "/keys"}')

    assert list_files(image) == {"app/a.py", "app/.env", "keys/id_rsa"}


@pytest.mark.parametrize("target", [".env", ".ssh", ".ssh/config", "key"])
def test_a_link_does_not_name_the_credential_behind_it(target):
    write(".env", ".ssh/config")
    write("key", text=KEY)
    Path("plain").symlink_to(target)

    with pytest.raises(HarnessError, match="all of it is left out"):
        make_image('copy = {plain = "/app"}')


class TinyConda(layers.CondaLayer):
    key = "tiny"

    def build(self, deadline):
        def make(target, _downloads):
            with oci.write_layer(target, deadline) as layer:
                for name, more in (("torch", "Requires-Dist: Typing_Extensions\n"), ("Typing_Extensions", "")):
                    path = f"opt/conda/lib/python3.12/site-packages/{name}-2.0.dist-info/METADATA"
                    layer.add_text(path, f"Metadata-Version: 2.1\nName: {name}\nVersion: 2.0\n{more}")

        return cache.ensure_entry("tiny", make, deadline)


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("torch>=1", set()),
        ("torch==2.0\ntyping-extensions", set()),
        ("accelerate", {"accelerate-1.0"}),
        ("torch>2", {"torch-3.0", "cuda-1.0"}),
    ],
)
def test_the_bases_pytorch_is_kept_wherever_the_requirements_allow(text, added):
    for wheel in ("torch 2.0 cuda", "torch 3.0 cuda", "cuda 1.0", "accelerate 1.0 torch", "accelerate 2.0 torch>2"):
        wheels.write(*wheel.split())
    write("requirements.txt", text=wheels.LOCAL_INDEX + text)
    base = builtin.Image("base", (), (TinyConda("", ""),))

    found = unpack(RequirementsLayer(Path("requirements.txt").absolute(), base, is_native=False))

    assert {Path(name).stem for name in found if name.endswith(".dist-info")} == added
    assert "opt/conda/lib/python3.12/site-packages/added-packages.pth" in found
    for name in added:
        assert b"/opt/conda/bin/python" in found[f"usr/local/bin/{name.partition('-')[0]}"]
