"""Run rattler in a process of its own, which unlike its threads can be stopped, and print progress as JSON."""

import asyncio
import os
import sys
from pathlib import Path

import rattler
from rattler.networking.middleware import MirrorMiddleware, RetryMiddleware

from harness.host import conda_mirror

_CHANNEL = "conda-forge"


def _report(done: int, total: int) -> None:
    # A single write keeps the lines of several threads from being mixed.
    os.write(sys.stdout.fileno(), f"[{done}, {total}]\n".encode())


class _Reporter(rattler.InstallerReporter):
    def __init__(self, total: int) -> None:
        self._total = total
        self._done: dict[int, int] = {}

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        if progress - self._done.get(download_idx, 0) > 1 << 20:
            self._done[download_idx] = progress
            _report(sum(self._done.copy().values()), self._total)


def _make_client() -> rattler.Client | None:
    if not (mirror := conda_mirror.find_mirror()):
        return None
    # Only the requests are redirected, so the mirror's address is not stored with what is installed.
    redirect = MirrorMiddleware({rattler.Channel(_CHANNEL).base_url: [mirror.address]})
    return rattler.Client([RetryMiddleware(3), redirect], headers=mirror.headers)


async def _install(prefix: str, runs_at: str, downloads: str, provided: str, *pins: str) -> None:
    client = _make_client()
    gateway = rattler.Gateway(cache_dir=Path(downloads, "index"), client=client)

    async def solve(*specs: str) -> list[rattler.RepoDataRecord]:
        virtual = rattler.VirtualPackage.detect()
        return await rattler.solve([_CHANNEL], specs, gateway=gateway, virtual_packages=virtual)

    records = await solve(*provided.splitlines(), *pins)
    if provided:
        present = {record.name.normalized for record in await solve(*provided.splitlines())}
        records = [record for record in records if record.name.normalized not in present]
    total = sum(record.size or 0 for record in records)
    _report(0, total)
    await rattler.install(
        records,
        prefix,
        cache_dir=Path(downloads, "packages"),
        alternative_target_prefix=runs_at,
        execute_link_scripts=False,
        show_progress=False,
        client=client,
        reporter=_Reporter(total),  # type: ignore[abstract]  # Rattler ignores missing methods.
    )
    _report(total, total)


if __name__ == "__main__":
    # The cluster's root is another user, who must be able to read these files.
    os.umask(0o022)
    try:
        asyncio.run(_install(*sys.argv[1:]))
    except Exception as problem:
        print(problem, file=sys.stderr, flush=True)
        os._exit(1)
    # Rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
