import threading

from harness.host.deadline import Deadline
from harness.host.threads import run_parallel
from harness.tools.explore.turns import Turns


def test_scenarios_share_the_places_and_nobody_runs_beside_one_that_is_alone():
    turns, running, seen = Turns(3, Deadline(0)), [], []
    # This is passed only if three run at once.
    together = threading.Barrier(3)

    def run(turn, name, barrier=None):
        with turn:
            running.append(name)
            seen.append(tuple(running))
            if barrier:
                barrier.wait(30)
            Deadline(1).pause(0.005)
            running.remove(name)

    run_parallel([lambda: run(turns.share(is_urgent=False), "shared", together)] * 3)
    run_parallel([lambda: run(turns.share(is_urgent=False), "shared"), lambda: run(turns.be_alone(), "alone")] * 8)

    assert max(map(len, seen)) == 3
    assert {each for each in seen if "alone" in each} == {("alone",)}
