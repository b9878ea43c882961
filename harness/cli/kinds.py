"""The commands that take no settings still have `--kind`, and heed the setting of that name."""

import os
import re
from pathlib import Path
from typing import Annotated

from typer import Option

KindFiles = Annotated[
    list[Path] | None, Option("--kind", metavar="FILE", help="A file that describes a kind of job. Repeatable.")
]


def load_kinds(given: list[Path] | None) -> None:
    # Loading the settings is slow, so it is left out where they cannot name a kind.
    file = Path("harness.toml")
    may_be_set = "TFJOB_HARNESS_KIND" in os.environ or (file.is_file() and re.search(rb"\bkind\W*=", file.read_bytes()))
    if not given and may_be_set:
        from harness.config import settings

        given = list(settings.load({}).kind)
    if given:
        from harness.specs import loading

        loading.load_kinds(given)
