"""The nodes' events become file writes, saves and conflicts."""

import copy
import os

import pytest
from pydantic import ValidationError

from harness.clusters.embedded.inside import pod_files, seccomp
from harness.model import file_kinds
from harness.model.record import Record
from harness.model.saves import FileWrite, group_saves
from harness.runner.checks.write_conflicts import find_write_conflict
from harness.runner.recording.saves import SaveLog
from harness.specs.schema.steps import SpecStep


def write(path, at=100, pid=1, **fields):
    known = {"node_path": path, "kind": file_kinds.classify(path), "size": 9, "replica": "worker-0"}
    return FileWrite(path=path, began_at=at, finished_at=at + 0.001, pid=pid, **known | fields)


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("checkpoint", "last.pt last.pt.tmp checkpoint-10/config.json step_5/.metadata ckpt-3.data-00000-of-00001"),
        ("checkpoint", "lightning_logs/version_0/checkpoints/epoch=0-step=9.ckpt logs/model.keras state.json"),
        ("checkpoint", "data/run/epoch_3.pt global_step9/mp_rank_00_model_states.pt"),
        ("log", "train.log metrics.csv logs/rank0.jsonl"),
        ("events", "runs/events.out.tfevents.1.host wandb/run/files/config.yaml"),
        ("cache", "hf/models--a--b/blobs/1.incomplete hub/checkpoints/resnet.pth MNIST/processed/training.pt"),
        ("cache", ".cache/x.bin data/train.bin cached_lm_tokens"),
        ("lock", "last.pt.lock hub/.locks/a/b"),
        ("other", "config.json model_config.json hparams.yaml sample.png"),
    ],
)
def test_a_file_is_known_by_its_path(kind, paths):
    assert {path: file_kinds.classify(f"/{path}") for path in paths.split()} == dict.fromkeys(paths.split(), kind)


@pytest.mark.parametrize(
    ("paths", "sizes"),
    [
        ("last.pt last.pt train.log last.pt", [1, 1, 1]),
        ("ckpt-9.pt ckpt-10.pt", [1, 1]),
        ("step-1/model-1-of-2.pt step-1/model-2-of-2.pt step-2/model-1-of-2.pt", [2, 1]),
        ("1/a.pt 1/b.pt 2/a.pt", [2, 1]),
    ],
)
def test_saves_that_follow_at_once_are_told_apart(paths, sizes):
    writes = [write(f"/{path}", 100 + number / 1000) for number, path in enumerate(paths.split())]
    assert [len(save.files) for save in group_saves(writes)] == sizes


@pytest.mark.parametrize(
    ("second", "is_conflict"),
    [
        (write("/last.pt", 100.5, pid=2), True),
        (write("/last.pt", 100.5, pod_uid="other", replica="worker-1"), True),
        (write("/last.pt", 100.5, pod_uid="its replacement"), False),
        (write("/last.pt", 100.5), False),
        (write("/last.pt", 101, pid=2, process_started_at=100.5), False),
        (write("/last.pt", 160, pid=2), False),
        (write("/last.pt", 100.5, pid=2, node_path="another emptyDir"), False),
        (write("/last.pt", 100.5, pid=2, replaces=False), False),
    ],
)
def test_only_processes_that_write_one_file_side_by_side_conflict(second, is_conflict):
    assert bool(find_write_conflict(Record(file_writes=(write("/last.pt"), second)))) == is_conflict


@pytest.mark.parametrize("path", ["/train.log", "/last.pt.lock", "/.cache/model.pt", "/args.json", "/unknown"])
def test_every_rank_may_write_what_is_no_checkpoint(path):
    assert not find_write_conflict(Record(file_writes=(write(path), write(path, pid=2))))


def test_a_folders_rename_moves_every_ranks_file_and_a_backup_moves_none():
    log = SaveLog()
    for pid in (1, 2):
        path = f"/tmp-step-1/{pid}.pt"
        log.add({"event": "open", "id": path, "at": 1, "path": path, "node_path": path, "pid": pid})
        log.add({"event": "close", "id": path, "at": 2, "size": 5})
    for old, new in [("/tmp-step-1", "/step-1"), ("/step-1", "/step-1.old")]:
        paths = dict.fromkeys(("path", "node_path", "in_volume"), new)
        log.add({"event": "rename", "at": 3, "old_node_path": old, "size": None, "place": "volume", **paths})

    (save,) = group_saves(log.writes.values())

    assert (save.path, save.size, save.is_atomic) == ("/step-1", 10, True)


def test_watching_allows_no_call_that_the_pods_profile_forbids():
    profile = {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [{"names": ["openat"], "action": "SCMP_ACT_ALLOW"}]}
    config = {"linux": {"seccomp": copy.deepcopy(profile)}}

    seccomp.add_rules(config, "socket", "label")

    rules = config["linux"]["seccomp"]["syscalls"]
    assert {name for rule in rules for name in rule["names"]} == {"openat"}
    for flags, action in [(0, "ALLOW"), (os.O_CREAT, "NOTIFY"), (os.O_CREAT | os.O_APPEND, "ALLOW")]:
        met = {rule["action"] for rule in rules if flags & rule["args"][0]["value"] == rule["args"][0]["valueTwo"]}
        assert met == {f"SCMP_ACT_{action}"}


@pytest.mark.parametrize(
    "fields", [{}, {"during": "save", "name": "TERM"}, {"during": "save", "rank": 0}, {"replica": "a-0", "nth": 2}]
)
def test_a_signal_that_makes_no_sense_is_refused(fields):
    with pytest.raises(ValidationError, match=r"during: save"):
        SpecStep(signal=fields)


def test_a_name_that_is_not_text_can_be_stored():
    record = Record(file_writes=(write(os.fsdecode(b"/\xff.pt")),))
    assert Record.from_bytes(record.to_bytes(), "record.json").saves[0].size == 9


@pytest.mark.parametrize(("temporary", "final"), [("/a.pt.tmp", "/a.pt"), ("/tmp-step-{}/a.pt", "/step-{}/a.pt")])
def test_a_save_that_never_got_its_name_is_no_part_of_the_one_before(temporary, final):
    whole = write(final.format(1), first_path=temporary.format(1))
    saves = group_saves([whole, write(temporary.format(2), 100.01, was_cut=True)])
    assert [save.was_cut for save in saves] == [False, True]


def test_a_users_folder_in_memory_is_not_taken_for_an_empty_dir(monkeypatch):
    volumes = "/var/lib/kubelet/pods/uid/volumes/kubernetes.io"
    seen = {
        "self": [
            ("", "8:1/cluster", "ext4"),
            (f"{volumes}~empty-dir/a", "0:60", "tmpfs"),
            (f"{volumes}~local-volume/b", "0:30/mine", "tmpfs"),
        ],
        7: [("/scratch", "0:60/part", "tmpfs"), ("/mine", "0:30/mine", "tmpfs"), ("/claim", "8:1/cluster/pv", "ext4")],
    }
    monkeypatch.setattr(pod_files, "_parse_mounts", seen.get)
    places = {mount.point: mount.place for mount in pod_files.read_mounts(7, "c")}
    assert places == {"/scratch": "pod", "/mine": "host", "/claim": "volume"}
