"""Money is a whole number of millionths, so that every sum is exact."""

from decimal import Decimal, InvalidOperation

import numpy as np
import polars as pl

from incentiva.core.errors import IncentivaError

_PLACES = 6
UNIT = 10**_PLACES
MAX_AMOUNT = 10**12
# In millionths it just fits in 64 bits.
MAX_TOTAL = 9_223_000_000_000


def to_units(name: str, amount: object) -> int:
    try:
        exact = Decimal(str(amount).strip()).scaleb(_PLACES)
    except InvalidOperation:
        exact = Decimal("NaN")
    if not exact.is_finite() or not 0 <= exact <= MAX_AMOUNT * UNIT:
        raise IncentivaError(
            f"{name} must be an amount from 0 to {MAX_AMOUNT:,}, such as 2500.50, not {amount!r}"
        )
    if exact != exact.to_integral_value():
        raise IncentivaError(f"{name} has more than {_PLACES} decimals: {amount!r}")
    return int(exact)


def places(step: int) -> int:
    """How many decimals it takes to write every multiple of `step`."""
    return max(_PLACES - (len(str(step)) - len(str(step).rstrip("0"))), 0)


def to_decimal(units: int, step: int) -> Decimal:
    shown = max(places(step), places(units) if units else 0)
    return Decimal(int(units)).scaleb(-_PLACES).quantize(Decimal(1).scaleb(-shown))


def to_decimals(units: np.ndarray, step: int) -> pl.Series:
    exact = pl.Series(units).cast(pl.Decimal(38, _PLACES)) / UNIT
    return exact.cast(pl.Decimal(38, places(step)))


def with_currency(amount: Decimal | str, currency: str | None) -> str:
    """A sign such as € goes before the amount, and a code such as EUR after it."""
    text = amount if isinstance(amount, str) else f"{amount:,}"
    if not currency or currency.isalpha():
        return f"{text} {currency or ''}".strip()
    return f"-{currency}{text[1:]}" if text.startswith("-") else currency + text


def rough(figure: float, currency: str | None = None) -> str:
    """An estimate, to three digits: more would claim too much."""
    figure = float(f"{figure:.3g}") + 0.0
    decimals = 0 if abs(figure) >= 100 or not figure else 2 if currency or abs(figure) < 10 else 1
    return with_currency(f"{figure:,.{decimals}f}" if abs(figure) >= 0.01 else f"{figure:.2g}", currency)


def total(units: np.ndarray) -> int:
    """A sum that cannot overflow."""
    return sum(units.tolist())
