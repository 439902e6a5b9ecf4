"""Offers, take-up and money by group."""

from incentiva.api.campaign_access import CampaignAccess
from incentiva.campaigns.auditing import MOST_GROUPS, Audit, audit
from incentiva.campaigns.matching import read_keyed
from incentiva.io.files import FilePath
from incentiva.io.forking import refuse_after_fork
from incentiva.io.outputs import save
from incentiva.io.tables import TableSource
from incentiva.io.tables.writing import frame_bytes


class CampaignAudit(CampaignAccess):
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
