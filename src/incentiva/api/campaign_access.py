"""How a campaign's operations reach its ledger."""

import contextlib
import copy
import logging
from collections.abc import Iterator
from typing import Self

from incentiva.api.campaign_files import CampaignFiles
from incentiva.campaigns.closing import expire, has_expiring
from incentiva.campaigns.entries import honour_claims
from incentiva.campaigns.learning import current_principal, store_learned
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.database import WAIT_SECONDS, Access, Database
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.storage.migrations import stored_version, upgrade
from incentiva.core.errors import IncentivaError, UnavailableError
from incentiva.io.files import FilePath
from incentiva.io.forking import refuse_after_fork
from incentiva.io.outputs import Notify

LOG = logging.getLogger("incentiva")


class CampaignAccess:
    def __init__(
        self, db: FilePath | None = None, *, wait: float = WAIT_SECONDS, notify: Notify = LOG.warning
    ) -> None:
        self._database, self._notify = Database(db, wait, notify), notify
        self._files = CampaignFiles(self._database)
        self._who: str | None = None
        with self._ledger(Access.READ, uses_polars=False):
            pass

    def signed(self, who: str) -> Self:
        """The same campaign, with `who` beside the events that it logs."""
        other = copy.copy(self)
        other._who = who
        return other

    def _learn(self) -> None:
        """Without the lock, so that offers go on meanwhile. Whatever is not stored is learned when it is needed."""
        with contextlib.suppress(UnavailableError):
            with self._ledger(Access.READ) as reader:
                current_principal(reader, may_store=True)
                mark = reader.mark
            if reader.unsaved:
                with self._ledger(Access.WRITE) as ledger:
                    store_learned(ledger, reader, mark)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[Ledger]:
        """Offers expire afterwards, so that an outcome which was only reported late still finds its money reserved."""
        with self._ledger(Access.WRITE) as ledger:
            yield ledger
            keep_up(ledger)

    @contextlib.contextmanager
    def _up_to_date(self) -> Iterator[Ledger]:
        """For a change that must not count the money of expired offers."""
        with self._writing() as ledger:
            expire(ledger)
            yield ledger

    @contextlib.contextmanager
    def _reading(self, *, uses_polars: bool = True) -> Iterator[Ledger]:
        """Offers that are due expire first, unless that means waiting or the database may not be changed."""
        if self.settings.expires_after:
            with self._ledger(Access.READ, uses_polars=False) as ledger:
                is_due = has_expiring(ledger)
            if is_due:
                with (
                    contextlib.suppress(IncentivaError),
                    self._database.impatient().transaction(Access.WRITE) as connection,
                ):
                    refuse_after_fork()
                    keep_up(Ledger(connection))
        with self._ledger(Access.READ, uses_polars=uses_polars) as ledger:
            yield ledger

    @contextlib.contextmanager
    def _ledger(self, access: Access, *, uses_polars: bool = True) -> Iterator[Ledger]:
        if uses_polars:
            refuse_after_fork()
        while True:
            with self._database.transaction(access) as connection:
                if stored_version(connection, self._database) == schema.FORMAT_VERSION:
                    ledger = Ledger(connection, may_write=access is Access.WRITE)
                    ledger.who = self._who
                    yield ledger
                    break
            refuse_after_fork()
            if upgrade(self._database) and not self._database.is_read_only:
                self._notify(f"Upgraded {self._database.name} to format version {schema.FORMAT_VERSION}.")
        self.settings: Settings = copy.deepcopy(ledger.settings)  # Ledgers share theirs.
        if ledger.has_news:
            self._learn()


def keep_up(ledger: Ledger) -> None:
    expire(ledger)
    honour_claims(ledger)
