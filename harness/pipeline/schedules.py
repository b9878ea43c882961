"""When a job runs: a cron line, in UTC."""

import itertools
from datetime import UTC, datetime, timedelta
from typing import Annotated

from croniter import CroniterError, croniter
from pydantic import AfterValidator

_PRESETS = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")
# Every weekday and every length of month comes up in a year.
_SAMPLE_START = datetime(2024, 1, 1, tzinfo=UTC)
_SAMPLE_DAYS = 366


def _checked(line: str) -> str:
    problem = ValueError(f"should be a cron line of five fields, such as '0 3 * * *', or one of {', '.join(_PRESETS)}")
    if len(line.split()) != 5 and line not in _PRESETS:
        raise problem
    try:
        next_slot(line, _SAMPLE_START)
    except CroniterError:
        raise problem from None
    return line


Schedule = Annotated[str, AfterValidator(_checked)]


def next_slot(schedule: str, after: datetime) -> datetime:
    return croniter(schedule, after).get_next(datetime)


def longest_gap(schedule: str) -> int:
    """In seconds: a weekday job's is its weekend."""
    first = next_slot(schedule, _SAMPLE_START)
    # Each day with slots has the same ones, so one day's slots and each midnight show every gap.
    day = itertools.takewhile(
        lambda slot: slot <= first + timedelta(days=1), croniter(schedule, first).all_next(datetime)
    )
    moments = [first, *day, *(first.replace(hour=23, minute=59) + timedelta(days=n) for n in range(_SAMPLE_DAYS))]
    half = timedelta(seconds=30)
    gaps = (next_slot(schedule, at) - croniter(schedule, at + half).get_prev(datetime) for at in moments)
    return int(max(gaps).total_seconds())
