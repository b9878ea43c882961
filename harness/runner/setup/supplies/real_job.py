"""Keep a trial on an existing cluster from meeting the real job, whose name its manifest may spell out."""

import re
from collections.abc import Iterator

from harness.model.changes import JobChange
from harness.model.kinds.registry import get_kind
from harness.model.objects import Json, dig, get_name, list_containers
from harness.specs.fitting import commands


def keep_apart(job: Json, companions: list[Json], own_name: str) -> Iterator[JobChange]:
    """Change the job and its companions in place. `own_name` is the one that the trial will have."""
    name, kind = get_name(job), get_kind(job)
    roles = "|".join(re.escape(role.lower()) for role in (*kind.get_roles(job), "node"))
    host = re.compile(rf"(?<![\w.-]){re.escape(name)}(-(?:{roles})-(?:\d|\$|\{{))")
    before = repr((job, companions))

    def rename(text: str) -> str:
        return host.sub(rf"{own_name}\1", text)

    for container in (*list_containers([job, *companions]), *kind.list_image_overrides(job)):
        commands.set_text(container, rename(commands.get_text(container)))
        commands.rewrite_variables(container, ".*", lambda _, value: rename(value))
    for files in (
        obj["data"] for obj in companions if obj["kind"] == "ConfigMap" and isinstance(obj.get("data"), dict)
    ):
        files.update({key: rename(text) for key, text in files.items() if isinstance(text, str)})
    elastic = dig(job, "spec", "elasticPolicy", default={})
    if isinstance(elastic.get("rdzvHost"), str):
        elastic["rdzvHost"] = rename(elastic["rdzvHost"])
    if repr((job, companions)) != before:
        yield JobChange(f"gave it the addresses of its own pods, in place of those of {name}")
    # At a server that the site shares, ranks with the same id would join the real job.
    if elastic.get("rdzvId") or elastic.get("rdzvHost"):
        elastic["rdzvId"] = own_name
        yield JobChange("gave its rendezvous an id of its own")
    for container in list_containers(job):
        text = commands.get_text(container)
        commands.set_text(container, commands.rewrite_flags(text, "--rdzv[-_]id", lambda *_: own_name))
        if commands.get_text(container) != text:
            yield JobChange("gave its rendezvous an id of its own")
