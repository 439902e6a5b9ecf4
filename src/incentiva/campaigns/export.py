"""The whole ledger, as tables."""

import numpy as np
import polars as pl

from incentiva.campaigns.money import to_decimal, to_decimals
from incentiva.campaigns.offering import offer_table
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger
from incentiva.core.columns import Column

_SECONDS_A_DAY = 86_400
# The years 1 and 9999, in days since 1970. A column of dates may also hold a number that is no date.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896


def _readable(column: Column) -> pl.Series:
    """Numbers if it has nothing else. Otherwise text: labels as they were typed, and dates as ISO."""
    numbers = pl.Series(column.numbers, nan_to_null=True)
    if column.codes is None and not column.is_date:
        return numbers
    texts = [numbers.cast(pl.String).str.strip_suffix(".0")]
    if column.is_date:
        days = numbers.set(~numbers.is_between(_FIRST_DAY, _LAST_DAY).fill_null(True), None)
        moments = ((days * _SECONDS_A_DAY).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ms"))
        texts.insert(0, moments.dt.to_string("%Y-%m-%dT%H:%M:%S").str.strip_suffix("T00:00:00"))
    if column.codes is not None:
        texts.insert(0, pl.Series([None, *column.labels], dtype=pl.String).gather(column.codes + 1))
    return pl.select(pl.coalesce(texts)).to_series()


def ledger_tables(ledger: Ledger) -> dict[str, pl.DataFrame]:
    settings, offers = ledger.settings, ledger.all_offers()
    batches, history = ledger.frame(schema.batches), ledger.frame(schema.outcomes)
    # Indexed by choice + 2, so that open and unknown outcomes are blank.
    choice_names = pl.Series(["", "", *settings.options])
    people, options = np.nonzero(offers.payments >= 0)
    states = np.select([offers.choices == OPEN, offers.choices == UNKNOWN], ["open", "unknown"], "recorded")
    listed = ledger.people(offers).described()
    cells = {} if listed.values is None else {"value": pl.Series(listed.values[people, options])}
    for feature, name in enumerate(settings.features):
        column = listed.columns[feature].take(people) if listed.size else Column(np.zeros(0))
        if listed.features.size:
            column = column._replace(numbers=listed.features[people, options, feature])
        cells[f"feature {name}"] = _readable(column)
    rows = offer_table(ledger, offers.rows, offers.payments).with_columns(
        batch=batches["name"].gather(offers.rows["batch"] - 1).gather(people),
        control=offers.rows["control"].gather(people).cast(pl.Int64),
        state=pl.Series(states[people], dtype=pl.String),
        choice=choice_names.gather(offers.choices[people] + 2),
        reward=pl.Series(offers.rewards[people], nan_to_null=True),
        # On the chosen option's row alone, so that the column adds up to what was paid.
        paid=to_decimals(
            offers.payments[people, options] * (offers.choices[people] == options), settings.step
        ),
        **cells,
    )
    budgets = ledger.frame(schema.budgets)
    amounts = ["" if units is None else str(to_decimal(units, settings.step)) for units in budgets["budget"]]
    return {
        "offers": rows,
        "outcomes": history.select(
            "time",
            offer_id=ledger.ids_of(offers.rows.select("id", "batch", "person")[history["offer"] - 1]),
            choice=choice_names.gather(history["choice"] + 2),
            reward="reward",
            kind="kind",
            note="note",
        ),
        "batches": batches.select("time", batch="name", people="size", unfunded="unfunded"),
        "budgets": budgets.select("time", budget=pl.Series(amounts)),
    }
