"""The ledger's rows, inside one transaction."""

import collections
import functools
import io
import itertools
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from incentiva.campaigns.ids import are_erased, offer_ids
from incentiva.campaigns.money import MAX_TOTAL, UNIT
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage import cells, schema
from incentiva.campaigns.terms import now
from incentiva.choice.data import People
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.fitting.fit import Fit

OPEN, UNKNOWN = -2, -1
#: The kinds of outcome that silence led to.
ASSUMED = ["closed", "expired"]
Arrays = Mapping[str, np.ndarray]
# Rows of `schema.arrays`.
HEADROOM, SERVED, _PASSING, _START, _FIRST_STATE = -3, -2, -1, 0, 1
_KEYS_A_QUERY, _VALUES_A_STATEMENT = 5_000, 999
_ROWS_AN_INSERT, _ROWS_A_SCAN = 20_000, 100_000
_TYPES = {int: pl.Int64, str: pl.String, bool: pl.Boolean, float: pl.Float64, bytes: pl.Binary}


#: A named tuple, whose fields are those that its statement selects.
Record = Any


@functools.cache
def _record_type(names: tuple[str, ...]) -> Record:
    return collections.namedtuple("Record", names)


_settings = functools.lru_cache(8)(Settings.from_json)


def _listed(cells: Sequence[object] | np.ndarray | pl.Series) -> Sequence:
    return (
        cells.tolist()
        if isinstance(cells, np.ndarray)
        else cells.to_list()
        if isinstance(cells, pl.Series)
        else cells
    )


#: Offers `o` with their batch `b` and latest outcome `h`, for a statement to select from.
#: Without the + 0, PostgreSQL may look for the largest id by walking down all outcomes.
WITH_OUTCOMES = (
    f"{schema.offers.name} o JOIN {schema.batches.name} b ON b.id = o.batch LEFT JOIN {schema.outcomes.name} h "
    f"ON h.id = (SELECT max(id + 0) FROM {schema.outcomes.name} WHERE offer = o.id)"
)


IS_OPEN = f"NOT EXISTS (SELECT 1 FROM {schema.outcomes.name} h WHERE h.offer = o.id)"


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
        return self.payments[np.arange(len(choices)), choices.clip(0)] * (choices >= 0)

    def exposure(self) -> Ints:
        """The most that each could still cost."""
        return self.payments.max(axis=1) * (self.choices == OPEN)


class Ledger:
    """The transaction must hold its lock already, on a database of the current format.

    Without `may_write`, the principal's states are only collected in `unsaved`, for a writer to store.
    """

    def __init__(self, connection: sa.Connection, *, may_write: bool = True) -> None:
        self.connection, self.may_write, self._is_sqlite = (
            connection,
            may_write,
            connection.dialect.name == "sqlite",
        )
        self.unsaved: dict[int, tuple[Arrays, str]] = {}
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

    def query(self, statement: str, *values: object) -> list[Record]:
        """SQL as it stands, with ? for each value. It costs a tenth of a statement that SQLAlchemy builds."""
        statement = statement if self._is_sqlite else statement.replace("?", "%s")
        cursor = self.connection.connection.cursor()
        try:
            cursor.execute(statement, values)
            rows = cursor.fetchall() if cursor.description else []
        except self.connection.dialect.loaded_dbapi.Error as error:
            raise sa.exc.OperationalError(statement, None, error) from error
        return (
            list(map(_record_type(tuple(each[0] for each in cursor.description))._make, rows)) if rows else []
        )

    def query_each(self, statement: str, keys: Collection[int | str]) -> list[Record]:
        """The rows of a statement with `IN (?)`, for all these keys."""
        rows, listed = list[Record](), list(keys)
        if listed and not self._is_sqlite:  # One statement for any number, so that its plan is kept.
            kind = "text" if isinstance(listed[0], str) else "bigint"
            return self.query(statement.replace("IN (?)", f"= ANY(CAST(? AS {kind}[]))"), listed)
        for first in range(0, len(listed), _KEYS_A_QUERY):
            some = listed[first : first + _KEYS_A_QUERY]
            rows += self.query(statement.replace("?", ", ".join("?" * len(some))), *some)
        return rows

    def update(self, table: sa.Table, key: int, **values: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in values)
        self.query(f"UPDATE {table.name} SET {changes} WHERE id = ?", *values.values(), int(key))

    def insert(
        self, table: sa.Table, columns: Mapping[str, Sequence[object] | np.ndarray | pl.Series]
    ) -> None:
        """Every column without a default of null must be given."""
        names = ", ".join(columns)
        for first in range(0, len(columns["id"]), _ROWS_AN_INSERT):
            part = {name: _listed(cells[first : first + _ROWS_AN_INSERT]) for name, cells in columns.items()}
            if self._is_sqlite:
                rows, marks = list(zip(*part.values())), f"({', '.join('?' * len(part))})"
                statement = f"INSERT INTO {table.name} ({names}) VALUES "
                # Between two rows the driver lets other threads in, which is slow for a service.
                if len(rows) * len(part) <= _VALUES_A_STATEMENT:
                    self.query(statement + ", ".join([marks] * len(rows)), *itertools.chain(*rows))
                else:
                    self.connection.exec_driver_sql(statement + marks, rows)
                continue
            # As one document, which is several times quicker than a message for each row.
            types = {name: _TYPES[table.c[name].type.python_type] for name in part}
            for name in [name for name, kind in types.items() if kind == pl.Binary]:
                part[name], types[name] = [rf"\x{cell.hex()}" for cell in part[name]], pl.String
            source = f"json_populate_recordset(NULL::{table.name}, ?::json)"
            document = pl.DataFrame(part, types).write_json()
            self.query(f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {source}", document)

    def delete(self, table: sa.Table, keys: Ints) -> None:
        for first in range(0, len(keys), _KEYS_A_QUERY):
            self.connection.execute(
                table.delete().where(table.c.id.in_(keys[first : first + _KEYS_A_QUERY].tolist()))
            )

    def log(self, event: str, detail: str | None = None) -> None:
        last = self.connection.scalar(sa.select(sa.func.max(schema.events.c.id))) or 0
        self.connection.execute(
            schema.events.insert(),
            {"id": last + 1, "time": now(), "event": event, "detail": detail, "who": self.who},
        )

    def row(self, table: sa.Table, condition: sa.ColumnElement[bool]) -> sa.Row | None:
        return self.connection.execute(sa.select(table).where(condition)).one_or_none()

    def frame(self, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> pl.DataFrame:
        types = {column.name: _TYPES[column.type.python_type] for column in table.c}
        result = self.connection.execute(
            sa.select(table).where(*conditions),
            execution_options={"yield_per": 50_000} if not conditions else {},
        )
        parts = [
            pl.DataFrame(list(zip(*rows)), schema=types, orient="col") for rows in result.partitions(50_000)
        ]
        return pl.concat([pl.DataFrame(schema=types), *parts]).sort("id")

    def scan(self, table: sa.Table, **columns: sa.ColumnElement) -> pl.DataFrame:
        """`id` and these `columns` of every row. Doubles may lose their last digits, so this is for statistics.

        Each column comes as one JSON array, which is several times quicker than a tuple for each row.
        """
        columns = {"id": table.c.id, **columns}
        gather = sa.func.json_group_array if self._is_sqlite else sa.func.json_agg
        query = sa.select(*(sa.cast(gather(column), sa.Text) for column in columns.values()))
        types = {name: _TYPES[column.type.python_type] for name, column in columns.items()}
        parts = [pl.DataFrame(schema=types)]
        for first in range(0, self.connection.scalar(sa.select(sa.func.max(table.c.id))) or 0, _ROWS_A_SCAN):
            arrays = self.connection.execute(query.where(table.c.id.between(first + 1, first + _ROWS_A_SCAN)))
            parts.append(
                pl.DataFrame([tuple(arrays.one())], list(types), orient="row").select(
                    pl.col(name).str.json_decode(pl.List(kind)).explode() for name, kind in types.items()
                )
            )
        return pl.concat(parts).sort("id")

    def matching(self, column: sa.Column, keys: np.ndarray) -> pl.DataFrame:
        """The rows in which `column` is one of the sorted `keys`, at a cost that follows the keys alone."""
        if keys.dtype.kind == "i" and len(keys) and keys[-1] - keys[0] < 4 * len(keys):
            rows = self.frame(column.table, column.between(int(keys[0]), int(keys[-1])))
            return rows.filter(np.isin(rows[column.name].to_numpy(), keys))
        chunks = [keys[first : first + _KEYS_A_QUERY] for first in range(0, max(len(keys), 1), _KEYS_A_QUERY)]
        return pl.concat([self.frame(column.table, column.in_(chunk.tolist())) for chunk in chunks]).sort(
            "id"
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

    def start(self) -> Fit | None:
        arrays = self._load(schema.arrays.c.id == _START)
        return Fit.from_arrays(arrays) if arrays else None

    def load_passing(self, key: str) -> Arrays | None:
        """The one state that holds only for a while, if it was saved under this `key`."""
        return self._load(schema.arrays.c.id == _PASSING, schema.arrays.c.written_by == key)

    def save_passing(self, arrays: Arrays, key: str) -> None:
        if self.may_write:
            self.replace(_PASSING, arrays, key)

    def replace(self, place: int, arrays: Arrays, label: str) -> None:
        """Store the one set of arrays that a place such as `SERVED` holds."""
        self.delete(schema.arrays, np.array([place]))
        self._save(place, f"place {place}", arrays, label)

    def labels(self) -> dict[int, str]:
        """Of what the service's places hold."""
        statement = f"SELECT id, written_by FROM {schema.arrays.name} WHERE id IN (?)"
        return {row.id: row.written_by for row in self.query_each(statement, (SERVED, HEADROOM))}

    def held_in(self, place: int) -> Arrays | None:
        return self._load(schema.arrays.c.id == place)

    def save_start(self, arrays: Arrays) -> None:
        self._save(_START, "start", arrays, "")

    def load_state(self, version: str) -> Arrays | None:
        """The principal's latest."""
        columns = schema.arrays.c
        return self._load(columns.id > _START, columns.written_by == version)

    def save_state(self, rank: int, arrays: Arrays, version: str) -> None:
        """It replaces those of the same `rank` or later."""
        if not self.may_write:
            self.unsaved[rank] = arrays, version
            return
        self.drop_states(rank)
        self._save(_FIRST_STATE + rank, f"knowledge {rank}", arrays, version)

    def drop_states(self, rank: int = 0, keeping: Collection[int] = ()) -> None:
        """Those of this `rank` or later, and the passing one."""
        key = schema.arrays.c.id
        kept = [_FIRST_STATE + each for each in keeping]
        self.connection.execute(
            schema.arrays.delete().where((key >= _FIRST_STATE + rank) | (key == _PASSING), key.not_in(kept))
        )

    def _load(self, *conditions: sa.ColumnElement[bool]) -> Arrays | None:
        columns = schema.arrays.c
        latest = sa.select(sa.func.max(columns.id)).where(*conditions).scalar_subquery()
        content = self.connection.scalar(sa.select(columns.content).where(columns.id == latest))
        if content is None:
            return None
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)

    def _save(self, key: int, name: str, arrays: Arrays, version: str) -> None:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        row = {"id": key, "name": name, "written_by": version, "content": content.getvalue()}
        self.connection.execute(schema.arrays.insert(), row)
