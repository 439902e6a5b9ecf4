"""The whole ledger, as tables."""

import numpy as np
import polars as pl

from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.money import to_decimal, to_decimals
from incentiva.campaigns.offering import offer_table
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger
from incentiva.core.columns import Column
from incentiva.io.tables.dates import iso_times


def readable(column: Column) -> pl.Series:
    """Numbers if it has nothing else. Otherwise text: labels as they were typed, and dates as ISO."""
    numbers = pl.Series(column.numbers, nan_to_null=True)
    if column.codes is None and not column.is_date:
        return numbers
    texts = [numbers.cast(pl.String).str.strip_suffix(".0")]
    if column.is_date:
        texts.insert(0, iso_times(column.numbers).str.strip_suffix("+00:00").str.strip_suffix("T00:00:00"))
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
        cells[f"feature {name}"] = readable(column)
    if len(erased := are_erased(offers.rows["person"]).gather(people).arg_true()):
        cells = {name: column.scatter(erased, None) for name, column in cells.items()}
    is_chosen = offers.choices[people] == options
    if ledger.totals["claimed"]:
        cells["claimed"] = to_decimals(ledger.claims_on(offers.numbers)[people] * is_chosen, settings.step)
    rows = offer_table(ledger, offers.rows, offers.payments).with_columns(
        batch=batches["name"].gather(offers.rows["batch"] - 1).gather(people),
        control=offers.rows["control"].gather(people).cast(pl.Int64),
        state=pl.Series(states[people], dtype=pl.String),
        choice=choice_names.gather(offers.choices[people] + 2),
        reward=pl.Series(offers.rewards[people], nan_to_null=True),
        # On the chosen option's row alone, so that the column adds up to what was paid.
        paid=to_decimals(ledger.paid_for(offers)[people] * is_chosen, settings.step),
        **cells,
        probability=offers.rows["probability"].gather(people),
    )
    budgets = ledger.frame(schema.budgets)
    amounts = ["" if units is None else str(to_decimal(units, settings.step)) for units in budgets["budget"]]
    tables = {
        "offers": rows,
        "outcomes": history.select(
            "time",
            offer_id=ledger.ids_of(offers.rows.select("id", "batch", "person")[history["offer"] - 1]),
            choice=choice_names.gather(history["choice"] + 2),
            reward="reward",
            kind="kind",
            note="note",
            **({"happened": "happened"} if history["happened"].count() else {}),
        ),
        "batches": batches.select(
            "time", batch="name", people="size", unfunded="unfunded", model="model", learned="learned"
        ),
        "budgets": budgets.select("time", budget=pl.Series(amounts)),
    }
    if len(lines := ledger.frame(schema.payout_lines, schema.payout_lines.c.amount != 0)):
        paid_for = offers.rows.select("id", "batch", "person")[lines["offer"] - 1]
        tables["payouts"] = lines.select(
            time=ledger.frame(schema.payouts)["time"].gather(lines["payout"] - 1),
            payout="payout",
            offer_id=ledger.ids_of(paid_for),
            person=paid_for["person"],
            amount=to_decimals(lines["amount"].to_numpy(), settings.step),
        )
    if len(events := ledger.frame(schema.events)):
        tables["events"] = events.drop("id")
    return tables
