"""Render a build's add-ons, install each before the operator, and look at them once the tests are over."""

from collections.abc import Callable, Iterator, Sequence

from harness.host import dirs
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.model.causes import CAUSES, Blame
from harness.model.failures import Failure, HarnessError, bad_input
from harness.model.kinds.registry import list_operated_kinds
from harness.model.objects import Json
from harness.operators import addons, gate, inspection, manifests, sources
from harness.operators.addons import Addon
from harness.operators.installation import Installation
from harness.operators.logs import OperatorLogs
from harness.pipeline.builds.build import Build

# Only a chart, and objects that name no namespace, go into this one.
NAMESPACE = "default"


def render(build: Build, kube: Kube | None, deadline: Deadline) -> list[Addon]:
    rendered: list[Addon] = []
    for number, given in enumerate(build.settings.addon):
        name, location = addons.split(given)
        source, work = location, dirs.get_state_dir() / "work" / build.plan.cluster.name / f"addon-{number}"
        try:
            if git := sources.parse_git_source(source):
                if not (work / "checkout").is_dir():
                    dirs.make_private_folder(dirs.get_state_dir(), "work", build.plan.cluster.name, work.name)
                    sources.check_out(git.url, git.ref, work / "checkout", deadline)
                location = str(work / "checkout" / git.path)
            objects = manifests.render(location, NAMESPACE, (), deadline, kube=kube, keep_in=work)
        except HarnessError as problem:
            # The error keeps its class, since a chart that needs a cluster is tried again with one.
            problem.failure = blame(name or source, problem.failure)
            raise
        name = name or addons.choose_name(source, objects)
        if name in (each.name for each in rendered):
            raise bad_input(f"two add-ons are named {name}", remedy="Name one of them, as in --addon NAME=SOURCE.")
        # The kinds that an upgrade carries are known only once both releases have been rendered.
        addons.enable_kinds(objects, list_operated_kinds() if build.plan.needs.upgrades else build.kinds)
        addons.drop_system_priority(objects)
        rendered.append(Addon(name, source, objects))
    return rendered


def install(
    kube: Kube, addon: Addon, namespace: str, apply: Callable[[Sequence[Json], str, str], Installation]
) -> None:
    """Install an add-on and wait until it is ready. Its webhooks may refuse the operator's objects until then."""
    known = addons.KNOWN.get(addon.name)
    try:
        installed = apply(addon.objects, NAMESPACE, addon.name).get_addon(addon.name)
        gate.wait_until_ready(kube, installed, namespace, [known.dry_run] if known else [])
    except HarnessError as problem:
        raise HarnessError(blame(addon.name, problem.failure)) from problem


def collect(build: Build, kube: Kube) -> Iterator[Failure]:
    """Save each add-on's logs, and yield its crash if it has had one."""
    installed = build.state.installation()
    for name in installed.addons:
        own = installed.get_addon(name)
        logs = OperatorLogs(build.plan.started_at, build.folder.save_artifact, folder=f"addons/{name}")
        for pod in inspection.list_operator_pods(kube, own):
            logs.save_now(kube, pod)
            if crash := inspection.find_crash(kube, pod, own):
                yield blame(name, crash)


def blame(name: str, failure: Failure) -> Failure:
    """Say that it is an add-on's failure, and keep it from counting against the operator under test."""
    changes: dict[str, object] = {"summary": f"the add-on {name}: {failure.summary}"}
    if failure.blame is Blame.OPERATOR:
        changes |= {"cause": "addon-failed", "blame": Blame.INFRASTRUCTURE, "remedy": CAUSES["addon-failed"].remedy}
    return failure.model_copy(update=changes)
