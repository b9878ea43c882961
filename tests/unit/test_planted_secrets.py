"""This keeps tests/e2e/test_secrets.py whole: a new field gets a planted secret, or is declared to hold none."""

from pathlib import Path

from harness.config import settings
from harness.specs import loading
from harness.specs.schema import spec as schema
from tests.support import planted, specs
from tests.support.model_fields import list_fields_holding, list_text_fields

# These hold names, choices, paths or addresses, which are published.
HOLD_NO_SECRET = {
    "TestDocument": "name tags requires tolerates",
    "KnownFailure": "cause",
    "KnownCause": "cause",
    "OperatorChange": "image",
    "ApiFault": "hold release expire fail delay lose_answer kill_after",
    "Check": "replica service object pods services",
    "SpecStep": "scale evict partition replica object",
    "Exit": "replica",
    "Delete": "replica service object",
    "Http": "replica pod",
    "NodeFault": "kill restart drain",
    "Play": "start exit fail_init evict lose linger terminate stop",
    "Signal": "replica file",
    "SaveWait": "file",
    "Flood": "scale",
    "LogExpectation": "replica",
    "Resumes": "replica",
    "Metric": "name replica",
    "Settings": """
        specs select tag exclude_tag require rerun_failed kubeconfig context namespace kind_node_image
        kubernetes_version gpus mount operator operator_image operator_fault operator_values operator_namespace
        operator_save addon load_image image_registry docker_base_image results job_name repo base_ref base_sha pull_sha
        tool tool_options baseline claim against scratch kind upgrade_from upgrade_from_image
    """,
    "GkeOptions": "project zones machine_type gpu gpu_machine_type network subnetwork service_account cluster endpoint",
    "Site": "node_selector gpu_node_selector priority_class service_account pull_secrets labels gpu_resource",
    "ImageRecipe": "base sources pip workdir dockerfile context target",
}


def test_every_field_that_can_hold_a_secret_has_one_planted():
    Path("harness.toml").write_text(planted.SETTINGS)
    tests = planted.make_tests()
    assert len(loading.load([specs.write("tests.yaml", *tests)])) == len(tests)
    commands = dict.fromkeys(("operator_build", "upgrade_from_build"), planted.BUILD_COMMAND)
    models = [settings.load(commands | {"upgrade_from": "reference"}), *map(schema.TestDocument.model_validate, tests)]

    fields = {*list_text_fields(schema.TestDocument), *list_text_fields(settings.Settings)}
    declared = {f"{model}.{field}" for model, names in HOLD_NO_SECRET.items() for field in names.split()}

    unplanted = fields - declared - set(list_fields_holding(planted.MARK, models))
    assert unplanted == set(), "plant a value in tests/support/planted.py, or add the field to HOLD_NO_SECRET"
