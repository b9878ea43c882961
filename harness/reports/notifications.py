"""A message for a webhook, in Slack's format, when a job turns red, dies, stops running or recovers."""

import datetime
import html
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from xml.etree import ElementTree

from harness.model import redaction
from harness.model.failures import error
from harness.model.objects import Json, dig
from harness.model.stored import Stored
from harness.model.text import printable, shorten
from harness.reports import prow
from harness.stores.store import Store, is_bucket, web_address

State = Literal["green", "red", "dead", "stopped"]

_PAGE = f"{prow.ARTIFACTS}/{prow.PAGE}"
_HEADLINES = {"green": "has recovered", "red": "has turned red", "dead": "died before it could report"}
# For a run that waits in Airflow's queue.
GRACE_SECONDS = 3600
_MOST_LISTED = 10
_POST_SECONDS = 15


class Standing(Stored, frozen=True):
    """What people were last told."""

    state: State = "green"
    watched_since: float


def link_to(results: str, path: str, template: str | None) -> str:
    if template:
        return template.replace("{path}", path)
    if is_bucket(results):
        return f"{web_address(results)}/{path}/{_PAGE}"
    return Path(results, path, _PAGE).as_uri()


@dataclass(frozen=True)
class Watch:
    store: Store
    job: prow.Job
    longest_gap: int
    link_template: str | None

    def look(self, now: float) -> tuple[Standing, str | None]:
        """The job's standing, with a message if that has changed."""
        stored = self.store.read(self._memory)
        told = Standing.from_bytes(stored, f"{self.store.url}/{self._memory}") if stored else None
        told = told or Standing(watched_since=now)
        ids = sorted(filter(str.isdecimal, self.store.folders(self.job.builds_folder)), key=int, reverse=True)
        builds = [f"{self.job.builds_folder}/{build_id}" for build_id in ids]

        starts = (self._json(f"{build}/{prow.STARTED}").get("timestamp") for build in builds)
        last_start = next((start for start in starts if isinstance(start, int)), None)
        if now - (last_start or told.watched_since) > self.longest_gap + GRACE_SECONDS:
            message = self._stopped(last_start, builds) if told.state != "stopped" else None
            return told.model_copy(update={"state": "stopped"}), message

        # The build that ends a silence speaks for the job, and not one from before it.
        for build in builds[:1] if told.state == "stopped" else builds:
            if finished := self._json(f"{build}/{prow.FINISHED}"):
                state = _state_of(finished)
                message = self._changed(state, build, finished) if state != told.state else None
                return told.model_copy(update={"state": state}), message
        return told, None

    def remember(self, standing: Standing) -> None:
        self.store.update(self._memory, lambda _: standing.to_bytes())

    @property
    def _memory(self) -> str:
        # Outside logs/, where dashboards take everything for a build.
        return f"notified/{self.job.name}.json"

    def _stopped(self, last_start: int | None, builds: list[str]) -> str:
        if not last_start:
            return f"*{self.job.name}* has stopped running: it has a schedule, and no build."
        when = datetime.datetime.fromtimestamp(last_start, datetime.UTC)
        return (
            f"*{self.job.name}* has stopped running: its last build began at {when:%F %R} UTC.\n{self._link(builds[0])}"
        )

    def _changed(self, state: State, build: str, finished: Json) -> str:
        commit = dig(finished, "metadata", prow.COMMIT_FACT)
        lines = [f"*{self.job.name}* {_HEADLINES[state]}{f' at {_text(str(commit)[:12])}' if commit else ''}."]
        failures = self._failures(build)
        # A test that never ran only repeats the step that stopped it.
        failures = [failure for failure in failures if ": not run," not in failure[1]] or failures
        lines += [f"• {_text(name)}: {_text(message)}" for name, message in failures[:_MOST_LISTED]]
        if unlisted := len(failures[_MOST_LISTED:]):
            lines.append(f"• and {unlisted} more")
        return "\n".join([*lines, self._link(build)])

    def _failures(self, build: str) -> list[tuple[str, str]]:
        found = []
        for suite in ("runner", "tests"):
            try:
                root = ElementTree.fromstring(self.store.read(f"{build}/{prow.ARTIFACTS}/junit_{suite}.xml") or b"")
            except ElementTree.ParseError:
                continue
            found += [
                (case.get("name", ""), failure.get("message", ""))
                for case in root.iter("testcase")
                for failure in case.iter("failure")
            ]
        return found

    def _link(self, build: str) -> str:
        address = html.escape(link_to(self.store.url, build, self.link_template), quote=False)
        return f"<{address}|Build {build.rpartition('/')[2]}>"

    def _json(self, name: str) -> Json:
        try:
            return dict(json.loads(self.store.read(name) or b"{}"))
        except (ValueError, TypeError):
            return {"damaged": True}


def _state_of(finished: Json) -> State:
    if finished.get("passed") is True:
        return "green"
    return "dead" if "harness-killed" in str(dig(finished, "metadata", "causes")) else "red"


def _text(text: str) -> str:
    # Slack reads <!channel> as a mention, and a pod's log may say anything.
    return html.escape(shorten(" ".join(printable(redaction.redact(text)).split()), 300), quote=False)


def post(webhook: str, message: str) -> None:
    import requests

    redaction.protect(webhook)
    try:
        redaction.protect(urlsplit(webhook).path)
        body = {"text": message, "unfurl_links": False}
        response = requests.post(webhook, json=body, timeout=_POST_SECONDS, allow_redirects=False)
    except (requests.RequestException, ValueError) as problem:
        raise error("notification-failed", f"the webhook could not be reached: {type(problem).__name__}") from None
    if response.status_code >= 300:
        raise error(
            "notification-failed", f"the webhook answered {response.status_code}", [shorten(response.text, 300)]
        )
