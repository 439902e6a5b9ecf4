"""What a text says by itself, in a column that may hold anything."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from incentiva.core.names import PADDING
from incentiva.io.tables.cells import EXCEL_ERROR, Cells
from incentiva.io.tables.dates import days_if_iso, read_dates
from incentiva.io.tables.numerals import COULD_BE_NUMBER, INFINITY, SIMPLE, Numerals

Texts = Sequence[str] | pl.Series
Meanings = NDArray[np.void]

# DAY_FIRST and MONTH_FIRST are dates that can be read only that way, and so tell how to read TWO_DATES.
BLANK, LABEL, PADDED_LABEL, FAILED, NUMBER, TWO_NUMBERS, DATE, DAY_FIRST, MONTH_FIRST, TWO_DATES = range(10)
# `value` takes the day to come first. `currency` is the sign's code point, or 0.
_MEANING = np.dtype([("value", "f8"), ("month_first", "f8"), ("currency", "u4"), ("kind", "u1")], align=True)
# Not T and F: they would be the same as Y and N in a column of one-letter codes, and F is often "female".
_INITIALS = {"Y": "yes", "y": "yes", "N": "no", "n": "no"}
_SIMPLE = re.compile(SIMPLE)

# A call to Polars costs as much as thousands of look-ups, so short columns remember their texts.
_FEW_TEXTS = 2_000
_MOST_REMEMBERED = 20_000  # a few megabytes
_LONGEST_REMEMBERED = 200
_remembered: dict[str | None, dict[str, bytes]] = {None: {}, ".": {}, ",": {}}


def as_series(texts: Texts) -> pl.Series:
    return texts if isinstance(texts, pl.Series) else pl.Series(texts, dtype=pl.String)


def meanings_of(texts: Texts, decimal: str | None) -> Meanings:
    if len(texts) > _FEW_TEXTS:
        return _interpret(as_series(texts), decimal)
    known = _remembered[decimal]
    if len(known) > _MOST_REMEMBERED:
        known.clear()
    found = [known.get(text) or _if_plain(text, decimal) for text in texts]
    if new := [place for place, meaning in enumerate(found) if not meaning]:
        words = [texts[place] for place in new]
        for place, meaning in zip(new, _interpret(as_series(words), decimal)):
            found[place] = _remember(texts[place], meaning, decimal)
    return np.frombuffer(b"".join(found), _MEANING)


def _remember(text: str, meaning: Meanings | np.void, decimal: str | None) -> bytes:
    packed = meaning.tobytes()
    if len(text) <= _LONGEST_REMEMBERED:
        _remembered[decimal][text] = packed
    return packed


def _if_plain(text: str, decimal: str | None) -> bytes:
    """Amounts and times are seldom seen twice, so their usual spellings do not wait for Polars."""
    if decimal != "," and _SIMPLE.fullmatch(text):
        value, kind = float(text), NUMBER
    elif (days := days_if_iso(text)) is not None:
        value, kind = days, DATE
    else:
        return b""
    return _remember(text, np.array((value, value, 0, kind), _MEANING), decimal)


def _interpret(typed: pl.Series, decimal: str | None) -> Meanings:
    text = typed.str.strip_chars(PADDING)
    meanings = np.zeros(len(text), _MEANING)
    kind = meanings["kind"]
    day_first, month_first = read_dates(text)
    by_day, by_month = ~np.isnan(day_first), ~np.isnan(month_first)
    kind[:] = np.where((text == typed).to_numpy(), LABEL, PADDED_LABEL)
    kind[by_day] = DAY_FIRST
    kind[by_month] = MONTH_FIRST
    kind[by_day & by_month] = TWO_DATES
    kind[day_first == month_first] = DATE
    meanings["value"], meanings["month_first"] = np.where(by_day, day_first, month_first), month_first
    suspects = text.str.contains(f"{COULD_BE_NUMBER}|{EXCEL_ERROR}|{INFINITY}|^(?i:y|n|nat)$").to_numpy()
    if len(rows := np.flatnonzero(suspects & (kind < DATE))):
        meanings[rows] = _as_numbers(text.gather(rows), meanings[rows], decimal)
    return meanings


def _as_numbers(text: pl.Series, meanings: Meanings, decimal: str | None) -> Meanings:
    numerals = Numerals(Cells(text.replace(_INITIALS)))
    values, kind = numerals.values(decimal), meanings["kind"]
    values[text.str.contains(INFINITY).to_numpy()] = np.inf
    readable = ~np.isnan(values)
    kind[readable] = NUMBER
    kind[numerals.two_ways & (decimal is None)] = TWO_NUMBERS
    kind[numerals.blank | (text.str.to_lowercase() == "nat").to_numpy()] = BLANK
    kind[text.str.contains(EXCEL_ERROR).to_numpy()] = FAILED
    signs = numerals.currencies()
    signed = np.flatnonzero(signs.is_not_null().to_numpy() & readable)
    meanings["currency"][signed] = [ord(sign) for sign in signs.gather(signed).to_list()]
    meanings["value"] = values
    return meanings
