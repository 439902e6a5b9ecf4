"""Every offer with its outcome, in the few columns that totals need, and so quickly."""

from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.ids import are_erased
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, Ledger, chosen
from incentiva.core.contracts import Floats, Ints


class Results(NamedTuple):
    """Money is in the campaign's own unit.

    Attributes:
        rows: In order: `id`, `batch`, `cohort`, `person`; `who`, a number from 0 that is the same for all of a
            person's offers; `control`; `control_lasts`, which is false where controls were drawn for each offer;
            `choice`, an option, `UNKNOWN` or `OPEN`; `counts`, whether it is known and in a complete cohort;
            `largest` payment; what is `owed` for the choice; `contact` cost; the choice's `worth` above that of
            the least valued option; and `withheld`, as it is stored.
        payments: offers × options, and 0 where an option is not on the menu.
    """

    rows: pl.DataFrame
    payments: Floats

    def take(self, which: np.ndarray | pl.Series) -> "Results":
        which = np.asarray(which)
        return self if which.all() else Results(self.rows.filter(which), self.payments[which])


def results_of(ledger: Ledger) -> Results:
    settings, stored, heard = ledger.settings, schema.offers.c, schema.outcomes.c
    columns: dict[str, sa.ColumnElement] = {
        name: stored[name] for name in ("batch", "cohort", "person", "payments", "withheld")
    }
    columns["key"] = sa.func.nullif(stored.person_key, stored.person, type_=sa.Text)
    columns["control"] = sa.cast(stored.control, sa.Integer)
    if own := len(settings.personal_options):
        # A record starts with the person's own values.
        head, is_sqlite = (
            sa.func.substr(stored.features, 1, 8 * own),
            ledger.connection.dialect.name == "sqlite",
        )
        columns["own"] = sa.cast(sa.func.hex(head) if is_sqlite else sa.func.encode(head, "hex"), sa.Text)
    rows = ledger.scan(schema.offers, **columns)
    rewarded = {"reward": heard.reward} if settings.values is None else {}
    history = ledger.scan(schema.outcomes, offer=heard.offer, choice=heard.choice, **rewarded)

    latest = np.full(len(rows), len(history))
    latest[history["offer"].to_numpy() - 1] = np.arange(len(history))  # The last of an offer's rows stays.
    choices = np.append(history["choice"].to_numpy(), OPEN)[latest]
    payments, cohorts = ledger.amounts(rows["payments"]).clip(0) / UNIT, schema.cohorts.c
    is_settled = ledger.scan(schema.cohorts, rank=cohorts.rank)["rank"].is_not_null().to_numpy()
    if rewarded:
        worth = _learned_worth(np.append(history["reward"].to_numpy(), np.nan)[latest], choices)
    else:
        worth = _known_worth(ledger, rows, choices)
    largest, batches = payments.max(axis=1), schema.batches.c
    first_lasting = ledger.connection.scalar(
        sa.select(batches.first_offer).where(batches.controls_last).order_by(batches.id).limit(1)
    )
    # Ids that may be one person's count as one, as they do when controls are drawn.
    hashes = rows.select(pl.coalesce("key", "person").hash()).to_series()
    rows = rows.select("id", "batch", "cohort", "person", "withheld", pl.col("control") > 0).with_columns(
        who=hashes.rank("dense").cast(pl.Int64) - 1,
        control_lasts=pl.col("id") >= (first_lasting or len(rows) + 1),
        choice=choices,
        counts=is_settled[rows["cohort"].to_numpy() - 1] & (choices >= 0),
        largest=largest,
        owed=chosen(payments, choices),
        contact=settings.contact_cost / UNIT * (largest > 0),
        worth=worth,
    )
    return Results(rows, payments)


def _known_worth(ledger: Ledger, rows: pl.DataFrame, choices: Ints) -> Floats:
    settings, values = ledger.settings, np.array(ledger.settings.values)
    if not (own := settings.personal_options):
        return (values - values.min())[choices.clip(0)] * (choices >= 0)
    each = np.tile(values, (len(rows), 1))
    each[:, own] = np.frombuffer(bytes.fromhex(rows["own"].str.join().item()), "<f8").reshape(-1, len(own))
    if (is_erased := are_erased(rows["person"]).to_numpy()).any() and not is_erased.all():
        each[is_erased] = each[~is_erased].mean(axis=0)
    return chosen(each, choices) - each[:, each.sum(axis=0).argmin()] * (choices >= 0)


def _learned_worth(rewards: Floats, choices: Ints) -> Floats:
    """A choice that was recorded without a reward, as at a close, is worth its option's average."""
    is_known = ~np.isnan(rewards) & (choices >= 0)
    if not is_known.any():
        return np.zeros(len(choices))
    counts = np.bincount(choices[is_known], minlength=choices.max() + 1)
    means = np.bincount(choices[is_known], rewards[is_known], len(counts)) / counts.clip(1)
    return (np.where(is_known, rewards, means[choices.clip(0)]) - means[counts > 0].min()) * (choices >= 0)
