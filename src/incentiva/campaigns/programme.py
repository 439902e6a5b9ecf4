"""A campaign's operations. Each is one transaction, and nothing is kept in memory between them."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

import polars as pl
import sqlalchemy as sa

from incentiva.campaigns import schema
from incentiva.campaigns.database import Database
from incentiva.campaigns.export import ledger_tables
from incentiva.campaigns.impact import Impact, measure
from incentiva.campaigns.learning import rebuild
from incentiva.campaigns.ledger import Ledger, now
from incentiva.campaigns.money import to_decimal, to_units
from incentiva.campaigns.offering import Offered, make_offers
from incentiva.campaigns.people import read_people
from incentiva.campaigns.recording import Closed, Recorded, close_batch, record_outcomes
from incentiva.campaigns.settings import FILE_VERSION, Settings, checked_settings
from incentiva.campaigns.single_agent import new_principal
from incentiva.choice.fitting import load_fit
from incentiva.errors import IncentivaError
from incentiva.parts import build, located
from incentiva.settings_file import read_settings
from incentiva.tables import plain, read_table, write_table

FilePath = str | Path


class Programme:
    """Opens the campaign in `db`: a file, or a PostgreSQL URL. Many processes may do so at once."""

    def __init__(self, db: FilePath) -> None:
        self._database = Database(db)
        with self._ledger(writes=False) as ledger:
            self.settings: Settings = ledger.settings

    @classmethod
    def init(cls, settings: FilePath | Mapping[str, Any], db: FilePath) -> Self:
        """Make a campaign from a TOML file, or a mapping with its keys. It never overwrites one."""
        from_file = not isinstance(settings, Mapping)
        table = (
            dict(settings) if isinstance(settings, Mapping) else read_settings(Path(settings), FILE_VERSION)
        )
        with located(str(settings) if from_file else "settings"):
            checked, budget, start = build("campaign", table | {"type": checked_settings}, {})
            if checked.principal["type"] != "population":
                new_principal(checked)
            if start is not None:
                start = load_fit(Path(str(settings)).parent / str(start) if from_file else start)
                for key, ours, theirs in (
                    ("options", checked.options, start.options),
                    ("features", checked.features, start.features),
                ):
                    if list(map(plain, ours)) != list(map(plain, theirs)):
                        raise IncentivaError(
                            f"the fit to start from has the {key} {theirs}, but the campaign has {ours}"
                        )
        database = Database(db)
        with database.transaction(writes=True) as connection:
            if sa.inspect(connection).has_table(schema.campaign.name):
                raise IncentivaError(
                    f"{database.name} already holds a campaign, which has been left as it is"
                )
            schema.metadata.create_all(connection, checkfirst=False)
            if checked.person_cap is not None:
                # Only a cap looks people up, and the index would slow every other campaign's inserts.
                connection.exec_driver_sql(
                    "CREATE INDEX ix_incentiva_offers_person ON incentiva_offers (person)"
                )
            row = {
                "id": 1,
                "format_version": schema.FORMAT_VERSION,
                "settings": checked.to_json(),
                "budget": budget,
            }
            connection.execute(schema.campaign.insert(), row)
            connection.execute(schema.budgets.insert(), {"id": 1, "budget": budget, "time": now()})
            ledger = Ledger(connection, database.name, writes=True)
            if start is not None:
                ledger.save_arrays("start", start.arrays())
            rebuild(ledger)
        return cls(db)

    def offer(
        self,
        people: Any,
        batch: str,
        *,
        out: FilePath | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
    ) -> Offered:
        """Make offers to `people`: a file, a data frame or a list of ids. A repeat returns the same offers."""
        name = _batch_name(batch)
        self._check_target(out, people)
        listed = read_people(people, self.settings, decimal=decimal, sheet=sheet)
        with self._ledger(writes=True) as ledger:
            offered = make_offers(ledger, listed, name)
        if out is not None:
            # Only now: a file of offers that the ledger might not hold must never exist.
            with located(
                f"batch {name!r} is recorded, so the same command with another --out gives its offers. But"
            ):
                _write(out, offered.table)
        return offered

    def record(
        self,
        outcomes: Any,
        *,
        correct: bool = False,
        note: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
    ) -> Recorded:
        """Record a file or data frame of outcomes. With `correct`, they may replace earlier ones, which are kept."""
        table = read_table(outcomes, expect=["offer_id", "choice"], decimal=decimal, sheet=sheet)
        with self._ledger(writes=True) as ledger:
            return record_outcomes(ledger, table, correct=correct, note=note)

    def close(
        self,
        batch: str,
        choice: str | None = None,
        *,
        reward: float | None = None,
        missing_at_random: bool = False,
        correct: bool = False,
    ) -> Closed:
        """End a batch and free its money.

        The silent people are recorded with `choice`, or else as unknown. A batch with many unknown outcomes is learned
        from only if you vouch that they are `missing_at_random`.
        """
        with self._ledger(writes=True) as ledger:
            return close_batch(
                ledger,
                _batch_name(batch),
                choice,
                reward,
                missing_at_random=missing_at_random,
                correct=correct,
            )

    def set_budget(self, budget: Decimal | float | str) -> None:
        """Set the total budget. It cannot go below what is paid and reserved."""
        units = to_units("budget", budget)
        with self._ledger(writes=True) as ledger:
            if units < (committed := ledger.totals["paid"] + ledger.totals["reserved"]):
                raise IncentivaError(
                    f"a budget of {budget} is below the {to_decimal(committed, self.settings.step)} committed"
                )
            if units != ledger.totals["budget"]:
                ledger.update(schema.campaign, 1, budget=units)
                change = {"id": len(ledger.frame(schema.budgets)) + 1, "budget": units, "time": now()}
                ledger.connection.execute(schema.budgets.insert(), change)

    def raise_person_cap(self, cap: Decimal | float | str) -> None:
        with self._ledger(writes=True) as ledger:
            if ledger.settings.person_cap is None or to_units("the cap", cap) < ledger.settings.person_cap:
                raise IncentivaError("person_cap can only be raised, in a campaign that has one")
            self.settings = dataclasses.replace(ledger.settings, person_cap=to_units("the cap", cap))
            ledger.update(schema.campaign, 1, settings=self.settings.to_json())

    def status(self) -> dict[str, Any]:
        """Counts, and exact amounts as `Decimal`. `learned` counts the outcomes that the model rests on."""
        with self._ledger(writes=False) as ledger:
            return self._status(ledger)

    def impact(self) -> tuple[dict[str, Any], Impact]:
        """The status and the report's figures, at one moment."""
        with self._ledger(writes=False) as ledger:
            return self._status(ledger), measure(ledger)

    def export(self, out: FilePath | None = None) -> dict[str, pl.DataFrame]:
        """The tables `offers`, `outcomes` (with every correction), `batches` and `budgets`.

        A folder `out` gets a CSV file for each. A file such as ledger.xlsx gets the offers, and the others
        go beside it, as ledger-outcomes.xlsx and so on.
        """
        with self._ledger(writes=False) as ledger:
            tables = ledger_tables(ledger)
        if out is not None:
            target = Path(out)
            self._check_target(target)
            if not target.suffix or target.is_dir():
                target.mkdir(exist_ok=True)
                target /= "ledger.csv"
            for name, table in tables.items():
                _write(target if name == "offers" else target.with_stem(f"{target.stem}-{name}"), table)
        return tables

    def rebuild(self) -> None:
        """Learn everything again from the ledger. It changes no offer, and is never needed in normal use."""
        with self._ledger(writes=True) as ledger:
            rebuild(ledger)

    @contextlib.contextmanager
    def _ledger(self, *, writes: bool) -> Iterator[Ledger]:
        if self._database.file and not self._database.file.is_file():
            raise IncentivaError(
                f"there is no campaign at {self._database.name}: make one with `incentiva campaign init`"
            )
        with self._database.transaction(writes=writes) as connection:
            yield Ledger(connection, self._database.name, writes=writes)

    def _status(self, ledger: Ledger) -> dict[str, Any]:
        amounts = {name: ledger.totals[name] for name in ("budget", "paid", "reserved")} | {
            "remaining": ledger.uncommitted
        }
        counts = {name: ledger.totals[name] for name in ("batches", "offers", "open", "unknown", "learned")}
        return counts | {
            name: None if units is None else to_decimal(units, self.settings.step)
            for name, units in amounts.items()
        }

    def _check_target(self, out: FilePath | None, source: Any = None) -> None:
        if out is None:
            return
        if not Path(out).absolute().parent.is_dir():
            raise IncentivaError(f"cannot write {out}: its folder does not exist")
        for role, path in (("the database", self._database.file), ("the input", source)):
            if (
                isinstance(path, str | Path)
                and Path(out).exists()
                and Path(path).exists()
                and Path(out).samefile(path)
            ):
                raise IncentivaError(f"{out} is {role}, and would be overwritten: choose another name")


def _batch_name(batch: Any) -> str:
    name = str(batch).strip()
    if not name or len(name) > 200 or not name.isprintable():
        raise IncentivaError(f"a batch needs a name of up to 200 characters, such as week-1, not {batch!r}")
    return name


def _write(path: FilePath, table: pl.DataFrame) -> None:
    amounts = [name for name, kind in table.schema.items() if kind.is_decimal()]
    write_table(path, table.with_columns(pl.col(amounts).cast(pl.String)), numeric=amounts)
