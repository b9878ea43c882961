"""A tool adds sections of its own to a case's card in the build's page."""

from pydantic import BaseModel


class Curve(BaseModel, frozen=True, ser_json_inf_nan="strings"):
    name: str
    # Each is a step and a loss, which need not be finite.
    points: tuple[tuple[int, float], ...]
    # It is drawn wide and pale, behind those that should follow it.
    is_baseline: bool = False


class StepMark(BaseModel, frozen=True):
    step: int
    text: str
    is_fault: bool = False


class Chart(BaseModel, frozen=True):
    curves: tuple[Curve, ...]
    marks: tuple[StepMark, ...] = ()


class Section(BaseModel, frozen=True):
    """The page shows whichever parts it has, in this order, and all of them as text."""

    title: str
    # Words in backticks are shown as code.
    text: str = ""
    chart: Chart | None = None
    # These are numbered.
    steps: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    # These are the indexes, from 0, of the steps or rows that failed.
    failed: tuple[int, ...] = ()
    code: str = ""
    # One click selects all of a command.
    is_command: bool = False
    # The code is the body of a unified diff.
    is_diff: bool = False
    # Its title spans the card, and the sections up to the next such one belong to it.
    is_heading: bool = False
    # The sections say at length what the failure's evidence says, so the page folds that.
    repeats_evidence: bool = False
    # Only its text is shown until the reader opens it.
    is_folded: bool = False


def describe_replay(spec: str, path: str, command: str) -> list[Section]:
    """Show a spec that a tool has saved at this path of the artifacts, and the command that runs it."""
    return [
        Section(title="Spec", text=f"`artifacts/{path}`", code=spec.rstrip(), is_folded=True),
        Section(title="Run it again", code=command, is_command=True),
    ]
