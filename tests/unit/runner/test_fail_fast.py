"""When an obstacle ends a test, on a virtual clock."""

from types import SimpleNamespace

import pytest

from harness.diagnosis import grace
from harness.host.deadline import Deadline
from harness.runner.steps.fail_fast import FailFast
from tests.support import specs
from tests.support.records import pod, record, waiting


@pytest.mark.parametrize(
    ("step", "seconds"),
    [
        ({"wait": {"condition": "Running"}}, 0),
        ({"patch": {"metadata": {"labels": {"a": "b"}}}}, grace.SHORT),
        ({"delete": "job"}, grace.SHORT),
    ],
)
def test_a_missing_image_ends_a_test_at_once_unless_a_step_may_deal_with_it(virtual_clock, step, seconds):
    seen = record(pod(state=waiting("ErrImageNeverPull")))
    recorder = SimpleNamespace(
        get_watch_error=lambda: None,
        refresh_operator_pods=bool,
        refresh_queue_entries=bool,
        read_operator_logs=tuple,
        logs=SimpleNamespace(snapshot=tuple),
        add_context=lambda given: given,
    )
    kube = SimpleNamespace(deadline=Deadline(300), connection=None)
    fail_fast = FailFast(kube, recorder, specs.loaded(steps=[step]).declared, None)
    start = virtual_clock.now()
    while not (failure := fail_fast.find_reason_to_give_up(seen)):
        virtual_clock.advance(1)
    assert failure.cause == "image-pull-failed"
    assert seconds <= virtual_clock.now() - start <= seconds + 1


def test_a_slow_reading_of_the_operators_log_takes_little_of_a_tests_time(virtual_clock):
    readings = []
    recorder = SimpleNamespace(
        get_watch_error=lambda: None,
        refresh_operator_pods=bool,
        refresh_queue_entries=bool,
        read_operator_logs=lambda: readings.append(virtual_clock.advance(5)) or (),
    )
    fail_fast = FailFast(
        SimpleNamespace(deadline=Deadline(300), connection=None), recorder, specs.loaded().declared, None
    )
    end = virtual_clock.now() + 200
    while virtual_clock.now() < end:
        assert not fail_fast.find_reason_to_give_up(record(pod()))
        virtual_clock.advance(1)
    assert len(readings) == 2
