"""A campaign's operations. Each is one transaction, and nothing is kept in memory between them."""

import contextlib
import dataclasses
import hashlib
import logging
import os
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Self

import polars as pl

from incentiva.campaigns.creation import create_campaign
from incentiva.campaigns.export import ledger_tables
from incentiva.campaigns.identity import ID_RULES
from incentiva.campaigns.impact import Impact, measure
from incentiva.campaigns.learning import learn_afresh
from incentiva.campaigns.money import to_decimal, to_units
from incentiva.campaigns.offering import Offered, make_offers
from incentiva.campaigns.people import PeopleSource, read_people
from incentiva.campaigns.recording import Closed, Recorded, close_batch, record_outcomes
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.status import Status, status_of
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.database import WAIT_SECONDS, Access, Database
from incentiva.campaigns.storage.ledger import Ledger, now
from incentiva.campaigns.storage.migrations import stored_version, upgrade
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.parts import located
from incentiva.io.files import FilePath, user_path
from incentiva.io.forking import refuse_after_fork
from incentiva.io.outputs import Notify, Outputs, check_output, make_folder, save
from incentiva.io.tables import TableSource, read_table
from incentiva.io.tables.writing import TABLE_SUFFIXES, table_bytes

_LOG = logging.getLogger("incentiva")


class _Origin:
    """A file replaces only one of its own kind, from the same database."""

    def __init__(self, ledger: Ledger, role: str) -> None:
        self._ledger, self._prefix = ledger, hashlib.sha256(os.fsencode(role)).hexdigest()
        self.mark = self._prefix + ledger.mark

    def holds(self, mark: str) -> bool:
        return mark.startswith(self._prefix) and self._ledger.holds(mark.removeprefix(self._prefix))


class Campaign:
    """Opens a campaign, and upgrades its database if that is older. Many processes may do so at once.

    Args:
        db: A file, a PostgreSQL URL, or PostgreSQL's key=value pairs. By default INCENTIVA_DB, or else campaign.db.
        wait: How many seconds to wait for other writers before giving up.
        notify: Told of waits, upgrades, and files that are moved aside.
    """

    def __init__(
        self, db: FilePath | None = None, *, wait: float = WAIT_SECONDS, notify: Notify = _LOG.warning
    ) -> None:
        self._database, self._notify = Database(db, wait, notify), notify
        with self._ledger(Access.READ, uses_polars=False):
            pass

    @classmethod
    def init(
        cls,
        settings: FilePath | Mapping[str, object],
        db: FilePath | None = None,
        *,
        wait: float = WAIT_SECONDS,
        notify: Notify = _LOG.warning,
    ) -> Self:
        """Make a campaign from a TOML file, or a mapping with its keys. It never overwrites one."""
        refuse_after_fork()
        create_campaign(settings, Database(db, wait, notify))
        return cls(db, wait=wait, notify=notify)

    def offer(
        self,
        people: PeopleSource,
        batch: str,
        *,
        out: FilePath | None = None,
        dates: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Offered:
        """Make offers to `people`: a file, a data frame or a list of ids. A repeat returns the same offers.

        `dates` is "day-first" or "month-first", in place of the campaign's setting.
        """
        name, target = _batch_name(batch), None if out is None else self._target(out, TABLE_SUFFIXES, people)
        with self._ledger(Access.READ) as ledger:
            rule = ledger.settings.person_ids
        listed = read_people(people, self.settings, dates, decimal=decimal, sheet=sheet, encoding=encoding)
        with Outputs(self._notify) as outputs:
            with self._ledger(Access.WRITE) as ledger:
                if ledger.settings.person_ids != rule:
                    raise IncentivaError("the rule for ids was changed while the list was read: try again")
                offered = make_offers(ledger, listed, name)
                if target:
                    outputs.add(target, _table_bytes(target, offered.table), self._origin(ledger, "offers"))
            # Only now: a file of offers that the ledger might not hold must never exist.
            with located(
                f"batch {name!r} is recorded, so the same command with another --out gives its offers. But"
            ):
                outputs.publish()
        return offered

    def record(
        self,
        outcomes: TableSource,
        *,
        correct: bool = False,
        note: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Recorded:
        """Record a file or data frame of outcomes. With `correct`, they may replace earlier ones, which are kept."""
        refuse_after_fork()
        table = read_table(outcomes, ["offer_id", "choice"], decimal=decimal, sheet=sheet, encoding=encoding)
        with self._ledger(Access.WRITE) as ledger:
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
        with self._ledger(Access.WRITE) as ledger:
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
        with self._ledger(Access.WRITE) as ledger:
            if units < (committed := ledger.totals["paid"] + ledger.totals["reserved"]):
                raise IncentivaError(
                    f"a budget of {budget} is below the {to_decimal(committed, self.settings.step)} committed"
                )
            if units != ledger.budget:
                ledger.update(schema.campaign, 1, budget=units)
                change = {"id": len(ledger.frame(schema.budgets)) + 1, "budget": units, "time": now()}
                ledger.connection.execute(schema.budgets.insert(), change)

    def raise_person_cap(self, cap: Decimal | float | str) -> None:
        with self._ledger(Access.WRITE) as ledger:
            if ledger.settings.person_cap is None or to_units("the cap", cap) < ledger.settings.person_cap:
                raise IncentivaError("person_cap can only be raised, in a campaign that has one")
            ledger.change_settings(dataclasses.replace(ledger.settings, person_cap=to_units("the cap", cap)))

    def set_person_ids(self, rule: str) -> None:
        """Say whether ids such as 00101 and 101, or Ann and ann, are two people ("exact") or one ("loose")."""
        with self._ledger(Access.WRITE) as ledger:
            rule = one_of("rule for ids", rule, ID_RULES)
            ledger.change_settings(dataclasses.replace(ledger.settings, person_ids=rule))

    def status(self) -> Status:
        """Counts, and exact amounts as `Decimal`. `learned` counts the outcomes that the model rests on."""
        with self._ledger(Access.READ, uses_polars=False) as ledger:
            return status_of(ledger)

    def impact(self) -> tuple[Status, Impact]:
        """The status and the report's figures, at one moment."""
        with self._ledger(Access.READ) as ledger:
            return status_of(ledger), measure(ledger)

    def report(self, out: FilePath) -> None:
        """Write the report as one self-contained HTML page."""
        from incentiva.reports.campaign import campaign_page

        target = self._target(out, (".html", ".htm"))
        with self._ledger(Access.READ) as ledger:
            save(
                {target: campaign_page(status_of(ledger), measure(ledger))},
                self._notify,
                self._origin(ledger, "report"),
            )

    def export(self, out: FilePath | None = None) -> dict[str, pl.DataFrame]:
        """The tables `offers`, `outcomes` (with every correction), `batches` and `budgets`.

        A folder `out` gets a CSV file for each. A file such as ledger.xlsx gets the offers, and the others
        go beside it, as ledger-outcomes.xlsx and so on.
        """
        with self._ledger(Access.READ) as ledger:
            tables = ledger_tables(ledger)
            if out is not None:
                first = user_path(out)
                if not first.suffix or first.is_dir():
                    make_folder(first)
                    first /= "ledger.csv"
                paths = [
                    first if name == "offers" else first.with_stem(f"{first.stem}-{name}") for name in tables
                ]
                files = {
                    self._target(path, TABLE_SUFFIXES): _table_bytes(path, table)
                    for path, table in zip(paths, tables.values())
                }
                save(files, self._notify, self._origin(ledger, "export"))
        return tables

    def rebuild(self) -> None:
        """Learn everything again from the ledger. It changes no offer, and is never needed in normal use."""
        with self._ledger(Access.WRITE) as ledger:
            learn_afresh(ledger)

    @contextlib.contextmanager
    def _ledger(self, access: Access, *, uses_polars: bool = True) -> Iterator[Ledger]:
        if uses_polars:
            refuse_after_fork()
        while True:
            with self._database.transaction(access) as connection:
                if stored_version(connection, self._database) == schema.FORMAT_VERSION:
                    yield (ledger := Ledger(connection))
                    break
            refuse_after_fork()
            if upgrade(self._database) and not self._database.is_read_only:
                self._notify(f"Upgraded {self._database.name} to format version {schema.FORMAT_VERSION}.")
        self.settings: Settings = ledger.settings

    def _origin(self, ledger: Ledger, kind: str) -> _Origin:
        return _Origin(ledger, f"{kind} of {self._database.file or self._database.name}")

    def _target(self, out: FilePath, suffixes: tuple[str, ...], source: object = None) -> Path:
        target = user_path(out)
        if str(out).endswith(os.sep):
            raise IncentivaError(f"{out} cannot be written: it names a folder")
        for role, path in (("the database", self._database.file), ("the input", source)):
            with contextlib.suppress(OSError):
                if isinstance(path, str | Path) and target.samefile(user_path(path)):
                    raise IncentivaError(f"{out} is {role}, and would be overwritten: choose another name")
        check_output(target, suffixes)
        return target


def _batch_name(batch: object) -> str:
    name = str(batch).strip()
    if not name or len(name) > 200 or not name.isprintable():
        raise IncentivaError(f"a batch needs a name of up to 200 characters, such as week-1, not {batch!r}")
    return name


def _table_bytes(path: Path, table: pl.DataFrame) -> bytes:
    amounts = [name for name, kind in table.schema.items() if kind.is_decimal()]
    return table_bytes(path, table.with_columns(pl.col(amounts).cast(pl.String)), numeric=amounts)
