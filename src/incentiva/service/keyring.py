"""Who a request comes from."""

import contextlib
import hashlib
import hmac
import os
import time

from incentiva.campaigns.tokens import SECRET, VARIABLE, Token, digest_of, valid_token
from incentiva.core.errors import IncentivaError, UnavailableError
from incentiva.service.reader import Reader

# Only a database that is restored from a backup loses a token without revoking it.
_REMEMBERED_SECONDS = 1.0


def secret_in_environment() -> str | None:
    secret = os.environ.get(VARIABLE, "").strip()
    if not (secret.isascii() and secret.isprintable()):
        raise IncentivaError(
            f"{VARIABLE} can hold only ASCII letters, digits and signs: it is sent in a header"
        )
    return secret or None


class Keyring:
    def __init__(self, reader: Reader, salt: str) -> None:
        self._reader, self._remembered = reader, dict[str, tuple[Token, float]]()
        self._master: Token | None = None
        self._master_digest = ""
        if secret := secret_in_environment():
            # Sessions store a token's `digest`. This secret may be weak, so its own is slow to make.
            slow = hashlib.scrypt(secret.encode(), salt=salt.encode(), n=2**14, r=8, p=1).hex()
            self._master, self._master_digest = Token(None, VARIABLE, "operator", slow), digest_of(secret)

    async def by_secret(self, secret: str) -> Token | None:
        """None if it is unknown, or has been revoked."""
        digest = digest_of(secret)
        if hmac.compare_digest(digest, self._master_digest):
            return self._master
        return await self.by_digest(digest) if SECRET.fullmatch(secret) else None

    async def by_digest(self, digest: str) -> Token | None:
        """The token whose `digest` this is, unless it has been revoked."""
        if self._master and digest == self._master.digest:
            return self._master
        token = await self._reader.run(lambda ledger: valid_token(ledger, digest))
        if token:
            self._remembered[digest] = token, time.monotonic() + _REMEMBERED_SECONDS
        else:
            self._remembered.pop(digest, None)
        return token

    async def recalled(self, secret: str) -> Token | None:
        """As `by_secret`, but from memory. It is for work whose own transaction refuses a revoked token."""
        digest = digest_of(secret)
        if digest not in self._remembered:
            return await self.by_secret(secret)
        token, until = self._remembered[digest]
        if time.monotonic() > until:
            # The others go on meanwhile. So does this one, if unknown tokens crowd the reader.
            self._remembered[digest] = token, time.monotonic() + _REMEMBERED_SECONDS
            with contextlib.suppress(UnavailableError):
                return await self.by_digest(digest)
        return token
