"""These listeners store what people do to a run, and write its note, which a task cannot do."""

import re
from collections.abc import Sequence
from typing import Any

from airflow.listeners import hookimpl

from harness.airflow import addresses
from harness.airflow.contract import NOTE_XCOM, TAG
from harness.model import outcomes

# This is the size of Airflow's column.
_MAX_CHARACTERS = 1000
_MAX_SUMMARY_CHARACTERS = 160
_ROOM_FOR_COUNT = 20


def format_failures(failures: Sequence[tuple[str, str, str]]) -> list[str]:
    """Return a line of Markdown for each failure, which is a case, a cause and a summary."""
    lines = []
    for case, cause, summary in failures:
        cut = summary if len(summary) <= _MAX_SUMMARY_CHARACTERS else summary[:_MAX_SUMMARY_CHARACTERS] + "…"
        lines.append(f"{_quote(case)} failed with {_quote(cause)}: {_quote(cut)}")
    return lines


def format_note(lines: Sequence[str], total: int, link: str) -> str:
    """Return as many of `total` lines as fit. The link comes first, since a run's header shows only one line."""
    note = f"[Open the results]({link}): {lines[0]}\n"
    shown = 1
    for line in lines[1:]:
        if len(note) + len(line) > _MAX_CHARACTERS - _ROOM_FOR_COUNT:
            break
        note += f"\n- {line}"
        shown += 1
    return (note + (f"\n- and {total - shown} more" if total > shown else "")).rstrip()[:_MAX_CHARACTERS]


def _quote(text: str) -> str:
    # Nothing inside a code span is Markdown, so a pod's log cannot add a link or an image.
    return "`" + (re.sub(r"\s+", " ", text).replace("`", "'").strip() or "?") + "`"


@hookimpl
def on_dag_run_failed(dag_run: Any) -> None:
    _follow_run(dag_run, "failed")


@hookimpl
def on_dag_run_success(dag_run: Any) -> None:
    _follow_run(dag_run, "success")


@hookimpl
def on_task_instance_failed(previous_state: Any, task_instance: Any) -> None:
    _follow_task(previous_state, task_instance, "failed")


@hookimpl
def on_task_instance_success(previous_state: Any, task_instance: Any) -> None:
    _follow_task(previous_state, task_instance, "success")


def _follow_task(previous_state: Any, task: Any, state: str) -> None:
    # Only the API server gives no previous state, and it does so when someone marks the task.
    if previous_state is not None:
        return
    from sqlalchemy.orm import object_session

    from harness.airflow import run_state

    session = object_session(task)
    if run_state.is_of_a_job(session, task) and not run_state.has_ended(task.dag_run):
        run_state.save_task_mark(session, task, state)


def _follow_run(run: Any, state: str) -> None:
    from sqlalchemy.orm import object_session

    from harness.airflow import database, run_state

    session: Any = object_session(run)
    session.flush()
    if not run_state.is_of_a_job(session, run):
        return
    if not run_state.has_ended(run):
        # Someone has marked it, and it goes on until its teardowns have run.
        run_state.save_run_mark(session, run, state)
        return
    # A note that someone has written or edited is theirs.
    if run.note and not _has_our_note(run):
        return
    remarks = run_state.list_remarks(session, run.dag_id, run.run_id)
    pushed = database.read_xcom(session, run.dag_id, run.run_id, outcomes.FINISH.name, NOTE_XCOM)
    if lines := [*remarks, *pushed.get("lines", ())]:
        run.note = format_note(lines, len(remarks) + pushed.get("total", 0), addresses.make_tab_path(run))
        run.dag_run_note.user_id = TAG
    else:
        run.dag_run_note = None


@hookimpl
def on_dag_run_running(dag_run: Any) -> None:
    # The run was cleared, and gets another note when it ends.
    if dag_run.clear_number and _has_our_note(dag_run):
        dag_run.dag_run_note = None


def _has_our_note(dag_run: Any) -> bool:
    return bool(dag_run.dag_run_note and dag_run.dag_run_note.user_id == TAG)
