"""An upgrade that could show nothing, or that could do harm, is refused before there is a cluster."""

import io
import json
import tarfile
from pathlib import Path

import pytest

from harness.config import settings
from harness.containers.image_map import ImageMap
from harness.host import dirs
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.model import outcomes
from harness.model.causes import Blame
from harness.model.failures import HarnessError
from harness.operators.installation import Installation
from harness.pipeline.builds import rerun
from harness.pipeline.builds.plan import make_plan
from harness.pipeline.engine import executor, finalize
from harness.pipeline.steps import upgrade
from harness.tools.upgrade import cases
from tests.support import builds, operators, specs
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


def test_the_suite_upgrades_also_when_it_is_named_by_its_path():
    folder = str(dirs.get_bundled("test_specs", "upgrade"))
    assert make_plan(settings.load(SOUND | {"specs": [folder], "cluster": "embedded"}), {}).needs.upgrades


def test_an_upgrade_cannot_be_repeated():
    assert "--repeat" in run_step(repeat=2).summary


def write_release(name):
    """Write the reference operator's manifests, with one more object to tell them apart."""
    extra = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    return specs.write(f"{name}.yaml", *operators.reference_manifests().values(), extra)


def test_two_releases_that_run_the_same_images_are_refused_unless_that_is_meant():
    both = {"upgrade_from": write_release("old"), "upgrade_from_image": None, "operator": write_release("new")}
    assert "run the same images" in run_step(**both).summary
    assert not run_step(**both, operator_image="pinned")


def save_image(file, name, code):
    with tarfile.open(file, "w") as archive:
        content = json.dumps([{"RepoTags": [name], "Config": code}]).encode()
        member = tarfile.TarInfo("manifest.json")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return f'cp {file} "$OUTPUT"'


@pytest.mark.parametrize("is_built", [True, False])
def test_a_built_image_may_not_take_the_name_of_the_other_releases(is_built):
    def load_images(name):
        earlier = {"upgrade_from_image": "example.com/operator:1"}
        if is_built:
            earlier = {"upgrade_from_build": save_image("old.tar", "example.com/operator:1", "old")}
        chosen = {"specs": ["upgrade"], "upgrade_from": "reference", "cluster": "embedded", "offline": True}
        build = builds.open_build(**chosen, **earlier, operator_build=save_image("new.tar", name, "new"))
        try:
            assert not executor.run_case(build, outcomes.BUILD_OPERATOR).failure
            upgrade.find_earlier_images(build, Kube(None, Deadline(60)))
        finally:
            finalize.finish(build)

    load_images("example.com/operator:2")
    with pytest.raises(HarnessError, match=r"both releases call their image example\.com/operator:1"):
        load_images("example.com/operator:1")


def test_an_upgrade_fails_if_its_tests_can_carry_no_job():
    # Volcano's Job cannot be suspended.
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    source = specs.write("crd.yaml", crd | {"metadata": {"name": "jobs.batch.volcano.sh"}})
    chosen = {"specs": ["upgrade"], "select": ["*suspended*"], "upgrade_from": source, "operator": source}
    with FakeApi(lambda _: (200, {})) as api:
        build = builds.open_build(**chosen, cluster="existing", kubeconfig=str(api.kubeconfig(Path.cwd())))
        build.state.store(ImageMap(replacements={}, loaded=(), unfetched={}, offline=True))
        build.state.store(Installation(is_earlier_release=True))
        with pytest.raises(HarnessError, match="no job can be carried across"):
            cases.TOOL.run(cases.APPLY, build, Deadline(5), 1)
        finalize.finish(build)


def test_another_operator_is_not_upgraded_to_the_reference_one_for_lack_of_a_flag():
    theirs = operators.reference_manifests()
    next(obj for obj in theirs.values() if obj["kind"] == "Deployment")["metadata"]["name"] = "theirs"
    assert "no --operator" in run_step(upgrade_from=specs.write("theirs.yaml", *theirs.values())).summary
