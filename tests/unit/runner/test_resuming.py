"""A job saves every 10 steps, takes a second for each, and meets its fault after step 29."""

import random
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness.model.failures import HarnessError
from harness.model.outcomes import Outcome
from harness.model.record import Action, Change, ContainerLog, Record
from harness.model.saves import FileWrite
from harness.runner.checks import resuming
from harness.runner.checks.resumption import read_resumption
from harness.specs import loading
from harness.specs.schema import spec
from harness.tools.rehearse import findings, scripts, unbroken
from harness.tools.rehearse.options import FAULTS, Options
from tests.support import records, specs

FAULT_AT, RESTART_AT = 29.5, 100
TRACEBACK = ["Traceback (most recent call last):", '  File "/app/train.py", line 9, in main', "EOFError: Ran out"]


def loss(step):
    return 5 / (1 + step / 20)


def train(first, last, losses=loss, every=1):
    return [f"step {n} loss {losses(n):.4f}" if n % every == 0 else "" for n in range(first, last + 1)]


def log(uid, lines, start):
    stamps = (datetime.fromtimestamp(start + n, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z") for n in range(1, 999))
    text = "".join(f"{stamp} {line}\n" for stamp, line in zip(stamps, lines, strict=False))
    return ContainerLog(pod_uid=uid, replica="worker-0", container="tensorflow", file=f"{uid}.log", text=text)


def save(step, name="last.pt", **fields):
    return FileWrite(**{"path": f"/ckpt/{name}", "began_at": step + 0.1, "finished_at": step + 0.2} | fields)


def make_record(after, *, before=None, saves=(10, 20), verb="signal", end="Created", code=None, is_new_job=False):
    new = records.pod(state=records.RUNNING if code is None else records.exited(code), uid="new")
    actions = [Action(at=0, text="submitted", verb="submit")]
    actions.append(Action(at=FAULT_AT, text="killed it", verb=verb, target="worker-0", pod_uid="old"))
    if is_new_job:
        actions += [Action(at=50, text="stopped", verb="recover"), Action(at=51, text="again", verb="submit")]
    pods = [records.pod(uid="old"), new]
    return Record(
        job=records.job(end),
        pods=pods,
        changes=[Change(at=at, object=pod) for at, pod in zip((0, RESTART_AT), pods, strict=True)],
        actions=actions,
        logs=[log("new", [], 0).model_copy(update={"text": "\n".join(after) + "\n"})],
        timed_logs=[log("old", before or train(1, 29), 0), log("new", after, RESTART_AT)],
        file_writes=[save(each) if isinstance(each, int) else each for each in saves],
    )


def make_unbroken(lines, saves=(10, 20, 30, 40, 50), **fields):
    writes = [save(step, **fields) for step in saves]
    return Record(
        job=records.job(), pods=[records.pod(uid="old")], timed_logs=[log("old", lines, 0)], file_writes=writes
    )


def make_reference(*logs):
    return unbroken.make_reference([unbroken.read_run(make_unbroken(each), "") for each in logs or [train(1, 50)]])


def judge(record, *logs):
    script = {"steps": [{"recover": {}}], "expect": {"resumes": make_reference(*logs).expected}}
    return resuming.judge(record, spec.TestDocument.model_validate({"kind": "Test", "name": "t", "job": {}} | script))


def describe(record):
    return findings.describe_fault(Outcome(), read_resumption(record, make_reference().expected, ""))


def test_an_exact_resume_passes_with_its_cost():
    record = make_record(train(21, 50), is_new_job=True)
    assert judge(record) is None
    outcome = describe(record)
    assert outcome.metrics == {"steps_lost": 9, "seconds_lost": RESTART_AT + 10 - FAULT_AT}
    assert "resumed from step 20" in outcome.note
    assert "submitted again" in outcome.note


@pytest.mark.parametrize(("since", "hint"), [(21, "position in the data"), (22, "optimizer"), (50, "schedule")])
def test_a_loss_that_differs_at_any_later_step_is_named(since, hint):
    failure = judge(make_record(train(21, 50, lambda n: loss(n) + 0.0003 * (n >= since))))
    assert failure.headline == f"resume-diverged: it resumed from step 20, and its loss differs from step {since} on"
    assert hint in failure.evidence[-1]


def test_a_loss_that_is_not_finite_differs():
    assert judge(make_record(train(21, 50, lambda n: loss(n) if n < 40 else float("nan")))).cause == "resume-diverged"


def test_only_the_first_mean_after_a_restart_may_differ():
    whole = train(1, 50, every=4)
    before = train(1, 29, every=4)
    assert judge(make_record(train(21, 50, lambda n: loss(n) + (n == 24), 4), before=before), whole) is None
    failure = judge(make_record(train(21, 50, lambda n: loss(n) + (n <= 28), 4), before=before), whole)
    assert failure.cause == "resume-diverged"


def test_a_validation_loss_counts_too():
    def add_validation(lines, value):
        return [*lines[:-1], f"step 49 val_loss {value}", lines[-1]]

    record = make_record(add_validation(train(21, 50), "1.25"))
    assert judge(record, add_validation(train(1, 50), "1.25")) is None
    assert "validation loss differs" in judge(record, add_validation(train(1, 50), "1.75")).summary


@pytest.mark.parametrize(("first", "words"), [(1, "from the beginning"), (11, "went back to step 11")])
def test_going_back_beyond_the_last_checkpoint_loses_progress(first, words):
    failure = judge(make_record(train(first, 50)))
    assert failure.cause == "progress-lost"
    assert words in failure.summary


def test_a_save_that_was_cut_or_only_the_best_need_not_be_loaded():
    assert judge(make_record(train(21, 50), saves=(10, 20, save(29, finished_at=None, was_cut=True)))) is None
    assert judge(make_record(train(21, 50), saves=(save(5, "best.pt"), 10, 20, save(27, "best.pt")))) is None


def test_a_save_on_sigterm_must_be_loaded():
    record = make_record(train(21, 50), verb="evict", saves=(10, 20, save(30, "preempted.pt")))
    assert judge(record).cause == "progress-lost"
    record = make_record(train(21, 50), verb="evict")
    assert judge(record) is None
    assert "saved nothing on SIGTERM" in describe(record).note


def test_exiting_with_0_on_sigterm_ends_the_job_early():
    failure = judge(make_record([], verb="evict", end="Succeeded"))
    assert failure.cause == "progress-lost"
    assert "other than 0" in failure.remedy


def test_a_new_job_that_crashes_on_the_old_volumes_cannot_read_its_checkpoint():
    saves = 10, 20, save(29, finished_at=None, was_cut=True)
    failure = judge(make_record(TRACEBACK, saves=saves, code=1, is_new_job=True))
    assert failure.cause == "checkpoint-unreadable"
    assert "EOFError" in failure.summary
    assert failure.evidence[0] == "The fault left /ckpt/last.pt half written."


def test_a_crash_after_resuming_keeps_its_own_cause():
    crash = [*TRACEBACK[:2], "ModuleNotFoundError: No module named 'x'"]
    assert judge(make_record([*train(21, 25), *crash], code=1)).cause == "module-missing"


def test_a_launcher_may_restart_its_ranks_in_one_log():
    assert judge(make_record([], before=[*train(1, 29), *train(21, 50)])) is None
    assert judge(make_record([], before=[*train(1, 29), *train(1, 50)])).cause == "progress-lost"


def test_a_fault_that_leaves_nothing_to_compare_is_no_pass():
    assert judge(make_record([], before=train(1, 50), verb="evict", end="Succeeded")).cause == "fault-never-fired"
    assert judge(make_record(train(61, 70), before=train(1, 60), verb="evict")).cause == "fault-never-fired"


def test_losses_from_another_version_of_the_job_are_refused():
    assert judge(make_record(train(21, 50)), train(1, 50, lambda n: 2 * loss(n))).cause == "expectation-unmet"


@pytest.mark.parametrize("seed", range(10))
def test_a_job_that_is_not_deterministic_is_judged_by_its_own_spread(seed):
    chance = random.Random(seed)

    def noisy(step):
        return loss(step) + chance.gauss(0, 0.01)

    runs = [train(1, 50, noisy) for _ in range(3)]
    assert 0.05 < make_reference(*runs).expected.tolerance < 0.3
    assert judge(make_record(train(21, 50, noisy), before=train(1, 29, noisy)), *runs) is None
    record = make_record(train(21, 50, lambda n: noisy(n) + 0.4), before=train(1, 29, noisy))
    assert judge(record, *runs).cause == "resume-diverged"


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (make_unbroken(["hello"]), "no-progress-found"),
        (make_unbroken(["loss 1.5", "loss 1.4"]), "no-progress-found"),
        (make_unbroken(train(1, 50), saves=[50]), "no-checkpoint-found"),
        (make_unbroken(train(1, 50), place="host"), "bad-usage"),
    ],
)
def test_an_unbroken_run_says_what_it_lacks(record, cause):
    with pytest.raises(HarnessError) as raised:
        unbroken.read_run(record, "")
    assert raised.value.failure.cause == cause


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faults_script_is_an_ordinary_spec(fault):
    (written,) = loading.load([specs.write("job.yaml", specs.job(replicas=2))])
    script = scripts.write_fault(fault, make_reference(train(1, 50, lambda n: 1 / n)), Options(progress=r"(\d+) (\S+)"))
    Path("replay.yaml").write_text(scripts.render(script, "again", written, 60))
    (replayed,) = loading.load(["replay.yaml"])
    rehearsed = scripts.apply(script, "again", written)
    assert replayed.job == rehearsed.job
    for field in ("steps", "expect", "progress"):
        assert getattr(replayed.declared, field) == getattr(rehearsed.declared, field)


def test_a_bar_that_once_shows_a_stale_loss_hides_no_fault_and_is_none():
    def draw(first, last, stale=0, off=0):
        bar = "Epoch 0:  10%|#  | {}/99 [00:01<00:09, 5.00it/s, train_loss={:.4f}]"
        return [bar.format(n, loss(n - (n == stale)) + off) for n in range(first, last + 1)]

    runs = draw(1, 50), draw(1, 50, stale=30)
    assert make_reference(*runs).expected.tolerance == 0
    assert judge(make_record(draw(21, 50, stale=40), before=draw(1, 29, stale=25)), *runs) is None
    assert judge(make_record(draw(21, 50, off=0.01), before=draw(1, 29, stale=25)), *runs).cause == "resume-diverged"


@pytest.mark.parametrize("line", ["validation loss: {:.4f}", "epoch 0 val_loss={:.4f}"])
def test_a_validation_loss_with_no_step_has_that_of_the_loss_before_it(line):
    def validate(first, last, off=0):
        lines = train(first, last)
        return [line.format(loss(n) + off) if n % 10 == 5 else text for n, text in enumerate(lines, first)]

    before, whole = validate(1, 29), validate(1, 50)
    assert judge(make_record(validate(21, 50), before=before), whole) is None
    failure = judge(make_record(validate(21, 50, off=0.1), before=before), whole)
    assert "validation loss differs from step 24" in failure.summary


def test_a_rank_other_than_the_first_is_killed_too():
    record = make_unbroken(train(1, 50))
    record = record.model_copy(update={"pods": [*record.pods, records.pod("worker-1", uid="other")]})
    reference = unbroken.make_reference([unbroken.read_run(record, "")])
    killed, evicted = (scripts.write_fault(each, reference, Options()) for each in (scripts.KILLED, scripts.PREEMPTED))
    assert killed["steps"][1]["signal"]["replica"] == "worker-1"
    assert evicted["steps"][1]["evict"] == "worker-0"


def test_exiting_with_0_when_a_peer_is_killed_ends_the_job_early():
    failure = judge(make_record([], end="Succeeded"))
    assert failure.cause == "progress-lost"
    assert "swallow" in failure.remedy


def test_a_job_that_hangs_in_training_is_not_said_to_log_too_little():
    def explain(lines, silence):
        return resuming.explain_silence(make_unbroken(lines), "", silence)

    assert explain(train(1, 8), 60).headline == "timed-out: the job fell silent after step 8, until its time was up"
    assert explain(train(1, 8), 2) is None
    assert explain(["hello"], 60) is None
    assert explain([f"step {n} loss 1.5" if n % 40 == 1 else "" for n in range(1, 90)], 20) is None


@pytest.mark.parametrize(("off", "is_blind"), [(0.01, False), (1, True)])
def test_a_spread_that_hides_any_fault_is_said_to(off, is_blind):
    logs = train(1, 50), train(1, 50, lambda n: loss(n) + off * (n > 2))
    runs = [unbroken.read_run(make_unbroken(each), "") for each in logs]
    note = findings.describe_unbroken(Outcome(), runs, unbroken.make_reference(runs)).note
    assert "from step 3 on" in note
    assert ("only its steps" in note) == is_blind
