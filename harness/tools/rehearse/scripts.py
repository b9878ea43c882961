"""Write each run of a rehearsal as an ordinary test."""

from dataclasses import replace

import yaml

from harness.model.kinds.registry import list_documents
from harness.model.objects import Json
from harness.specs.rewriting import KubectlDumper
from harness.specs.schema.spec import Spec, TestDocument
from harness.tools.rehearse.options import KILLED, KILLED_WHILE_SAVING, NODE_LOST, PREEMPTED, Options
from harness.tools.rehearse.unbroken import Reference

UNBROKEN = "unbroken"
_LEAST_LOSSES = 10
# A quick job gets many steps further while a fault is on its way, and the unbroken run must cover those.
_LEAST_SECONDS = 4
# The kubelet waits 10 s and then 20 s before it restarts a container again.
_BACK_OFF_SECONDS = 30
_SHORTEST_PAUSE = 0.3
_KEPT_FIELDS = {"requires", "tolerates", "lint", "progress"}


def write_unbroken(options: Options, step: int = 0) -> Json:
    goal = {"saves": options.saves, "losses": _LEAST_LOSSES, "seconds": _LEAST_SECONDS, "step": step}
    return _write(options, [{"train": goal}], {"outcome": "Any"})


def write_fault(fault: str, reference: Reference, options: Options) -> Json:
    # Rank 0 is the one that saves, that the others meet at, and whose exit code ends the job.
    first = reference.leader
    if reference.pause >= _SHORTEST_PAUSE or reference.makes_folders:
        aim: Json = {"train": {"saves": reference.saves, "freeze_after": reference.pause}}
    else:
        # This hits even the quickest job. But one that makes a folder for each save has by then begun to save.
        aim = {"wait_for_save": {"count": reference.saves, "hold": True}}
    file = {"file": reference.largest_file} if reference.largest_file else {}
    faults: dict[str, list[Json]] = {
        PREEMPTED: [aim, {"evict": first}],
        # Only this shows what rank 0 does when it loses a peer.
        KILLED: [aim, {"signal": {"replica": reference.follower, "name": "KILL", "rank": 0}}],
        KILLED_WHILE_SAVING: [{"signal": {"during": "save", "nth": reference.saves + 1, **file}}],
        NODE_LOST: [aim, {"node": {"kill": first}}],
    }
    steps = faults[fault]
    steps.append({"recover": {"patience": round(_BACK_OFF_SECONDS + 2 * reference.slowest_seconds)}})
    resumes = reference.expected.model_dump(exclude_defaults=True)
    return _write(options, steps, {"outcome": "Succeeded" if reference.has_ended else "Any", "resumes": resumes})


def _write(options: Options, steps: list[Json], expect: Json) -> Json:
    pattern = {"progress": options.progress} if options.progress else {}
    # The operator is not what is being tested.
    return pattern | {"steps": steps, "expect": {"invariants": "none"} | expect}


def apply(script: Json, name: str, spec: Spec) -> Spec:
    """Return the spec with this script in place of its own steps and expectations."""
    declared = TestDocument.model_validate(_make_document(script, name, spec))
    original = spec.original and replace(spec.original, name=name, declared=declared)
    return replace(spec, name=name, declared=declared, original=original)


def render(script: Json, name: str, spec: Spec, timeout: float) -> str:
    # What is stored has its secrets masked, and --fit stands in for a Secret that is missing.
    others = [obj for obj in (spec.original or spec).companions if obj["kind"] != "Secret"]
    document = _make_document({"timeout": timeout, **({"manifests": others} if others else {}), **script}, name, spec)
    return yaml.dump_all(
        list_documents(document), Dumper=KubectlDumper, sort_keys=False, default_flow_style=None, width=120
    )


def _make_document(script: Json, name: str, spec: Spec) -> Json:
    kept = spec.declared.model_dump(mode="json", include=_KEPT_FIELDS, exclude_defaults=True)
    return {"kind": "Test", "name": name, **kept, "job": (spec.original or spec).job, **script}
