"""A metric is a number that a test measured. These names and formats are shared by specs, JUnit and the pages."""

import re
from collections.abc import Iterable

FIRST_POD, RUNNING, END = TIMINGS = ("seconds_to_first_pod", "seconds_to_running", "seconds_to_end")
# Each is that of the replica that had the most.
PEAK_MEMORY, PEAK_GPU_MEMORY = PEAKS = ("peak_memory_mib", "peak_gpu_memory_mib")
# A test has these without asking.
AUTOMATIC = (*TIMINGS, *PEAKS)
# The step `flood` measures these.
LATENCY_MEDIAN, LATENCY_P99, WRITES_PER_JOB, OPERATOR_MEMORY = OF_A_FLOOD = (
    "latency_median_seconds",
    "latency_p99_seconds",
    "writes_per_job",
    "operator_memory_mb",
)
BUILT_IN = (*AUTOMATIC, *OF_A_FLOOD)
# A metric is a JUnit property, so it cannot have the name of one that the harness writes.
RESERVED_NAMES = ("blame", "flaky", "flaky-failure", "hardware", "mark", "warning")


def format_number(value: float) -> str:
    """Round a value for people to read."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def find_failed_values(message: str, names: Iterable[str]) -> dict[str, str]:
    """Return the metrics that a failure's message calls out of range, each with its value as stated there."""
    stated = r"(?:^|[;:] ){} is (\S+), (?:below its min|above its max|which is) "
    return {name: found[1] for name in names if (found := re.search(stated.format(re.escape(name)), message, re.M))}


def describe_change(value: float, median: float) -> str:
    """Return a phrase that goes before the median, such as `50% below`."""
    if value == median:
        return "equal to"
    direction = "below" if value < median else "above"
    if not median:
        return direction
    percent = 100 * abs(value - median) / abs(median)
    return f"{percent:,.0f}% {direction}" if percent >= 10 else f"{percent:.2g}% {direction}"
