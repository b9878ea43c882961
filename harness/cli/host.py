"""These commands manage what the harness keeps on this host: clusters, images and the cache."""

import datetime
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option


def doctor() -> None:
    """Say what this host can do, and how to fix what it cannot, and check harness.toml."""
    from harness.host import terminal
    from harness.host.deadline import Deadline
    from harness.model.text import make_printable
    from harness.tools.doctor import can_run, check_host

    findings = check_host(Deadline(120))
    for name, finding in findings.items():
        mark = "-" if finding.is_optional else "NO"
        if finding.is_fine:
            mark = "ok"
        terminal.write_output(make_printable(f"{mark:4} {name:18} {finding.text}"))
        if finding.remedy:
            terminal.write_output(make_printable(f"{'':23} {finding.remedy}"))
    raise Exit(0 if can_run(findings) else 1)


def start_cluster(
    hours: Annotated[float, Option(min=0.001, max=24 * 90, help="The cluster stops by itself after this.")] = 8,
    nodes: Annotated[str | None, Option(metavar="N", help="How many nodes it has. Default: 1.")] = None,
    kubernetes_version: Annotated[str | None, Option(metavar="VERSION", help="Its version, such as 1.31.")] = None,
    gpus: Annotated[
        str | None,
        Option(metavar="WHICH", envvar="TFJOB_HARNESS_GPUS", help="auto, none, share:N or fake:N. Default: auto."),
    ] = None,
    egress: Annotated[bool, Option("--egress", help="Let its pods out.")] = False,
    mount: Annotated[
        list[str] | None,
        Option(metavar="DIR[:AT[:rw]]", help="Show a folder of this host to hostPath volumes. Repeatable."),
    ] = None,
    offline: Annotated[
        bool,
        Option(
            "--offline",
            envvar="TFJOB_HARNESS_OFFLINE",
            help="Reach only loopback and the package sources, even with --egress.",
        ),
    ] = False,
) -> None:
    """Start an embedded cluster, and print its kubeconfig's path once a pod can run."""
    from harness.clusters.embedded.provider import EmbeddedProvider
    from harness.config import settings
    from harness.host import network, terminal
    from harness.host.deadline import Deadline
    from harness.pipeline.builds.plan import make_cluster_handle

    terminal.show_log()
    offline = offline or network.is_offline()
    shape = {"nodes": nodes, "kubernetes_version": kubernetes_version, "gpus": gpus, "egress": egress, "mount": mount}
    chosen = settings.load(shape | {"cluster": "embedded", "offline": offline}, base={})
    if egress and offline:
        terminal.show("     note: --egress is off, because of --offline")
    handle = make_cluster_handle(chosen, "embedded", hours * 3600, is_open_ended=True)
    cluster = EmbeddedProvider(handle.model_copy(update={"kept": True}))
    try:
        cluster.create(Deadline(1200))
    except BaseException:
        cluster.delete(Deadline(60))
        raise
    kubeconfig, kubectl = (shlex.quote(str(p)) for p in (cluster.kubeconfig(), cluster.find_kubectl()))
    terminal.show(
        f"PASS {handle.name} is up for {hours:g} hours. Next:\n"
        f"     {kubectl} --kubeconfig {kubeconfig} get nodes\n"
        f"     tfjob-harness run --cluster existing --kubeconfig {kubeconfig} --operator reference\n"
        f"     tfjob-harness cluster down {handle.name}"
    )
    terminal.write_output(str(cluster.kubeconfig()))


def delete_clusters(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="The clusters to delete. Default: the one kept cluster.")
    ] = None,
    every: Annotated[bool, Option("--all", help="Delete every kept cluster.")] = False,
) -> None:
    """Stop clusters and remove their files. A running build's cluster goes only if it is named."""
    from harness.clusters import registry
    from harness.clusters.providers import get_local_provider
    from harness.host import terminal
    from harness.host.deadline import Deadline
    from harness.model.failures import bad_input

    known = {entry.handle.name: get_local_provider(entry.handle) for entry in registry.list_entries()}
    chosen = names or [name for name, cluster in known.items() if cluster.handle.kept]
    if unknown := [name for name in chosen if name not in known]:
        raise bad_input(f"there is no cluster named {unknown[0]}", remedy="See `tfjob-harness cluster list`.")
    if sum(known[name].is_running() for name in chosen) > 1 and not (names or every):
        raise bad_input("there are several clusters", chosen, remedy="Name one, or pass --all.")
    for name in chosen:
        known[name].delete(Deadline(60))
    terminal.show(f"Removed {', '.join(chosen)}." if chosen else "There is no kept cluster.")


def list_clusters() -> None:
    """Print each cluster's name, state, expiry and kubeconfig."""
    from harness.clusters import registry
    from harness.clusters.providers import get_local_provider
    from harness.host import terminal

    for entry in registry.list_entries():
        cluster = get_local_provider(entry.handle)
        state = "kept" if entry.handle.kept else "in-a-build"
        if not cluster.is_running():
            state = "stopped"
        expiry = datetime.datetime.fromtimestamp(entry.handle.expires_at).isoformat(timespec="minutes")
        terminal.write_output(f"{entry.handle.name}  {state:10}  {expiry}  {cluster.kubeconfig()}")


def push_images(
    registry: Annotated[str | None, Argument(help="HOST/PATH. Default: the setting image_registry.")] = None,
    image: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Push only this image, such as tensorflow-gpu or build:NAME. Repeatable."),
    ] = None,
) -> None:
    """Build the images and push them, for clusters that cannot load them. Each one's name is printed."""
    from harness.config import settings
    from harness.containers import builtin, references, registries
    from harness.host import terminal
    from harness.host.deadline import Deadline
    from harness.model.failures import bad_input
    from harness.pipeline.steps.images import can_build, choose_recipe, select_custom
    from harness.specs.problems import suggest

    terminal.show_log()
    chosen = settings.load({"image_registry": registry})
    if not chosen.image_registry:
        raise bad_input("no registry is named", remedy="Give one, or set image_registry in harness.toml.")
    known = {each.name: each for each in builtin.IMAGES.values() if can_build(each, chosen)}
    names = [*(references.BUILD_SCHEME + name for name in chosen.build), *known]
    if unknown := [name for name in image or [] if name not in names]:
        raise bad_input(f"there is no image {unknown[0]}", remedy=f"Correct the name: {suggest(unknown[0], names)}")
    known |= select_custom(set(image or names) - known.keys(), chosen, Path.cwd(), Deadline(3600))
    for each in (known[name] for name in image or names):
        target = each.reference_in(chosen.image_registry)
        registries.push(choose_recipe(each, chosen), target, Deadline(3600), offline=chosen.offline)
        terminal.write_output(target)
    terminal.show(f'To use them, put this in harness.toml: image_registry = "{chosen.image_registry}"')


def clean_cache() -> None:
    """Remove the cache. The next run fetches and builds what it needs again."""
    from harness.clusters.embedded.namespaces import remove_tree
    from harness.host import cache, dirs, terminal
    from harness.host.deadline import Deadline

    cache.clean(lambda folder: remove_tree(folder, Deadline(600)))
    terminal.show(f"Removed the cache in {dirs.get_cache_dir()}.")
