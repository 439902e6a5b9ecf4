"""The terms of an offer that are more than an amount: a length of time, and a percentage of a column."""

import functools
import re
from datetime import UTC, datetime, timedelta

import numpy as np

from incentiva.campaigns.money import UNIT
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats, whole

_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_UNITS = r"s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?|w|weeks?"
_LONGEST = 100 * 365 * 86_400
_MOST_PERCENTS = 100


def now() -> str:
    """Times are kept in this one form, so they sort as text."""
    return datetime.now(UTC).isoformat(timespec="seconds")


@functools.lru_cache(4_096)
def later(time: str, seconds: int) -> str:
    return (datetime.fromisoformat(time) + timedelta(seconds=seconds)).isoformat(timespec="seconds")


def duration(key: str, value: object) -> int:
    """In seconds."""
    found = re.fullmatch(rf"([0-9]{{1,12}}(?:\.[0-9]+)?) *({_UNITS})", str(value).strip().lower())
    seconds = round(float(found[1]) * _SECONDS[found[2][0]]) if found else 0
    if not 0 < seconds <= _LONGEST:
        raise IncentivaError(f'{key} must be a length of time, such as "30m", "12h" or "14d", not {value!r}')
    return seconds


def checked_percents(key: str, value: object) -> list[float]:
    percents = np.setdiff1d(floats(key, value), [0])
    whole(f"the number of {key} above 0", len(percents), 1, _MOST_PERCENTS)
    if percents[0] < 0 or percents[-1] > 100:
        raise IncentivaError(f"{key} must lie between 0 and 100, such as [5, 10, 20]")
    return percents.tolist()


def percent_of(bases: Floats, percent: float | Floats, step: int, ceiling: int) -> Ints:
    """In millionths, to the nearest step. A half goes up, whatever its binary form."""
    steps = np.floor(np.minimum(bases * percent / 100 * UNIT, ceiling) / step * (1 + 1e-13) + 0.5)
    return np.minimum(steps.astype(np.int64) * step, ceiling)


def nearest_percents(
    wanted: Floats | Ints, limits: Ints, bases: Floats, percents: list[float], step: int, ceiling: int
) -> tuple[Ints, Floats]:
    """The payments that exist, are within `limits` and are nearest to `wanted`; and their percentages."""
    payments, chosen = np.zeros(wanted.shape, np.int64), np.zeros(wanted.shape)
    for percent in percents:
        amounts = percent_of(bases, percent, step, ceiling)[:, None]
        is_nearer = (amounts <= limits[:, None]) & (np.abs(amounts - wanted) < np.abs(payments - wanted))
        payments, chosen = np.where(is_nearer, amounts, payments), np.where(is_nearer, percent, chosen)
    return payments, chosen
