"""Who is signed in. Sessions are in the database, so that every worker knows them."""

import hmac
import secrets
from typing import NamedTuple

from incentiva.campaigns.settings import Settings
from incentiva.campaigns.status import Status, status_of
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.database import Access
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.terms import later, now
from incentiva.campaigns.tokens import Token, digest_of
from incentiva.service.context import Service
from incentiva.service.dashboard.live import Stamp
from incentiva.service.dashboard.views import Db, opened

#: A working day.
LIFETIME_SECONDS = 12 * 3_600


class Visit(NamedTuple):
    """Who asks for a page, and the campaign as it then is."""

    name: str
    role: str
    #: What the session's own forms hold, and no other site can know.
    csrf: str
    settings: Settings
    status: Status
    stamp: Stamp

    @property
    def is_operator(self) -> bool:
        return self.role == "operator"


def begin_session(db: Db, token: Token, replacing: str) -> str:
    """Returns the secret for the cookie."""
    secret, columns = secrets.token_urlsafe(32), schema.sessions.c
    row = {"id": secrets.randbits(62), "digest": digest_of(secret), "token_digest": token.digest}
    with opened(db, Access.WRITE) as ledger:
        is_over = (columns.expires <= now()) | (columns.digest == digest_of(replacing))
        ledger.connection.execute(schema.sessions.delete().where(is_over))
        ledger.connection.execute(schema.sessions.insert(), row | {"expires": later(now(), LIFETIME_SECONDS)})
    return secret


def end_session(db: Db, secret: str) -> None:
    with opened(db, Access.WRITE) as ledger:
        ledger.connection.execute(
            schema.sessions.delete().where(schema.sessions.c.digest == digest_of(secret))
        )


async def visit_of(service: Service, secret: str) -> Visit | None:
    """None unless the session and its token are both valid at this moment."""

    def read(ledger: Ledger) -> tuple[str, Settings, Status, Stamp] | None:
        statement = f"SELECT token_digest FROM {schema.sessions.name} WHERE digest = ? AND expires > ?"
        rows = ledger.query(statement, digest_of(secret), now())
        return (rows[0][0], ledger.settings, status_of(ledger), Stamp.of(ledger)) if rows else None

    found = await service.reader.run(read) if secret else None
    if not found or not (token := await service.tokens.by_digest(found[0])):
        return None
    return Visit(token.name, token.role, hmac.new(secret.encode(), b"csrf", "sha256").hexdigest(), *found[1:])
