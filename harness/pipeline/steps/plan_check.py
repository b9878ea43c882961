"""The step `plan` reports everything that can be found wrong before a cluster is paid for."""

from harness.containers import archives
from harness.containers.image_map import find_image_names
from harness.formats.prow import COMMIT_KEY
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.failures import HarnessError
from harness.model.outcomes import Outcome
from harness.model.text import pluralise
from harness.operators.charts import NeedsCluster
from harness.operators.manifests import list_running_objects
from harness.pipeline.builds import offline, supplies
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import addons, images, known_failures, upgrade
from harness.pipeline.steps.operator_source import OperatorSource
from harness.pipeline.steps.results import publish


def check_plan(build: Build, deadline: Deadline) -> Outcome:
    build.folder.hold_reserve()
    if build.plan.problem:
        raise HarnessError(build.plan.problem)
    offline.check_sources(build.settings)
    build.provider.check_plan()
    operator = OperatorSource(build, deadline)
    try:
        rendered = addons.render(build, None, deadline)
        objects = [*operator.render_manifests(None), *(obj for addon in rendered for obj in addon.objects)]
        operator_images = find_image_names(list_running_objects(objects))
    except NeedsCluster as problem:
        said = " ".join(problem.failure.evidence[1:2])
        log.info("     note: the chart asks about its cluster, so it will be tried again with one. Helm said: %s", said)
        operator_images = set()
    facts = upgrade.check_plan(build, deadline)
    test_images = images.find_test_images(build.specs.values(), build.settings, has_gpu=True)
    images.select_custom(operator_images | test_images, build.settings, build.plan.working_folder, deadline)
    if not build.plan.cluster.capabilities.loads_images:
        images.check_needs_no_loading(build.settings, operator_images, test_images)
    for archive in build.settings.load_image:
        archives.from_archive(archive)
    of_specs = [notice for spec in build.specs.values() for notice in supplies.list_notices(spec, build.settings)]
    of_specs += images.find_unreplaced_bases(test_images, build.settings)
    for notice in (*build.plan.notices, *dict.fromkeys(of_specs), *known_failures.list_notices(build)):
        log.info("     note: %s", notice)
    if build.plan.under_prow:
        log.info("     note: Prow publishes this build, so results go to $ARTIFACTS alone")
    publish(build, deadline)
    note = f"{pluralise(len(build.plan.tests), 'test')}, build {build.plan.build_id}"
    if operator.commit:
        return Outcome(note=f"{note}, operator at {operator.commit[:12]}", facts=facts | {COMMIT_KEY: operator.commit})
    return Outcome(note=note, facts=facts)
