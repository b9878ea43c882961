"""Which of the host's user ids the cluster runs as. Its root is never the host's root."""

import os
import pwd
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.host import commands, files
from harness.host.deadline import Deadline
from harness.model.failures import error

_COUNT = 65536
# For root with no entry in /etc/subuid: above what useradd and systemd hand out.
_UNCLAIMED_START = 0x70000000


@dataclass(frozen=True)
class IdMap:
    """Rows of (first id inside, first id outside, count)."""

    users: tuple[tuple[int, int, int], ...]
    groups: tuple[tuple[int, int, int], ...]

    @classmethod
    def for_this_user(cls) -> Self:
        return cls(_rows(Path("/etc/subuid"), os.geteuid()), _rows(Path("/etc/subgid"), os.getegid()))

    def hand_over(self, path: Path) -> None:
        """Give a folder to the cluster's root."""
        os.chown(path, self.users[0][1], self.groups[0][1])

    def apply(self, pid: int, deadline: Deadline) -> None:
        for kind, rows in (("uid", self.users), ("gid", self.groups)):
            if os.geteuid() == 0:
                Path(f"/proc/{pid}/{kind}_map").write_text("".join("{} {} {}\n".format(*row) for row in rows))
                continue
            if not shutil.which(helper := f"new{kind}map"):
                remedy = "Install it: sudo apt-get install uidmap (on Fedora, shadow-utils)."
                raise error("host-unsupported", f"the embedded cluster needs {helper}", remedy=remedy)
            numbers = [str(number) for row in rows for number in row]
            commands.run([helper, str(pid), *numbers], deadline, doing="map ids", cause="host-unsupported")


def _rows(table: Path, own_id: int) -> tuple[tuple[int, int, int], ...]:
    start = subordinate_start((files.read(table) or b"").decode(errors="replace"), _user_names())
    if os.geteuid() == 0:
        return ((0, start or _UNCLAIMED_START, _COUNT),)
    if not start:
        user, span = _user_names()[0], "1000000-1065535"
        remedy = f"Choose a free range and run: sudo usermod --add-subuids {span} --add-subgids {span} {user}"
        raise error("host-unsupported", f"{table} gives {user} no range of {_COUNT} ids", remedy=remedy)
    return ((0, own_id, 1), (1, start, _COUNT))


def subordinate_start(table: str, names: list[str]) -> int | None:
    for line in table.splitlines():
        match line.strip().split(":"):
            case [name, start, count] if name in names and (start + count).isdigit() and int(count or 0) >= _COUNT:
                return int(start or 0)
    return None


def _user_names() -> list[str]:
    try:
        return [pwd.getpwuid(os.geteuid()).pw_name, str(os.geteuid())]
    except KeyError:
        return [str(os.geteuid())]
