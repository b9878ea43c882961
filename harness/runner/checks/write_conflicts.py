"""Find a checkpoint file that several processes wrote in the same save."""

from collections import defaultdict

from harness.model import file_kinds
from harness.model.failures import Failure
from harness.model.record import Record
from harness.model.saves import FileWrite

# Ranks that save the same step do so within this time of each other.
_SAME_SAVE_SECONDS = 5


def find_write_conflict(record: Record) -> Failure | None:
    latest: defaultdict[str, dict[object, FileWrite]] = defaultdict(dict)
    for write in sorted(record.file_writes, key=lambda each: each.began_at):
        if write.kind != "checkpoint" or not write.replaces or not file_kinds.is_surely_checkpoint(write.path):
            continue
        of_file = latest[write.node_path]
        if rival := next((each for each in of_file.values() if _are_rivals(each, write)), None):
            summary = f"{rival.writer} and {write.writer} both wrote {write.path}"
            gap = f"They began {write.began_at - rival.began_at:.3f} s apart."
            return Failure.of("checkpoint-write-conflict", summary, [gap])
        of_file[write.process] = write
    return None


def _are_rivals(first: FileWrite, second: FileWrite) -> bool:
    # A pod that is deleted with no grace runs on for a moment beside its replacement.
    if first.replica == second.replica and first.pod_uid != second.pod_uid:
        return False
    # One that started after the first write has taken that writer's place, or was forked to make the next save.
    were_both_running = second.process_started_at < first.began_at - 0.02
    is_same_save = second.began_at <= first.last_seen_at + _SAME_SAVE_SECONDS
    # Every rank may leave the same empty mark.
    has_data = first.size or second.size
    return first.process != second.process and were_both_running and is_same_save and bool(has_data)
