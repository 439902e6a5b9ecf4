"""What a campaign has achieved, and why."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from incentiva.api.campaign_access import CampaignAccess
from incentiva.campaigns import explaining
from incentiva.campaigns.auditing import MOST_GROUPS, Audit, audit
from incentiva.campaigns.matching import read_keyed
from incentiva.campaigns.summary import Findings, Summary
from incentiva.io.files import FilePath
from incentiva.io.forking import refuse_after_fork
from incentiva.io.outputs import save
from incentiva.io.tables import TableSource
from incentiva.io.tables.writing import frame_bytes

if TYPE_CHECKING:
    from incentiva.evaluation.estimator import Evaluation
    from incentiva.evaluation.policies import Policy


class CampaignAnswers(CampaignAccess):
    def summary(self) -> Summary:
        """Whether the offers have made money, what an extra action cost, and what to do next."""
        with self._reading() as ledger:
            return Findings(ledger).summary

    def report(self, out: FilePath, *, by: str | Sequence[str] | None = None) -> None:
        """Write the report as one self-contained HTML page.

        It has an audit by each feature in `by`. By default that is the one by which the response differs most.
        """
        from incentiva.reports.campaign import campaign_page

        target = self._files.checked(out, (".html", ".htm"))
        with self._reading() as ledger:
            save(
                {target: campaign_page(Findings(ledger), [by] if isinstance(by, str) else by)},
                self._notify,
                self._files.origin(ledger, "report"),
            )

    def evaluate(self, policy: Policy, *, level: float = 0.9) -> Evaluation:
        """What `policy` would have earned for each offer made, net of payment, with an interval.

        It is a fixed offer such as {"buy": 5}, a rule (a formula in place of the 5, or a function of the columns),
        a table of offers, or a fit. Where the ledger cannot tell, this raises an IncentivaError.
        """
        from incentiva.campaigns.evaluating import evaluate_ledger

        with self._reading() as ledger:
            return evaluate_ledger(ledger, policy, level)

    def audit(
        self,
        by: str,
        people: TableSource | None = None,
        *,
        groups: int = MOST_GROUPS,
        out: FilePath | None = None,
        person: str = "person",
        dates: str | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Audit:
        """By a feature, by "batch", or by a column of `people`: a table that is not stored and teaches nothing.

        Past `groups` distinct values, numbers and dates fall into ranges, and the rarest labels count as one.
        """
        refuse_after_fork()
        target, table = None if out is None else self._files.table(out, people), None
        if people is not None:
            table = read_keyed(people, [person], [by], decimal=decimal, sheet=sheet, encoding=encoding)
        with self._reading() as ledger:
            found = audit(ledger, by, table, person=person, dates=dates, groups=groups)
        if target:
            save({target: frame_bytes(target, found.table)}, self._notify)
        return found

    def explain(self, offer_id: str, *, now: bool = False) -> explaining.Explanation:
        """Why this offer was what it was, with the person's take-up and profit at each amount.

        The figures are from the model as it was when the offer was made, or with `now`, as it is today.
        """
        with self._reading() as ledger:
            return explaining.explain(ledger, offer_id, now=now)

    def offers_to(self, person: str | int) -> pl.DataFrame:
        """A row for each of this person's offers, with its outcome and reasons. It is empty for a stranger."""
        with self._reading() as ledger:
            return explaining.offers_to(ledger, str(person).strip())
