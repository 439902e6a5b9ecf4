"""Turn dates into days since 1970, and never guess between 4 March and 3 April."""

import datetime
import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from incentiva.core.contracts import Floats

DATE_ORDERS = ("day-first", "month-first")

_MICROSECONDS_A_DAY = 86_400e6
_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = datetime.timedelta(days=1)
_LAST_SHORT_YEAR = 49  # 49 is 2049 and 50 is 1950, which suits both birthdays and expiry dates

_MONTH = (
    "(?<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
)
_MONTH_DAY = "(?<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = "(?<year>[0-9]{4}|[0-9]{2})"
_CLOCK = (
    r"(?:(?:t|,? +(?:at )?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?\s*(?<half>[ap]m)?"
    r" *(?:z|utc|gmt)?(?:(?<zone>[-+][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?"
)
_YEAR_FIRST = "(?<year>[0-9]{4})[-/.](?<month>[0-9]{1,2})[-/.](?<day>[0-9]{1,2})"
_EITHER_FIRST = f"(?<day>[0-9]{{1,2}})[-/.](?<month>[0-9]{{1,2}})[-/.]{_YEAR}"
_LAYOUTS = {
    _YEAR_FIRST: "%m",
    _EITHER_FIRST: "%m",
    rf"{_MONTH_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}": "%b",
    rf"{_MONTH}[- ]{_MONTH_DAY}(?:, ?|[- ]){_YEAR}": "%b",
}
_VERSION = r"^(?:[0-9]\.[0-9]{1,2}|[0-9]{2}\.[0-9])\.[0-9]{2}$"  # such as 1.2.10
# What programs write, and Polars reads many times faster than the layouts above are taken apart.
_ISO = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%d %H:%M:%S",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%dT%H:%M:%S",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$": "%Y-%m-%dT%H:%M:%SZ",
}
_ANY_ISO = re.compile("|".join(_ISO))
_COULD_BE_DATE = r"(?i)^(?:[0-9]{1,4}[-/. a-z]+[0-9]{1,2}|[a-z]{3,9}\.?[- ][0-9])"


def days_of_array(moments: NDArray[np.datetime64]) -> Floats:
    moments = moments.astype("datetime64[us]")
    return np.where(np.isnat(moments), np.nan, moments.view(np.int64) / _MICROSECONDS_A_DAY)


def days_of(moment: datetime.date | np.datetime64) -> float:
    if isinstance(moment, np.datetime64):
        return float(days_of_array(np.array([moment]))[0])
    if not isinstance(moment, datetime.datetime):
        return (moment - _EPOCH.date()).days
    epoch = _EPOCH if moment.tzinfo is None else _EPOCH.replace(tzinfo=datetime.UTC)
    return (moment - epoch) / _DAY


def days_if_iso(text: str) -> float | None:
    """A short cut past Polars for a single text. None leaves it to `read_dates`."""
    try:
        return days_of(datetime.datetime.fromisoformat(text)) if _ANY_ISO.fullmatch(text) else None
    except ValueError:
        return None


def date_text(days: float) -> str:
    return str(np.datetime64(int(days // 1), "D"))


def iso_times(days: Floats) -> pl.Series:
    """To the second, in UTC. Null for what is no date in the years 1 to 9999."""
    seconds = pl.Series(
        np.where((days >= -719_162) & (days <= 2_932_896), days * 86_400, np.nan), nan_to_null=True
    )
    return (
        (seconds.round().cast(pl.Int64) * 1000)
        .cast(pl.Datetime("ms"))
        .dt.to_string("%Y-%m-%dT%H:%M:%S+00:00")
    )


# What databases and spreadsheets write for "never" and "not known".
_NO_DATES = days_of_array(np.array(["1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01"], "datetime64[D]"))
_EARLIEST, _LATEST = days_of(datetime.date(1001, 1, 1)), days_of(datetime.date(2999, 1, 1))


def are_placeholders(days: Floats) -> NDArray[np.bool_]:
    found = (days < _EARLIEST) | (days >= _LATEST)
    if (early := days < _NO_DATES[-1] + 1).any():
        found[early] |= np.isin(np.floor(days[early]), _NO_DATES)
    return found


def read_dates(text: pl.Series) -> tuple[Floats, Floats]:
    """Each cell's days if the day comes first, and if the month does. NaN where that makes no date."""
    day_first, month_first = np.full((2, len(text)), np.nan)
    unread = np.flatnonzero(text.str.contains(_COULD_BE_DATE).to_numpy())

    def claim(pattern: str) -> NDArray[np.intp]:
        nonlocal unread
        if not len(unread):
            return unread
        fits = text.gather(unread).str.contains(pattern).to_numpy()
        rows, unread = unread[fits], unread[~fits]
        return rows

    for pattern, form in _ISO.items():
        if len(rows := claim(pattern)):
            day_first[rows] = month_first[rows] = _parsed(text.gather(rows), form)
    claim(_VERSION)
    for layout, month_form in _LAYOUTS.items():
        if len(rows := claim(pattern := f"(?i)^{layout}{_CLOCK}$")):
            parts = text.gather(rows).str.extract_groups(pattern).struct.unnest()
            day_first[rows] = month_first[rows] = _assembled(parts, month_form)
            if layout == _EITHER_FIRST:
                month_first[rows] = _assembled(parts.rename({"day": "month", "month": "day"}), month_form)
    return day_first, month_first


def _parsed(text: pl.Series, form: str) -> Floats:
    return days_of_array(text.str.to_datetime(form, time_unit="us", strict=False, cache=False).to_numpy())


def _assembled(parts: pl.DataFrame, month_form: str) -> Floats:
    year, hour, half = pl.col("year").cast(pl.Int32), pl.col("hour").cast(pl.Int32), pl.col("half")
    century = pl.when(year <= _LAST_SHORT_YEAR).then(2000).otherwise(1900)
    afternoon = 12 * (half.str.to_lowercase() == "pm").cast(pl.Int32)
    spelled = pl.format(
        "{}-{}-{} {}:{}:{}.{} {}{}",
        pl.when(pl.col("year").str.len_bytes() == 2).then((year + century).cast(pl.String)).otherwise("year"),
        "month",
        "day",
        pl.when(half.is_not_null() & (hour <= 12)).then(hour % 12 + afternoon).otherwise(hour).fill_null(0),
        *(pl.col(part).fill_null("00") for part in ("minute", "second", "fraction")),
        pl.col("zone").fill_null("+00"),
        pl.col("zone_minute").fill_null("00"),
    )
    return _parsed(parts.select(spelled).to_series(), f"%Y-{month_form}-%d %H:%M:%S%.f %z")
