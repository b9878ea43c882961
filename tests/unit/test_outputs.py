"""Secrets are masked by `files.replace`, the stores and `terminal`. This keeps new code from going round them."""

import ast
from pathlib import Path

import pytest

import harness

PACKAGE = Path(harness.__file__).parent
PRINTERS = {"print", "pprint", "echo", "secho", "stdout", "stderr", "Console", "StreamHandler", "write_unmasked"}
WRITERS = {"write_text", "write_bytes", "copyfile", "copytree", "copy2", "FileHandler", "upload_from_string"}
MAY_PRINT = {
    "host/terminal.py": "it masks",
    "host/conda_worker.py": "its parent reads its output",
    "host/needs.py": "it runs before anything is installed",
    "clusters/embedded/inside/": "its output goes to the cluster's logs, which are masked as they are collected",
    "clusters/embedded/gpu_query.py": "its parent reads its output",
    "airflow/step_server.py": "it only opens the streams that `terminal` writes",
    "airflow/keeper.py": "its output goes to Airflow's private folder",
    "cli/__init__.py:stdout": "it only sets the encoding",
    "cli/specs.py:write_unmasked": "`convert` gives users their own file back",
    "diagnosis/rulebook.py": "it generates a page of the docs",
}
MAY_WRITE = {
    "host/": "it has `files` and the cache",
    "containers/": "it writes images",
    "stores/gcs.py": "it masks",
    "pipeline/builds/directory.py": "it masks the log, and the reserve is random",
    "clusters/embedded/": "it writes to the cluster's private folder",
    "clusters/kind.py": "it writes to the cluster's private folder",
    "operators/manifests.py": "it writes kustomize's input",
    "operators/charts.py": "it writes Helm's input",
    "operators/build_cache.py": "it copies programs",
    "airflow/server.py": "it writes to Airflow's private folder",
    "airflow/step_server.py": "it writes to Airflow's private folder",
    "airflow/keeper.py": "it writes to Airflow's private folder",
    "pipeline/builds/heartbeat.py": "it opens the guardian's log, which `terminal` writes",
    "pipeline/engine/admission.py": "it writes amounts of resources to a lock file",
    "reports/github.py": "it masks the summary before it escapes it",
    "config/settings_page.py": "it generates a page of the docs",
    "kube/schemas.py": "it generates a file of the source",
    "kube/crds.py": "it generates a file of the source",
}


def list_outputs(source):
    """Yield each name by which the source prints or writes a file by itself."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and node.attr in ("stdout", "stderr") and ast.unparse(node.value) == "sys":
            yield node.attr
        if not isinstance(node, ast.Call):
            continue
        name = ast.unparse(node.func).rpartition(".")[2]
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        modes = {each.value for each in arguments if isinstance(each, ast.Constant)}
        if name in PRINTERS | WRITERS or (name == "open" and modes & {"w", "wb", "a", "ab", "x", "xb"}):
            yield name


def test_only_the_listed_modules_print_or_write_by_themselves():
    places = {
        (f"{path.relative_to(PACKAGE)}:{name}", tuple(MAY_PRINT if name in PRINTERS else MAY_WRITE))
        for path in PACKAGE.rglob("*.py")
        for name in list_outputs(path.read_text())
    }
    unlisted = sorted(place for place, allowed in places if not place.startswith(allowed))
    assert unlisted == [], "use files.replace or terminal.write_output, which mask secrets"


@pytest.mark.parametrize(
    "line", ["print(a)", "sys.stdout.buffer.write(a)", "typer.echo(a)", "(b / 'c').write_text(a)", "b.open(mode='w')"]
)
def test_a_way_round_is_noticed(line):
    assert list(list_outputs(line))
