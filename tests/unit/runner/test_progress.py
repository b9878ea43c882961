import math
from pathlib import Path

import pytest

from harness.model.logs import GAP_MARK
from harness.runner.checks.progress import Point, check_pattern, read_progress


def list_losses(text, **options):
    return [(point.step, point.loss) for point in read_progress(text, **options).points]


@pytest.mark.parametrize(
    "line",
    [
        "step 30 loss 0.5",
        "\x1b[31mstep: 30  \x1b[32mloss:  0.5000  \x1b[33mmemory: 1.2GiB\x1b[0m",
        "time=12:00:01 max_steps=900 global_step=30 lr=1e-3 aux_loss=9.0 train/loss=0.5 best_loss=inf",
        '{"level": "info", "step": 30, "loss": 0.5, "loss_scale": 1024}',
        "[rank0]:Step [30/900], Loss: tensor(0.5000, grad_fn=<NllLossBackward0>)",
        "[default0]:iter 30: loss 0.5000, time 120.11ms, mfu 3.10%",
        "INFO:tensorflow:loss = 0.5, step = 30 (0.2 sec)",
        " iteration       30/     900 | consumed samples:  240 | elapsed time per iteration (ms): 91.2 | "
        "global batch size:  8 | lm loss: 5.000000E-01 | loss scale: 4096.0 | number of nan iterations:   0 |",
        "steps: 30 loss: 0.5000 iter time (s): 0.210 samples/sec: 38.1",
        "Epoch: 0, Step: 30, Rank: 0, loss = 0.5",
        "Train Epoch: 1 [30/900 (3%)]\tLoss: 0.500000",
        "Epoch: [0][ 30/900]\tTime 0.2 (0.3)\tLoss 5.0000e-01 (7.1000e-01)",
        "Epoch [1/5], Step [30/900], Loss: 0.5",
        "[1,    30] loss: 0.500",
        "| epoch   1 | batch 30 | ms/batch  5.21 | loss  0.50 | ppl 1.65",
        "step 30: train loss 0.5, val loss 0.7",
        "epoch 30 loss 0.5",
        "I0302 10:00:00 test.py:88] step 30: loss 0.5",
    ],
)
def test_the_usual_lines_give_their_step_and_loss(line):
    assert list_losses(f"starting\n{line}\n") == [(30, 0.5)]


@pytest.mark.parametrize(
    "line",
    [
        "step 3 best_loss=inf",
        "step 3: best val loss inf",
        "Epoch 1: val_loss improved from inf to 0.31, saving model",
        "[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 65536, reducing to 32768",
        "Namespace(loss_weight=0.5, min_loss=inf, glossary=3, steps=10)",
        '    loss = loss * float("nan")',
        "loss information follows",
        "0% packet loss 3 sent",
    ],
)
def test_settings_and_sentences_are_not_losses(line):
    progress = read_progress(line + "\n")
    assert (progress.points, progress.validation) == ((), ())


@pytest.mark.parametrize(
    "line",
    [
        "step 2 val_loss=0.9",
        "eval step 2 loss 0.9",
        " validation loss at iteration 2 | lm loss value: 9.000000E-01 | lm loss PPL: 2.459603E+00 |",
        "Test set: Average loss: 0.9000, Accuracy: 91/100",
    ],
)
def test_a_validation_loss_is_told_from_training(line):
    progress = read_progress(f"step 1 loss 0.5\n{line}\nstep 3 loss 0.4\n")
    assert [point.loss for point in progress.points] == [0.5, 0.4]
    assert [point.loss for point in progress.validation] == [0.9]


def test_each_value_has_the_precision_that_was_printed():
    points = read_progress("step 1 loss 2.345\nstep 2 loss 1.50E+01\nstep 3 loss 2\nstep 4 loss -inf\n").points
    assert [point.precision for point in points] == [0.001, 0.1, 1, 0]
    assert points[0].agrees_with(Point(1, 2.346, 0.001))
    assert not points[0].agrees_with(Point(1, 2.347, 0.001))
    assert not points[2].agrees_with(Point(3, 2.345, 0.001))
    assert not points[0].agrees_with(Point(1, math.nan, 0))


def test_steps_that_start_again_in_each_epoch_count_on_and_a_resumed_run_gets_the_same():
    lines = [f"epoch {epoch} step {step} loss {epoch}.{step}\n" for epoch in range(3) for step in range(4)]
    whole = read_progress("".join(lines))
    assert [point.step for point in whole.points] == list(range(12))
    assert list_losses("".join(lines[9:11]), like=whole) == [(9, 2.1), (10, 2.2)]


def test_steps_that_count_on_by_themselves_are_left_alone():
    text = "".join(f"epoch {step // 2} step {step} loss 1\n" for step in range(6))
    assert [step for step, _ in list_losses(text)] == list(range(6))


def test_ranks_are_kept_apart_in_whatever_order_they_print():
    progress = read_progress("[rank1]: step 1 loss 9\n[rank0]: step 1 loss 1\n[rank0]: step 2 loss 2\n")
    assert [point.loss for point in progress.points] == [1, 2]
    assert [[point.loss for point in rank] for rank in progress.other_ranks] == [[9]]
    assert list_losses("step 1 loss 9\nstep 1 loss 1\n") == list_losses("step 1 loss 1\nstep 1 loss 9\n")


def test_a_loop_over_tqdm_shows_a_loss_before_its_count_moves():
    def draw(count, loss=""):
        return f"\r {count}0%|#  | {count}/10 [00:01<00:09, 1.0it/s{loss and ', loss='}{loss}]"

    text = draw(0) + draw(0, "0.9") + draw(1, "0.9") + draw(1, "0.8") + draw(2, "0.8") + draw(2, "0.7")
    assert list_losses(text) == [(1, 0.9), (2, 0.8)]


def test_lines_that_may_be_cut_are_left_out():
    assert list_losses(f"step 1 loss 0.51\nstep 2 loss 0.{GAP_MARK}ep 8 loss 3\nstep 9 loss 0.25\nstep 10 loss 0.") == [
        (1, 0.51),
        (9, 0.25),
    ]


def test_losses_with_no_steps_are_counted():
    progress = read_progress("loss 3\nloss 2\n")
    assert (progress.is_counted, progress.last_step) == (True, 2)


@pytest.mark.parametrize("pattern", [r"n=(\d+) cost=(\S+)", r"(?=.*cost=(?P<loss>\S+))n=(?P<step>\d+)"])
def test_a_pattern_reads_any_other_log(pattern):
    check_pattern(pattern)
    assert list_losses("n=4 cost=0.5\nstep 5 loss 1\nn=6 cost=none\n", pattern=pattern) == [(4, 0.5)]


@pytest.mark.parametrize("pattern", ["(", r"loss (\S+)", r"(?P<step>\d+) (\S+)"])
def test_a_pattern_without_both_groups_is_refused(pattern):
    with pytest.raises(ValueError, match=r"regular expression|two groups"):
        check_pattern(pattern)


def read_sample(name):
    """Return the log of a tiny job in a container, on Transformers 5, Lightning 2 or Keras 3."""
    return (Path(__file__).parents[2] / "data/progress" / f"{name}.txt").read_bytes().decode()


@pytest.mark.parametrize(
    ("name", "steps", "ends", "validated"),
    [
        ("trainer", range(2, 25, 2), (3.904, 3.54), [10, 20, 24]),
        ("lightning", range(1, 25), (20.02, 4.899), [8, 16, 24]),
        ("keras", range(1, 25), (11.8496, 1.6744), [8, 16, 24]),
    ],
)
def test_the_frameworks_own_logs_are_read(name, steps, ends, validated):
    progress = read_progress(read_sample(name))
    assert [point.step for point in progress.points] == list(steps)
    assert (progress.points[0].loss, progress.points[-1].loss) == ends
    assert [point.step for point in progress.validation] == validated
    assert (progress.last_step, progress.is_counted) == (24, False)


@pytest.mark.parametrize(
    ("name", "start", "count"),
    [("trainer", "{'loss': '3.705'", 7), ("lightning", "Epoch 2/2", 8), ("keras", "Epoch 3/3", 8)],
)
def test_a_run_that_starts_in_the_middle_gets_the_same_steps(name, start, count):
    text = read_sample(name)
    whole = read_progress(text)
    assert read_progress(text[text.index(start) :], like=whole).points == whole.points[-count:]


def test_a_line_that_lands_inside_the_trainers_bar_shifts_no_step():
    # A container's runtime cuts an unended line every 16 kB, and the other stream's lines come in between.
    text = read_sample("trainer")
    whole = read_progress(text)
    line = whole.points[4].line + "\n"
    rest = text.replace(line, "")
    cut = rest.index("\r    ") + 3
    assert read_progress(rest[:cut] + line + rest[cut:]).points == whole.points


def test_the_trainers_lines_have_steps_before_their_bar_arrives():
    text = read_sample("trainer")
    whole = read_progress(text)
    assert read_progress(text[: text.index("\r 46%")]).points == whole.points[:10]
    without_bar = "".join(f"{point.line}\n" for point in whole.points[5:])
    assert read_progress(without_bar, like=whole).points == whole.points[5:]


def draw_rich(*drawings):
    return (
        "".join(f"\rEpoch {place[0]}/9 ━━━ {place[1:]}/8 0:00:01 • 0:00:00 {shown}" for place, shown in drawings) + "\n"
    )


def test_a_drawing_that_lightning_made_before_it_had_set_the_loss_is_left_out():
    losses = {"01": 9, "02": 8, "03": 8, "04": 7, "05": 5, "07": 4}
    text = draw_rich(
        ("00", ""), *((place, f"loss: {loss}") for place, loss in losses.items()), *[("08", "loss: 2")] * 2
    )
    assert list_losses(text) == [(1, 9), (2, 8), (5, 5), (8, 2)]


@pytest.mark.parametrize("place", ["08", "10"])
def test_lightnings_validation_loss_has_one_step_whenever_it_is_drawn(place):
    text = draw_rich(
        ("00", "val_loss: 9"),
        ("08", "loss: 2"),
        ("08", "loss: 2"),
        (place, "loss: 2 val_loss: 3"),
        ("11", "loss: 1 val_loss: 3"),
    )
    assert [(point.step, point.loss) for point in read_progress(text).validation] == [(8, 3)]
