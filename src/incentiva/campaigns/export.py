"""The whole ledger, as tables."""

import numpy as np
import polars as pl

from incentiva.campaigns.money import to_decimal, to_decimals
from incentiva.campaigns.offering import offer_table
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger


def ledger_tables(ledger: Ledger) -> dict[str, pl.DataFrame]:
    settings, offers = ledger.settings, ledger.all_offers()
    batches, history = ledger.frame(schema.batches), ledger.frame(schema.outcomes)
    # Indexed by choice + 2, so that open and unknown outcomes are blank.
    choice_names = pl.Series(["", "", *settings.options])
    people, options = np.nonzero(offers.payments >= 0)
    states = np.select([offers.choices == OPEN, offers.choices == UNKNOWN], ["open", "unknown"], "recorded")
    features = offers.people(settings).features[people, options]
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
        **{f"feature {name}": pl.Series(column) for name, column in zip(settings.features, features.T)},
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
