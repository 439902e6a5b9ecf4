"""Rehearse a change to show what it would do, and make it once it is confirmed, however often that is sent."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from incentiva.api.campaign import Campaign
from incentiva.campaigns.offering import find_batch
from incentiva.campaigns.status import Status, status_of
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.database import Access
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.io.files import FilePath
from incentiva.service.dashboard.changes import CHANGES, Effect, Fields, set_id_rule
from incentiva.service.dashboard.uploads import Upload

# Less than the minute after which proxies commonly give up.
_WAIT_SECONDS = 30


class Rehearsed(NamedTuple):
    effect: Effect
    before: Status
    after: Status
    #: Where to go for what the change is about.
    page: str


class _RollBack(Exception):
    def __init__(self, result: Rehearsed | str) -> None:
        self.result = result


class _Joined(Campaign):
    """All that it does from its first write on is one transaction, which ends with `held`.

    A file is so read before the lock is taken, and the change is logged with its figures before it is released.
    """

    def __init__(self, db: FilePath | None, held: contextlib.ExitStack, kind: str, fields: Fields) -> None:
        self._held, self._kind, self._fields = held, kind, fields
        self._open: Ledger | None = None
        super().__init__(db, wait=_WAIT_SECONDS, notify=lambda _: None)

    def status(self) -> Status:
        return status_of(self.ledger())

    def ledger(self) -> Ledger:
        if self._open is None:
            self._open = ledger = self._held.enter_context(super()._ledger(Access.WRITE))
            self._held.callback(setattr, self, "_open", None)
            self.before, self.events_before = status_of(ledger), last_event(ledger)
            key = _key(self._kind, self._fields)
            if key and (made := ledger.row(schema.requests, schema.requests.c.id == key)):
                raise _RollBack(f"{_page(ledger, self._kind, self._fields)}?done={made.fingerprint}")
        return self._open

    @contextlib.contextmanager
    def on_a_copy(self) -> Iterator[None]:
        """A file's rehearsal takes long, and checkouts need not wait for what will be rolled back."""
        with self._database.scratch() as self._database:
            yield

    def _learn(self) -> None:
        """The service learns beside its requests."""

    @contextlib.contextmanager
    def _ledger(self, access: Access, *, uses_polars: bool = True) -> Iterator[Ledger]:
        if self._open is None and access is Access.READ:
            with super()._ledger(access, uses_polars=uses_polars) as ledger:
                yield ledger
        else:
            yield (ledger := self.ledger())
            self.settings = ledger.settings


def attempt(
    db: FilePath | None, who: str, kind: str, fields: Fields, upload: Upload | None
) -> Rehearsed | str:
    """Only with the field `confirmed` is anything changed. The result is then the page to go to."""
    change = CHANGES[kind]
    try:
        with contextlib.ExitStack() as held:
            file = upload and held.enter_context(upload.as_file())
            campaign = _Joined(db, held, kind, fields).signed(who)
            if upload and not _key(kind, fields):
                held.enter_context(campaign.on_a_copy())
            rule = set_id_rule(campaign, fields) if upload and fields.get("ids") else Effect("")
            effect = change.make(campaign, fields, file)
            ledger, page = campaign.ledger(), _page(campaign.ledger(), kind, fields)
            if not (effect.button and (key := _key(kind, fields))):
                effect = effect._replace(facts=[*effect.facts, *(rule.facts if effect.button else ())])
                raise _RollBack(Rehearsed(effect, campaign.before, status_of(ledger), page))
            is_new = schema.events.c.id > campaign.events_before
            # Payouts and changes of terms log themselves.
            if not ledger.row(schema.events, is_new & (schema.events.c.event == change.event)):
                ledger.log(change.event, effect.detail)
            event = last_event(ledger)
            ledger.insert(schema.requests, {"id": [key], "fingerprint": [event], "offer": [0]})
            return f"{page}?done={event}"
    except _RollBack as stop:
        return stop.result


def last_event(ledger: Ledger) -> int:
    return ledger.connection.scalar(sa.select(sa.func.max(schema.events.c.id))) or 0


def _key(kind: str, fields: Fields) -> int | None:
    """Each page of confirmation has a random value of its own."""
    if not fields.get("confirmed"):
        return None
    digest = hashlib.blake2b(f"{kind} {fields['confirmed']}".encode(), digest_size=8, person=b"dashboard")
    return int.from_bytes(digest.digest(), signed=True)


def _page(ledger: Ledger, kind: str, fields: Fields) -> str:
    batch = find_batch(ledger, fields.get("batch", "").strip())
    return f"/batches/{batch.id}" if batch else CHANGES[kind].page
