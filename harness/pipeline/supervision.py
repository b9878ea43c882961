"""Owning a build from a command's main thread, which stays free to answer signals."""

import contextlib
import signal
from collections.abc import Callable, Iterator

from harness.host.deadline import Stopped
from harness.host.processes import Process
from harness.host.terminal import log
from harness.host.threads import Background
from harness.model.failures import EXIT_SIGNAL_BASE, Failure, explain
from harness.pipeline import closing, ownership
from harness.pipeline.build import Build
from harness.pipeline.opening import open_build
from harness.pipeline.settings import Settings

# Of Prow's 15 s of grace, the part in which running tests may save their evidence.
_WIND_DOWN_SECONDS = 2


def supervise(settings: Settings, facts: dict[str, str], drive: Callable[[Build], object]) -> Build:
    """Open a build and drive it. However that ends, the build is closed when this returns."""
    with _noting_signals() as signals:
        build = open_build(settings, facts, Process.current())
        with ownership.attending(build):
            driver = Background(lambda: drive(build))
            while not (driver.ends_within(0.05) or signals):
                pass
            if signals and not build.is_closed:
                log.info("     %s: closing the build, then tearing down", signals[0].name)
                build.stop.set()
                driver.ends_within(_WIND_DOWN_SECONDS)
                summary = f"the run was stopped by {signals[0].name}"
                closing.cut_short(build, Failure.of("interrupted", summary, exit_code=EXIT_SIGNAL_BASE + signals[0]))
                return build
            try:
                driver.result()
            except (Exception, Stopped) as exception:
                if build.is_closed:
                    log.info("     note: after the build had closed, %s", explain(exception).headline)
                closing.cut_short(build, explain(exception))
    return build


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[signal.Signals]]:
    received: list[signal.Signals] = []
    # Under nohup, a hang-up is meant to be ignored.
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    previous = {
        number: signal.signal(number, lambda number, _: received.append(signal.Signals(number)))
        for number in (signal.SIGINT, signal.SIGTERM, *hang_up)
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
