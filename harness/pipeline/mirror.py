"""Copying a build to its bucket. Everything is written locally first, so an outage loses nothing."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness.host import files, locks, places
from harness.host.deadline import Deadline
from harness.host.threads import side_by_side
from harness.model.failures import HarnessError, error
from harness.pipeline import folder
from harness.pipeline.build import Build
from harness.reports import prow
from harness.stores.local import LocalStore
from harness.stores.store import is_bucket, open_store

PLAN = f"{prow.ARTIFACTS}/{folder.PLAN}"
LEASE = f"{prow.ARTIFACTS}/{folder.LEASE}"
_UPLOADERS = 8


def spool() -> Path:
    return places.state_dir() / "spool"


def local_root(results: str) -> Path:
    if not is_bucket(results):
        return Path(results)
    places.private_folder(places.state_dir(), "spool")
    return spool() / results.removeprefix("gs://")


class Mirror:
    def __init__(self, build: Build, patience: float) -> None:
        assert build.bucket
        self._build = build
        self._patience = patience
        self._remote = open_store(build.bucket, patience)
        self._ledger_path = build.folder.state / ".uploaded"

    def claim(self) -> bool:
        """Whether the build's id is ours. No two plans are alike, as each names its own cluster."""
        return self._remote.create(self._remote_name(PLAN), (self._build.folder.root / PLAN).read_bytes())

    def is_complete(self) -> bool:
        ledger = self._read_ledger()
        return prow.FINISHED in ledger and not self._changed(ledger)

    def push(self, finished_json: bytes | None = None) -> None:
        """Upload what has changed. finished.json, given or found, goes last."""
        build = self._build
        with self._ledger() as ledger:
            # Read before the other files, so that they are no older than it.
            finished_json = files.read(build.folder.finished) or finished_json
            if PLAN not in ledger:
                if not self.claim():
                    raise error("results-unwritable", f"another build has taken {self._remote_name('')}")
                self._upload([prow.STARTED], ledger)
                prow.announce(self._remote, build.settings.job, build.plan.build_id)
                ledger[PLAN] = self._stamp(PLAN)

            try:
                self._upload_changes(ledger)
            except HarnessError:
                # Green must wait for its evidence. Without red, dashboards would show the build as running.
                if finished_json and not prow.says_passed(finished_json):
                    self._publish(finished_json)
                raise
            if finished_json and ledger.get(prow.FINISHED) != finished_json.decode():
                self._publish(finished_json)
                ledger[prow.FINISHED] = finished_json.decode()

    def _upload_changes(self, ledger: dict[str, str]) -> None:
        changed = sorted(self._changed(ledger), key=lambda name: not name.endswith(".xml"))
        shares = [changed[start::_UPLOADERS] for start in range(min(_UPLOADERS, len(changed)))]
        side_by_side(partial(self._upload, share, ledger) for share in shares)

    def mark_downloaded(self) -> None:
        with self._ledger() as ledger:
            ledger.update({name: self._stamp(name) for name in self._changed(ledger) if name != PLAN})

    def _publish(self, finished_json: bytes) -> None:
        # Red may replace green, as when a green upload landed and we never learnt of it. Never the reverse.
        name = self._remote_name(prow.FINISHED)
        if not prow.says_passed(finished_json):
            self._remote.write(name, finished_json)
        elif not self._remote.create(name, finished_json):
            remedy = "If this host can be cut off from the bucket for so long, raise lease_seconds."
            raise error("results-unwritable", "the build had already been closed from elsewhere", remedy=remedy)

    def _upload(self, names: list[str], ledger: dict[str, str]) -> None:
        for name in names:
            stamp = self._stamp(name)
            self._remote.write(self._remote_name(name), (self._build.folder.root / name).read_bytes())
            ledger[name] = stamp

    def _changed(self, ledger: dict[str, str]) -> list[str]:
        names = LocalStore(self._build.folder.root).files("")
        return [name for name in names if name != prow.FINISHED and ledger.get(name) != self._stamp(name)]

    def _stamp(self, name: str) -> str:
        status = (self._build.folder.root / name).stat()
        return f"{status.st_ino}/{status.st_mtime_ns}/{status.st_size}"

    def _remote_name(self, name: str) -> str:
        return f"{self._build.path_in_results}/{name}"

    def _read_ledger(self) -> dict[str, str]:
        try:
            return dict(json.loads(files.read(self._ledger_path) or b"{}"))
        except ValueError:
            return {}

    @contextmanager
    def _ledger(self) -> Iterator[dict[str, str]]:
        """What has been uploaded. One uploader at a time, or an old version could land after a new one."""
        with locks.locked(self._build.folder.state / ".uploading", Deadline(self._patience + 30)):
            ledger = self._read_ledger()
            try:
                yield ledger
            finally:
                if ledger != self._read_ledger():
                    self._build.folder.write(self._ledger_path, json.dumps(ledger).encode())
