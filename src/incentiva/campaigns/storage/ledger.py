"""A campaign's totals, offers and outcomes, inside one transaction."""

import contextlib
import functools
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.ids import are_erased, offer_ids
from incentiva.campaigns.money import MAX_TOTAL, UNIT
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage import cells, schema
from incentiva.campaigns.storage.database import Access, Database
from incentiva.campaigns.storage.states import States
from incentiva.campaigns.terms import now
from incentiva.choice.data import People
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError

OPEN, UNKNOWN = -2, -1
#: The kinds of outcome that silence led to.
ASSUMED = ["closed", "expired"]


_settings = functools.lru_cache(8)(Settings.from_json)


#: Offers `o` with their batch `b` and latest outcome `h`, for a statement to select from.
#: Without the + 0, PostgreSQL may look for the largest id by walking down all outcomes.
WITH_OUTCOMES = (
    f"{schema.offers.name} o JOIN {schema.batches.name} b ON b.id = o.batch LEFT JOIN {schema.outcomes.name} h "
    f"ON h.id = (SELECT max(id + 0) FROM {schema.outcomes.name} WHERE offer = o.id)"
)


IS_OPEN = f"NOT EXISTS (SELECT 1 FROM {schema.outcomes.name} h WHERE h.offer = o.id)"


def chosen(figures: np.ndarray, choices: Ints) -> np.ndarray:
    """Each offer's figure for its choice, and 0 without one."""
    return figures[np.arange(len(choices)), choices.clip(0)] * (choices >= 0)


class Offers(NamedTuple):
    """Some offers in order, with their latest outcomes."""

    rows: pl.DataFrame
    payments: Ints  # offers × options, and -1 where an option is not on the menu
    choices: Ints  # an option, `UNKNOWN` or `OPEN`
    rewards: Floats
    by_closing: np.ndarray  # whether the outcome was assumed, when the batch was closed or expired

    @property
    def numbers(self) -> Ints:
        return self.rows["id"].to_numpy()

    def take(self, which: np.ndarray) -> "Offers":
        which = np.arange(len(self.choices))[which]
        return Offers(self.rows[which], *(array[which] for array in self[1:]))

    def not_erased(self) -> "Offers":
        is_erased = are_erased(self.rows["person"]).to_numpy()
        return self.take(~is_erased) if is_erased.any() else self

    def has_payment(self) -> np.ndarray:
        return self.payments.max(axis=1) > 0

    def cost(self, choices: Ints) -> Ints:
        """What each would be paid for these choices."""
        return chosen(self.payments, choices)

    def exposure(self) -> Ints:
        """The most that each could still cost."""
        return self.payments.max(axis=1) * (self.choices == OPEN)


class Ledger(States):
    """The transaction must hold its lock already, on a database of the current format."""

    def __init__(self, connection: sa.Connection, *, may_write: bool = True) -> None:
        super().__init__(connection, may_write)
        #: Whether this transaction has left the principal something to learn.
        self.has_news = False
        #: Who makes its changes, if they come through the service.
        self.who: str | None = None
        row = self.query(f"SELECT * FROM {schema.campaign.name}")[0]._asdict()
        self.settings = _settings(row.pop("settings"))
        self.budget: int | None = row.pop("budget")
        self.state: str = row.pop("state")
        #: The campaign's counters.
        self.totals: dict[str, int] = row

    @property
    def spent(self) -> int:
        return self.totals["paid"] + self.totals["contact_costs"]

    @property
    def uncommitted(self) -> int | None:
        return None if self.budget is None else self.budget - self.spent - self.totals["reserved"]

    @property
    def mark(self) -> str:
        """Names the ledger as it is now, for `holds`."""
        last = self.row(schema.batches, schema.batches.c.id == self.totals["batches"])
        return f"{self.totals['batches']} {last.salt if last else 0} {self.totals['outcomes']}"

    def holds(self, mark: str) -> bool:
        """False for the mark of another campaign, and after this one was restored from an earlier backup."""
        batches, salt, outcomes = map(int, mark.split())
        last = self.row(schema.batches, schema.batches.c.id == batches)
        return (last.salt if last else 0) == salt and outcomes <= self.totals["outcomes"]

    def ids_of(self, rows: pl.DataFrame) -> pl.Series:
        """The ids that users know these rows of `offers` by."""
        ids = offer_ids(rows["id"].to_numpy(), rows["person"].to_list(), self.of_batches(rows, "salt"))
        return pl.Series(ids, dtype=pl.String)

    def of_batches(self, rows: pl.DataFrame, column: str) -> np.ndarray:
        """For each of these rows of `offers`, a column of its batch."""
        batches, which = np.unique(rows["batch"].to_numpy(), return_inverse=True)
        return self.matching(schema.batches.c.id, batches)[column].to_numpy()[which]

    def times_of(self, rows: pl.DataFrame, plus: int = 0) -> pl.Series:
        """When these rows of `offers` were made, `plus` some seconds."""
        made = pl.Series(self.of_batches(rows, "time"), dtype=pl.String).str.head(19).str.to_datetime("%FT%T")
        return (made + (rows["delay"].fill_null(0) + plus) * timedelta(seconds=1)).dt.to_string("%FT%T+00:00")

    def change_settings(self, settings: Settings) -> None:
        self.settings = settings
        self.update(schema.campaign, 1, settings=self.settings.to_json())

    def add_to_totals(self, **changes: int) -> None:
        changed = {name: self.totals[name] + int(change) for name, change in changes.items()}
        self.totals |= changed
        if self.spent + self.totals["reserved"] + self.totals["claimed"] > MAX_TOTAL * UNIT:
            raise IncentivaError(
                f"this would take what is paid and promised past {MAX_TOTAL:,}, the most that a campaign can "
                "hold: count money in thousands, or set a budget"
            )
        self.update(schema.campaign, 1, **changed)

    def log(self, event: str, detail: str | None = None) -> None:
        last = self.connection.scalar(sa.select(sa.func.max(schema.events.c.id))) or 0
        self.connection.execute(
            schema.events.insert(),
            {"id": last + 1, "time": now(), "event": event, "detail": detail, "who": self.who},
        )

    def offers(self, numbers: Ints) -> Offers:
        """`numbers` are sorted."""
        return self.with_outcomes(self.matching(schema.offers.c.id, numbers))

    def offers_of(self, group: sa.Row) -> Offers:
        """Those of a batch or a cohort."""
        return self.offers(group.first_offer + np.arange(group.size))

    def all_offers(self) -> Offers:
        return self.with_outcomes(self.frame(schema.offers))

    def claims_on(self, numbers: Ints) -> Ints:
        """`numbers` are sorted."""
        amounts = np.zeros(len(numbers), np.int64)
        if self.totals["claimed"]:
            claims = self.matching(schema.claims.c.id, numbers)
            amounts[np.searchsorted(numbers, claims["id"].to_numpy())] = claims["amount"].to_numpy()
        return amounts

    def paid_for(self, offers: Offers) -> Ints:
        return offers.cost(offers.choices) - self.claims_on(offers.numbers)

    def with_outcomes(self, rows: pl.DataFrame, history: pl.DataFrame | None = None) -> Offers:
        """By default, `history` is all their outcomes."""
        numbers = rows["id"].to_numpy()
        history = self.matching(schema.outcomes.c.offer, numbers) if history is None else history
        latest = history.unique("offer", keep="last")
        places = np.searchsorted(numbers, latest["offer"].to_numpy())
        choices, rewards = np.full(len(rows), OPEN), np.full(len(rows), np.nan)
        choices[places], rewards[places] = latest["choice"].to_numpy(), latest["reward"].to_numpy()
        by_closing = np.zeros(len(rows), bool)
        by_closing[places] = latest["kind"].is_in(ASSUMED).to_numpy()
        return Offers(rows, self.amounts(rows["payments"]), choices, rewards, by_closing)

    def amounts(self, texts: pl.Series) -> Ints:
        """offers × options, from the form in which payments are stored."""
        arms = len(self.settings.options)
        return texts.str.split(" ").cast(pl.List(pl.Int64)).list.to_array(arms).to_numpy().reshape(-1, arms)

    def people(self, offers: Offers) -> People:
        """Their menus, features and values, as they were listed."""
        available, settings = offers.payments >= 0, self.settings
        if not (len(available) and settings.has_cells):
            return People.of(*available.shape)._replace(available=available)
        order = np.argsort(offers.rows["batch"].to_numpy(), kind="stable")
        batches, starts = np.unique(offers.rows["batch"].to_numpy()[order], return_index=True)
        legends = dict(self.matching(schema.legends.c.id, batches).iter_rows())
        stored = offers.rows["features"]
        parts = [
            cells.decode(legends.get(batch), stored.gather(rows).to_list(), available[rows], settings)
            for batch, rows in zip(batches.tolist(), np.split(order, starts[1:]))
        ]
        return parts[0] if len(parts) == 1 else People.gathered(parts).take(np.argsort(order))

    def has_reward_for(self, option: int) -> bool:
        columns = schema.outcomes.c
        query = sa.select(columns.id).where(columns.choice == option, columns.reward.is_not(None)).limit(1)
        return self.connection.scalar(query) is not None


@contextlib.contextmanager
def opened(database: Database, access: Access) -> Iterator[Ledger]:
    with database.transaction(access) as connection:
        yield Ledger(connection, may_write=access is Access.WRITE)
