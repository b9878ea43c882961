"""Tell how the job that ran differs from the one that was written: in the terminal, the outcome and the page."""

import difflib

from harness.host.terminal import log
from harness.model.changes import describe_changes, list_untested
from harness.model.file_redaction import redact_file
from harness.model.outcomes import Outcome
from harness.model.sections import Section
from harness.model.text import make_printable
from harness.runner.recording.artifacts import render_yaml
from harness.specs.schema.spec import Spec


def announce(spec: Spec) -> None:
    if lines := describe_changes(spec.changes):
        heading = f"     {spec.name} is {'fitted to this cluster' if spec.is_fitted else 'changed'}:"
        log.info("%s", "\n".join([heading, *(f"       {make_printable(line)}" for line in lines)]))


def label(outcome: Outcome, spec: Spec) -> Outcome:
    if not (spec.changes and spec.original):
        return outcome
    table = Section(
        title="Fitted" if spec.is_fitted else "Changed",
        text="The job that ran is not the one that was written. Its file is as it was.",
        columns=("Change", "So this was not tested"),
        rows=tuple(dict.fromkeys((change.what, change.untested) for change in spec.changes)),
    )
    # The first two lines would name files.
    difference = [*difflib.unified_diff(_render(spec.original), _render(spec), lineterm="")][2:]
    shown = Section(title="The difference", code="\n".join(difference), is_diff=True, is_folded=True)
    update: dict[str, object] = {"sections": (*outcome.sections, table, *([shown] if difference else []))}
    if spec.is_fitted:
        update |= {"fitted": True, "untested": tuple(list_untested(spec.changes))}
        # Metrics are compared only between runs on like hardware, and a fitted job's say nothing of the whole one's.
        update["hardware"] = outcome.hardware and f"{outcome.hardware}, fitted"
    return outcome.model_copy(update=update)


def _render(spec: Spec) -> list[str]:
    text = render_yaml([spec.job, *(obj for obj in spec.companions if obj["kind"] != "Secret")])
    # Once it is lines of a difference, a short or folded secret can no longer be found.
    return redact_file("job.yaml", text.encode()).decode().splitlines()
