"""Checks made at the edge, because compiled code checks nothing."""

import math
import secrets
from numbers import Integral, Real

import numpy as np

from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of

MAX_ARMS = 1_000_000
MAX_HORIZON = 10**12
# Squares and long sums of such numbers stay finite.
MAX_MAGNITUDE = 1e100
MAX_FEATURE = 1e30
MAX_OPTIONS = 100_000
MAX_DIM = 200
_MAX_SEED = 2**63 - 1


def whole(name: str, value: object, low: int = 1, high: int = MAX_HORIZON) -> int:
    """A whole number in [low, high]. A float such as 1e6 counts."""
    integral = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if (
        integral
        and isinstance(value, Integral | float)
        and not isinstance(value, bool)
        and low <= int(value) <= high
    ):
        return int(value)
    raise IncentivaError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")


def number(name: str, value: object, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise IncentivaError(f"{name} must be a finite number, not {value!r}")
    if not low <= float(value) <= high:
        limit = f"at least {low:g}" if float(value) < low else f"at most {high:g}"
        raise IncentivaError(f"{name} must be {limit}, not {value!r}")
    return float(value)


def positive(name: str, value: object) -> float:
    if number(name, value) <= 0:
        raise IncentivaError(f"{name} must be above 0, not {value!r}")
    return number(name, value, low=1 / MAX_MAGNITUDE)


def floats(name: str, value: object, ndim: int = 1) -> Floats:
    """A private, non-empty, finite copy of `value`."""
    kind = "a list of numbers" if ndim == 1 else f"a {ndim}-dimensional array of numbers"
    try:
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise IncentivaError(f"{name} must be {kind}, not {_shortened(value)}") from None
    if array.size == 0:
        raise IncentivaError(f"{name} is empty")
    if array.ndim != ndim:
        raise IncentivaError(f"{name} must be {kind}, not {_shortened(value)}")
    bad = np.argwhere(~(np.abs(array) <= MAX_MAGNITUDE))
    if len(bad):
        raise IncentivaError(
            f"{name}{bad[0].tolist()} is {array[tuple(bad[0])]}: it must be finite and below 1e100"
        )
    return array


def by_option(name: str, numbers: object, options: list[str]) -> Floats:
    """One number for each option, from a list, or from a mapping of names in which the rest are 0."""
    if not hasattr(numbers, "items"):
        array = floats(name, numbers)
        if len(array) != len(options):
            raise IncentivaError(
                f"{name} must have a number for each of the {len(options)} options, not {len(array)}"
            )
        return array
    array = np.zeros(len(options))
    for option, value in numbers.items():
        array[options.index(one_of("option", str(option), options))] = number(f"{name}.{option}", value)
    return array


def checked_seed(seed: object) -> int:
    """`seed` as 63 bits. None asks for a fresh one."""
    if seed is None:
        return secrets.randbits(63)
    seed = whole("seed", seed, 0, 2**128)
    return seed if seed <= _MAX_SEED else seed % (_MAX_SEED - 24)


def _shortened(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
