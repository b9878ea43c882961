"""Say where a job's ranks are: equal stacks together, and the rank that differs first."""

import re
from collections import defaultdict
from collections.abc import Sequence

from harness.model.causes import CAUSES
from harness.model.failures import Failure
from harness.model.redaction import redact
from harness.model.sections import Section
from harness.model.stacks import RankStack, StackFrame, Stacks
from harness.model.text import make_printable, shorten

# After this many seconds without output, more time is not what a job is likely to need.
_SILENT_SECONDS = 30
_MOST_GROUPS = 10
_MOST_NAMES = 4
_INSTALLED = re.compile(r".*/((site|dist)-packages|lib/python[\d.]+)/")
# In these packages a rank waits for other ranks, or for its workers.
_COLLECTIVE = re.compile(r"/(distributed|distribute|horovod|autograd|nn/parallel|utils/data)/")
_Group = Sequence[RankStack]


def explain_stall(stacks: Stacks) -> Failure:
    """Return the failure, to which `add_stacks` adds the evidence."""
    groups = _group(stacks)
    first = groups[0]
    summary = f"{_name(first)} {_describe(first[0])}"
    if len(groups) == 1 and len(first) > 1:
        summary = f"every rank {_describe(first[0])}"
    elif len(groups) > 1:
        summary += f", while {_name(groups[1])} {_describe(groups[1][0])}"
    silence = f"no output for {stacks.silence:.0f} s, and " if stacks.silence else ""
    remedy = None if len(groups) > 1 else "Find what that line waits for, and why it never comes."
    return Failure.of("stalled", f"{silence}no progress: {summary}", remedy=remedy)


def add_stacks(failure: Failure, stacks: Stacks | None) -> Failure:
    if not stacks:
        return failure
    groups = _group(stacks)
    odd = _find_odd_group(groups)
    lines = []
    if stacks.silence >= _SILENT_SECONDS and failure.cause != "stalled":
        lines.append(f"No pod had printed anything for {stacks.silence:.0f} s.")
        where = "Find what the ranks do at the lines above" if groups else "Find what follows each replica's last line"
        advice = f"{where}, since the job had fallen silent."
        failure = failure.model_copy(update={"remedy": failure.remedy.replace(CAUSES["timed-out"].remedy, advice)})
    for group in groups[:_MOST_GROUPS]:
        lines.append(f"{_name(group)} {_describe(group[0])}" + ("  <- differs" if group is odd else ""))
    if len(groups) > _MOST_GROUPS:
        lines.append(f"record.json has {len(groups) - _MOST_GROUPS} more stacks.")
    lines += [_clean(f"No stack could be taken: {reason}.") for reason in stacks.missing[:_MOST_GROUPS]]
    return failure.model_copy(update={"evidence": (*lines, *failure.evidence)})


def make_sections(stacks: Stacks | None) -> tuple[Section, ...]:
    if not (stacks and stacks.ranks):
        return ()
    groups = _group(stacks)
    table = Section(
        title="Where each rank is",
        columns=("Ranks", "Doing", "At"),
        rows=tuple((_name(group), _describe_call(group[0]), _locate(group[0])) for group in groups[:_MOST_GROUPS]),
        failed=(0,) if _find_odd_group(groups) else (),
    )
    whole = ["\n  ".join([_name(group), *map(_format_frame, group[0].frames)]) for group in groups[:_MOST_GROUPS]]
    return table, Section(title="Stacks", text="The innermost call is first.", code="\n\n".join(whole), is_folded=True)


def _group(stacks: Stacks) -> list[_Group]:
    """Put the likeliest culprit first: a group that waits for no other rank, and then the smallest."""
    groups = defaultdict(list)
    for rank in stacks.ranks:
        groups[rank.frames].append(rank)
    return sorted(groups.values(), key=_rate)


def _rate(group: _Group) -> tuple[bool, int]:
    rank = group[0]
    return any(_COLLECTIVE.search(frame.file) for frame in rank.frames[: rank.own]), len(group)


def _find_odd_group(groups: Sequence[_Group]) -> _Group | None:
    return groups[0] if len(groups) > 1 and _rate(groups[0]) < _rate(groups[1]) else None


def _name(group: _Group) -> str:
    more = f" and {len(group) - _MOST_NAMES} more" if len(group) > _MOST_NAMES else ""
    names = _clean(", ".join(rank.name for rank in group[:_MOST_NAMES]) + more)
    return names if len(group) == 1 else f"each of {names}"


def _describe(rank: RankStack) -> str:
    return f"{_describe_call(rank)} at {_locate(rank)}"


def _describe_call(rank: RankStack) -> str:
    # A decorator's frame would hide the name that the user called.
    names = [frame.function for frame in reversed(rank.frames[: rank.own or 0])]
    called = next((name for name in names if not re.search(r"wrap|decorat|\binner$", name)), None)
    doing = "is running" if rank.is_running else "waits" if rank.sleep is None else "sleeps"
    if rank.sleep and rank.sleep >= 1:
        doing += f" for up to {rank.sleep:,.0f} s more"
    return _clean(f"{doing} in {called}()" if called else doing)


def _locate(rank: RankStack) -> str:
    return _format_frame(rank.frames[rank.own or 0]) if rank.frames else "its start"


def _format_frame(frame: StackFrame) -> str:
    return _clean(f"{_INSTALLED.sub('', frame.file)}:{frame.line} in {frame.function}")


def _clean(text: str) -> str:
    return make_printable(shorten(redact(text), 300)).replace("\n", " ")
