"""An upgrade that could show nothing, or that could do harm, is refused before there is a cluster."""

from pathlib import Path

import pytest

from harness.config import settings
from harness.model import outcomes
from harness.model.causes import Blame
from harness.model.failures import HarnessError
from harness.pipeline.builds import rerun
from harness.pipeline.builds.plan import make_plan
from harness.pipeline.engine import executor, finalize
from tests.support import builds, specs
from tests.support.fake_api import FakeApi

SOUND = {"specs": ["upgrade"], "upgrade_from": "reference", "upgrade_from_image": "example.com/operator:1"}


def run_step(step=outcomes.PLAN, **chosen):
    build = builds.open_build(**SOUND | {"cluster": "embedded"} | chosen)
    failure = executor.run_case(build, step).failure
    finalize.finish(build)
    return failure


@pytest.mark.parametrize(
    ("chosen", "said"),
    [
        ({"upgrade_from": None}, "need --upgrade-from"),
        ({"upgrade_from": "none"}, "installs both releases"),
        ({"cluster": "existing"}, "installs both releases"),
        ({"upgrade_from_build": "make"}, "--upgrade-from-image or --upgrade-from-build, not both"),
        ({"upgrade_from": "kubeflow@main", "upgrade_from_image": None}, "give --upgrade-from-image"),
    ],
)
def test_settings_that_name_no_whole_release_are_refused(chosen, said):
    with pytest.raises(HarnessError, match=said):
        settings.load(SOUND | chosen)


@pytest.mark.parametrize(
    ("chosen", "said"),
    [
        ({"upgrade_from": None}, "the suite upgrade has no earlier release"),
        ({}, "have the same manifests and images"),
        ({"upgrade_from": "kubeflow@v1.8.1", "offline": True}, "the earlier release"),
        ({"upgrade_from": "nowhere.yaml"}, "the earlier release: "),
    ],
)
def test_an_upgrade_without_two_releases_fails_its_plan(chosen, said):
    failure = run_step(upgrade_from_image=None, **chosen)
    assert said in failure.summary
    assert failure.exit_code == 2


def test_someone_elses_cluster_is_not_upgraded_without_consent():
    with FakeApi(lambda _: (200, {})) as api:
        existing = {"cluster": "existing", "kubeconfig": str(api.kubeconfig(Path.cwd())), "operator": "reference"}
        assert run_step(**existing).cause == "consent-missing"
        assert not run_step(**existing, allow_disruptive=True)


def test_an_earlier_release_that_does_not_build_is_not_the_new_ones_fault():
    failure = run_step(outcomes.BUILD_OPERATOR, upgrade_from_image=None, upgrade_from_build="exit 3")
    assert (failure.cause, failure.blame) == ("earlier-release-failed", Blame.INFRASTRUCTURE)


def test_the_upgrade_comes_first_whatever_is_selected_and_can_be_run_again():
    chosen = {
        "specs": ["upgrade", specs.write("job.yaml", specs.job("mine"))],
        "select": ["mine"],
        "cluster": "embedded",
    }
    plan = make_plan(settings.load(SOUND | chosen), {})
    assert [test.name for test in plan.tests] == ["upgrade-applies-the-new-release", "mine"]
    command = rerun.format_test_command(plan, plan.tests[1], None)
    assert "tfjob-harness run " in command
    assert "--upgrade-from reference --upgrade-from-image example.com/operator:1" in command
    assert "TOOL" not in command
