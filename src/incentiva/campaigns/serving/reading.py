"""Turn requests into a list of people, by the rules for a file's cells."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from incentiva.campaigns.ids import ERASED
from incentiva.campaigns.people import LONGEST_ID, Listed
from incentiva.campaigns.principal import needs_numbers
from incentiva.campaigns.serving.requests import Cell, OfferRequest, RefusalError
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage.cells import assembled
from incentiva.core.columns import Column
from incentiva.core.errors import IncentivaError
from incentiva.core.names import PADDING, one_of, plain
from incentiva.core.validation import MAX_FEATURE, MAX_MAGNITUDE
from incentiva.io.tables import read_features

# In a file, other rows would settle which of these is the day. A request must not depend on its neighbours.
_DAY_AND_MONTH = re.compile(r"\s*[0-9]{1,2}[-/. ]+[0-9]{1,2}[-/. ]+[0-9]{2}")


def person_of(request: OfferRequest, place: int) -> str:
    name = request.person.strip(PADDING)
    if not 0 < len(name) <= LONGEST_ID or "\0" in name or ERASED.match(name):
        raise RefusalError(
            "invalid", place, "person", f"person must be an id of 1 to {LONGEST_ID} characters"
        )
    return name


def listed_from(requests: Sequence[OfferRequest], settings: Settings) -> Listed:
    cells = {name: _cells(requests, name, settings) for name in settings.columns}
    try:
        read = read_features(cells, list(cells), dates=settings.dates, decimal=".")[1] if cells else ()
    except IncentivaError:
        for name, column in cells.items():
            for place, cell in enumerate(column):
                _read_alone(name, cell, place, settings)
        raise
    columns = dict(zip(cells, read))
    if needs_numbers(settings):
        for name in settings.features:
            _numbers(name, columns[name], -MAX_FEATURE, MAX_FEATURE, blank_ok=False)
    values, available = np.zeros((len(requests), len(settings.personal_options))), _menus(requests, settings)
    for place, option in enumerate(settings.personal_options):
        name = str(settings.value_columns[option])
        values[:, place] = _numbers(name, columns[name], -MAX_MAGNITUDE, MAX_MAGNITUDE) * available[:, option]
    base = settings.percent_of
    return Listed(
        pl.Series([person_of(request, place) for place, request in enumerate(requests)], dtype=pl.String),
        assembled(available, [columns[name] for name in settings.features], {}, values, settings),
        [],
        bases=_numbers(base, columns[base], 0, MAX_MAGNITUDE) if base else None,
    )


def _cells(requests: Sequence[OfferRequest], name: str, settings: Settings) -> list[Cell]:
    try:
        cells = [request.features[name] for request in requests]
    except KeyError:
        cells = [_spelt_otherwise(request, name, place) for place, request in enumerate(requests)]
    if not settings.dates and len(cells) > 1:
        for place, cell in enumerate(cells):
            if isinstance(cell, str) and _DAY_AND_MONTH.match(cell):
                _read_alone(name, cell, place, settings)
    return cells


def _spelt_otherwise(request: OfferRequest, name: str, place: int) -> Cell:
    for spelling in [name, *request.features]:
        if spelling in request.features and plain(spelling) == plain(name):
            return request.features[spelling]
    raise RefusalError(
        "invalid", place, f"features.{name}", f"{name} is missing: send null if it is not known"
    )


def _read_alone(name: str, cell: Cell, place: int, settings: Settings) -> None:
    try:
        read_features({name: [cell]}, [name], dates=settings.dates, decimal=".")
    except IncentivaError as error:
        fault = str(error).partition(": ")[2].partition("; say which")
        advice = ": send dates as 2026-12-31" * bool(fault[1])
        raise RefusalError("invalid", place, f"features.{name}", fault[0] + advice) from None


def _numbers(name: str, column: Column, low: float, high: float, *, blank_ok: bool = True) -> np.ndarray:
    """A blank is 0."""
    is_blank = np.isnan(column.numbers)
    is_bad = (column.numbers < low) | (column.numbers > high) | (is_blank & (not blank_ok))
    if column.codes is not None:
        is_bad |= column.codes >= 0
    if column.is_date and len(is_bad) > 1:
        raise IncentivaError(f"{name} holds a date")  # Which one is found when each is tried alone.
    if column.is_date or is_bad.any():
        message = f"{name} must be a number from {low:g} to {high:g}"
        raise RefusalError("invalid", int(is_bad.argmax()), f"features.{name}", message)
    return np.where(is_blank, 0.0, column.numbers)


def _menus(requests: Sequence[OfferRequest], settings: Settings) -> np.ndarray:
    available = np.ones((len(requests), len(settings.options)), bool)
    for place, request in enumerate(requests):
        if request.options is not None:
            available[place] = False
            available[place, [option_of(name, settings, place, "options") for name in request.options]] = True
            if not request.options:
                raise RefusalError("invalid", place, "options", "a menu needs at least one option")
    return available


def option_of(name: str, settings: Settings, place: int, field: str) -> int:
    try:
        return settings.options.index(one_of("option", name, settings.options))
    except IncentivaError as error:
        raise RefusalError("invalid", place, field, str(error)) from None
