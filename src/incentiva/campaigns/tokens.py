"""The tokens that let programs and people use a campaign's service."""

import hashlib
import re
import secrets
from typing import Literal, NamedTuple, get_args

from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import Ledger
from incentiva.campaigns.terms import now
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of

Role = Literal["checkout", "viewer", "operator"]
ROLES: tuple[Role, ...] = get_args(Role)
#: It holds a token with full rights, which goes by this name.
VARIABLE = "INCENTIVA_TOKEN"
#: The prefix lets a scanner for leaked secrets know one.
SECRET = re.compile(r"inc_[0-9a-f]{64}")
_LONGEST_NAME = 60


class Token(NamedTuple):
    #: None for the one in INCENTIVA_TOKEN.
    id: int | None
    name: str
    role: Role
    digest: str
    time: str | None = None
    revoked: str | None = None

    def may_act_as(self, role: Role) -> bool:
        return self.role in (role, "operator")


def digest_of(secret: str) -> str:
    """A quick hash is enough, since 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def all_tokens(ledger: Ledger) -> list[Token]:
    return _tokens(ledger, "ORDER BY id")


def valid_token(ledger: Ledger, digest: str) -> Token | None:
    return next(iter(_tokens(ledger, "WHERE digest = ? AND revoked IS NULL", digest)), None)


def create_token(ledger: Ledger, name: str, role: str) -> str:
    """Returns the secret, which cannot be had again."""
    name, role, tokens = name.strip(), one_of("role", role, ROLES), all_tokens(ledger)
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable() or name == VARIABLE:
        raise IncentivaError(f"a token needs a name of up to {_LONGEST_NAME} characters, such as shop or ann")
    if any(token.name == name and not token.revoked for token in tokens):
        raise IncentivaError(f"there is a token named {name!r} already: revoke it, or choose another name")
    secret, number = f"inc_{secrets.token_hex(32)}", max((token.id or 0 for token in tokens), default=0) + 1
    row = {"id": number, "name": name, "role": role, "digest": digest_of(secret), "time": now()}
    ledger.connection.execute(schema.tokens.insert(), row)
    ledger.log("token created", f"{name} ({role})")
    return secret


def revoke_token(ledger: Ledger, name: str) -> Token:
    """`name` may also be the secret itself, as when one is found where it should not be."""
    name = name.strip()
    for token in all_tokens(ledger):
        if token.id and not token.revoked and (token.name == name or token.digest == digest_of(name)):
            ledger.update(schema.tokens, token.id, revoked=now())
            ledger.add_to_totals(revocations=1)
            ledger.log("token revoked", f"{token.name} ({token.role})")
            return token
    if name == VARIABLE:
        raise IncentivaError(f"{VARIABLE} is not stored: restart the service without it, or with another")
    raise IncentivaError("no valid token has that name: `incentiva token list` shows them")


def _tokens(ledger: Ledger, condition: str, *values: str) -> list[Token]:
    statement = f"SELECT {', '.join(Token._fields)} FROM {schema.tokens.name} {condition}"
    return [Token(*row) for row in ledger.query(statement, *values)]
