"""A test waits here until its pods would fit beside those of running tests, and its objects' names are free.

Left to Kubernetes, it would queue within its own time limit, and two jobs could each get half of their pods for ever.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from harness.host import cache, locks
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.failures import explain
from harness.model.labels import get_gpu_shares
from harness.model.objects import Json, dig, get_name
from harness.model.pods import GPU_RESOURCE
from harness.pipeline.builds.build import Build
from harness.runner.setup import resource_requests
from harness.runner.setup.resource_requests import Amounts
from harness.specs.schema.spec import Spec

_CLAIM = ".claim-"
_DISCOVERY_SECONDS = 30
_OWN_NAMESPACE = re.compile(r"\$\{\{\s*namespace\s*\}\}")


@contextmanager
def reserve(build: Build, test: str) -> Iterator[None]:
    with ExitStack() as held:
        for wait in (_wait_for_names, _wait_for_capacity):
            try:
                wait(build, test, held)
            except Exception as exception:
                # The test itself will meet and report whatever is wrong, such as a spec that no longer loads.
                log.info("     note: %s starts without waiting for capacity: %s", test, explain(exception).headline)
        yield


def _wait_for_names(build: Build, test: str, held: ExitStack) -> None:
    """Wait for other tests that make a cluster-wide object of the same name. In a shared namespace it is renamed."""
    if build.settings.namespace:
        return
    own = _index_objects(build.specs[test])
    others = {name for other, spec in build.specs.items() if own and other != test for name in _index_objects(spec)}
    # Names are locked in one order, so that no two tests each hold a name that the other waits for.
    for name in sorted(own.keys() & others):
        kube = build.connections.connect(Deadline(_DISCOVERY_SECONDS, build.stop))
        if dig(kube.resource_of(own[name]), "namespaced") is False:
            path = build.folder.state / f".name-{cache.make_key(name)}"
            if (lock := locks.try_lock(path)) is None:
                log.info("     note: %s waits for another test to be done with %s", test, name)
                held.enter_context(locks.hold(path, Deadline(build.plan.longest_run, build.stop), waiting_for=name))
            else:
                held.callback(os.close, lock)


def _index_objects(spec: Spec) -> dict[str, Json]:
    named = {f"{obj['kind']}/{get_name(obj)}": obj for obj in spec.other_objects}
    return {name: obj for name, obj in named.items() if not _OWN_NAMESPACE.search(name)}


def _wait_for_capacity(build: Build, test: str, held: ExitStack) -> None:
    left = build.state.capacity()
    if not left or not build.plan.needs.real_pods or build.specs[test].declared.played:
        return
    job = build.settings.site.apply(build.specs[test].job)
    wanted, available = resource_requests.sum_job_requests(job), resource_requests.get_usable_capacity(job, left)
    # A test that can never fit goes ahead, to be skipped or to fail with the scheduler's reason.
    if not resource_requests.fits(wanted, available):
        return
    # Tests take turns on shared GPUs, or one would take another's GPU memory, and be credited with its use.
    if wanted.get(GPU_RESOURCE) and get_gpu_shares([each.node for each in left.nodes]) > 1:
        wanted[GPU_RESOURCE] = available[GPU_RESOURCE]
    claim = partial(_claim, build, build.folder.state / f"{_CLAIM}{test}", wanted, available)
    if (lock := claim()) is None:
        log.info("     note: %s waits for capacity in the cluster", test)
        lock = Deadline(build.plan.longest_run, build.stop).wait_for(f"capacity for {test}", claim)
    held.callback(os.close, lock)


def _claim(build: Build, path: Path, wanted: Amounts, available: Amounts) -> int | None:
    """Claim capacity with a locked file, which this host's other Airflow tasks see, and a killed one releases."""
    with build.lock(is_for_a_test=True):
        claimed = resource_requests.sum_amounts([wanted, *_read_live_claims(path.parent)])
        # Others may hold resources, such as GPUs, of nodes that are closed to this job.
        if not resource_requests.fits({resource: claimed[resource] for resource in wanted}, available):
            return None
        path.write_text(json.dumps(wanted))
        return locks.try_lock(path)


def _read_live_claims(folder: Path) -> Iterator[Amounts]:
    for path in folder.glob(f"{_CLAIM}*"):
        if (lock := locks.try_lock(path)) is None:
            yield json.loads(path.read_bytes())
        else:
            path.unlink()
            os.close(lock)
