"""A campaign's operations. Each is one transaction, and nothing is kept in memory between them."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Self

import polars as pl

from incentiva.api.campaign_access import LOG, keep_up
from incentiva.api.campaign_answers import CampaignAnswers
from incentiva.campaigns import controls
from incentiva.campaigns.closing import Closed, close_batch
from incentiva.campaigns.creation import create_campaign
from incentiva.campaigns.erasing import Erased, erase_people
from incentiva.campaigns.export import ledger_tables
from incentiva.campaigns.learning import learn_afresh
from incentiva.campaigns.matching import read_keyed
from incentiva.campaigns.offering import Offered, make_offers
from incentiva.campaigns.payouts import Payout, next_payout, stored_payout, take_delivery
from incentiva.campaigns.people import PeopleSource, as_table, read_people
from incentiva.campaigns.reconciling import Reconciled, reconcile
from incentiva.campaigns.recording import Reading, Recorded, record_outcomes
from incentiva.campaigns.status import Status, status_of
from incentiva.campaigns.storage.database import WAIT_SECONDS, Access, Database
from incentiva.campaigns.verifying import discrepancies
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.parts import located
from incentiva.core.validation import whole
from incentiva.io.files import FilePath
from incentiva.io.forking import refuse_after_fork
from incentiva.io.outputs import Notify, Outputs, save
from incentiva.io.tables import DATE_ORDERS, TableSource
from incentiva.io.tables.writing import frame_bytes


class Campaign(CampaignAnswers):
    """Opens a campaign, and upgrades its database if that is older. Many processes may do so at once.

    Args:
        db: A file, a PostgreSQL URL, or PostgreSQL's key=value pairs. By default INCENTIVA_DB, or else campaign.db.
        wait: How many seconds to wait for other writers before giving up.
        notify: Told of waits, upgrades, and files that are moved aside.
    """

    @classmethod
    def init(
        cls,
        settings: FilePath | Mapping[str, object],
        db: FilePath | None = None,
        *,
        wait: float = WAIT_SECONDS,
        notify: Notify = LOG.warning,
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
        wide: bool = False,
        person: str = "person",
        dates: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Offered:
        """Make offers to `people`: a file, a data frame or a list of ids. A repeat returns the same offers.

        With `wide`, `out` has one row for each person. `person` names the column of ids. `dates` is "day-first" or
        "month-first", in place of the campaign's setting.
        """
        name, target = _batch_name(batch), None if out is None else self._files.table(out, people)
        with self._ledger(Access.READ) as ledger:
            rule = ledger.settings.person_ids
        listed = read_people(
            people, self.settings, person, dates, decimal=decimal, sheet=sheet, encoding=encoding
        )
        with Outputs(self._notify) as outputs:
            with self._ledger(Access.WRITE) as ledger:
                if ledger.settings.person_ids != rule:
                    raise IncentivaError("the rule for ids was changed while the list was read: try again")
                keep_up(ledger)
                offered, ledger.has_news = make_offers(ledger, listed, name), False
                if target:
                    content = frame_bytes(target, offered.by_person if wide else offered.table)
                    outputs.add(target, content, self._files.origin(ledger, "offers"))
            # Only now: a file of offers that the ledger might not hold must never exist.
            with located(
                f"batch {name!r} is recorded, so the same command with another --out gives its offers. But"
            ):
                outputs.publish()
        return offered

    def record(
        self,
        outcomes: PeopleSource,
        *,
        batch: str | None = None,
        choice: str | None = None,
        person: str = "person",
        time: str | None = None,
        skip_strangers: bool = False,
        correct: bool = False,
        note: str | None = None,
        dates: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Recorded:
        """Record a file, a data frame or a list of ids. Rows are named by `offer_id`, or by person and batch.

        Args:
            batch: The batch that all rows are about, in place of a column `batch`.
            choice: What everyone in the list chose, in place of a column `choice`.
            person: The column of ids.
            time: The column that says when each outcome happened. By default `time`, if there is one.
            skip_strangers: Leave out the people who are not in the batch, where they would stop the file.
            correct: Let them replace outcomes that were recorded before, which are kept.
        """
        refuse_after_fork()
        keys = ["offer_id", person] if batch is None else [person, "offer_id"]
        table = read_keyed(
            as_table(outcomes, person),
            keys,
            ["choice"] * (choice is None),
            decimal=decimal,
            sheet=sheet,
            encoding=encoding,
        )
        batch, dates = (
            None if batch is None else _batch_name(batch),
            dates and one_of("dates", dates, DATE_ORDERS),
        )
        if note and "\0" in note:
            raise IncentivaError("a note cannot hold the character NUL")
        with self._writing() as ledger:
            return record_outcomes(
                ledger, table, Reading(person, batch, choice, time, dates, skip_strangers, correct, note)
            )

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

        The silent people are recorded with `choice`, or else the default choice, or else as unknown. A batch with
        many unknown outcomes counts as complete only if you vouch that they are `missing_at_random`.
        """
        with self._writing() as ledger:
            return close_batch(
                ledger,
                _batch_name(batch),
                choice,
                reward,
                missing_at_random=missing_at_random,
                correct=correct,
            )

    def set_budget(self, budget: Decimal | float | str) -> None:
        """Set the total budget. It cannot be lowered below what is spent and reserved. Claims are honoured from it."""
        with self._up_to_date() as ledger:
            controls.set_budget(ledger, budget)

    def set_overspend_risk(self, risk: float) -> None:
        with self._up_to_date() as ledger:
            controls.set_overspend_risk(ledger, risk)

    def raise_person_cap(self, cap: Decimal | float | str) -> None:
        with self._writing() as ledger:
            controls.raise_person_cap(ledger, cap)

    def pause(self) -> None:
        """Make no new offers until `resume`. Open ones stay valid, and outcomes are still recorded."""
        with self._writing() as ledger:
            controls.set_state(ledger, "paused")

    def resume(self) -> None:
        with self._writing() as ledger:
            controls.set_state(ledger, "running")

    def end(self) -> None:
        """As `pause`, for good."""
        with self._writing() as ledger:
            controls.set_state(ledger, "ended")

    def payout(self, out: FilePath | None = None, *, number: int | None = None) -> Payout:
        """Make the next payout or, with its `number`, get an earlier one again.

        In the name of `out`, {number} stands for that. One that a crash kept from being handed over comes first.
        """
        if out is not None:
            self._files.payout(out, 0)
        while True:
            with self._ledger(Access.WRITE) as ledger:
                keep_up(ledger)
                payout = (
                    next_payout(ledger) if number is None else stored_payout(ledger, whole("number", number))
                )
            if payout.number is None:
                return payout
            # Its file appears only once the ledger holds it, and under the lock, so that only one caller gets it.
            with self._ledger(Access.WRITE) as ledger:
                if not take_delivery(ledger, payout.number) and number is None:
                    continue
                if out is not None:
                    with located(
                        f"payout {payout.number} is recorded, so the same command with another --out gives it. But"
                    ):
                        target = self._files.payout(out, payout.number)
                        save({target: frame_bytes(target, payout.table)}, self._notify)
                return payout

    def reconcile(
        self,
        payments: TableSource,
        *,
        payout: int | None = None,
        out: FilePath | None = None,
        person: str = "person",
        decimal: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Reconciled:
        """Compare what was `paid`, by person, `offer_id` or `reference`, with one `payout` or all that is owed."""
        refuse_after_fork()
        target = None if out is None else self._files.table(out, payments)
        table = read_keyed(
            payments, [person, "offer_id", "reference"], [], decimal=decimal, sheet=sheet, encoding=encoding
        )
        with self._reading() as ledger:
            found = reconcile(ledger, table, person, None if payout is None else whole("payout", payout))
        if target:
            save({target: frame_bytes(target, found.differences)}, self._notify)
        return found

    def erase(
        self,
        people: PeopleSource,
        *,
        person: str = "person",
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Erased:
        """Remove these people's ids and features from the database and the model. Their offers stay, without a name.

        `people` is a list of ids, a data frame or the path of a file. One id alone is taken as an id.
        """
        refuse_after_fork()
        source = as_table([people] if isinstance(people, str | int) else people, person)
        names = read_keyed(source, [person], [], sheet=sheet, encoding=encoding).text(person)
        if (names == "").all():
            raise IncentivaError(f"there is nobody to erase: {person} is blank in every row")
        with self._up_to_date() as ledger:
            erased = erase_people(ledger, names.filter(names != ""))
        # Even if nobody was found: an earlier attempt may have been stopped just here.
        self._database.scrub()
        return erased

    def verify(self) -> list[str]:
        """Work out every total again from the rows. Returns what does not agree, so nothing if all is well."""
        with self._ledger(Access.READ) as ledger:
            return discrepancies(ledger)

    def set_person_ids(self, rule: str) -> None:
        """Say whether ids such as 00101 and 101, or Ann and ann, are two people ("exact") or one ("loose")."""
        with self._ledger(Access.WRITE) as ledger:
            controls.set_person_ids(ledger, rule)

    def status(self) -> Status:
        """Counts, and exact amounts as `Decimal`. `learned` counts the outcomes that the model rests on."""
        with self._reading(uses_polars=False) as ledger:
            return status_of(ledger)

    def export(self, out: FilePath | None = None) -> dict[str, pl.DataFrame]:
        """The tables `offers`, `outcomes` (with corrections), `batches`, `budgets`, and any `payouts` and `events`.

        A folder `out` gets a CSV file for each. A file such as ledger.xlsx gets the offers, and the others
        go beside it, as ledger-outcomes.xlsx and so on.
        """
        with self._reading() as ledger:
            tables = ledger_tables(ledger)
            if out is not None:
                save(self._files.exported(out, tables), self._notify, self._files.origin(ledger, "export"))
        return tables

    def rebuild(self) -> None:
        """Learn everything again from the ledger. It changes no offer, and is never needed in normal use."""
        with self._ledger(Access.WRITE) as ledger:
            learn_afresh(ledger)


def _batch_name(batch: object) -> str:
    name = str(batch).strip()
    if not name or len(name) > 200 or not name.isprintable():
        raise IncentivaError(f"a batch needs a name of up to 200 characters, such as week-1, not {batch!r}")
    return name
