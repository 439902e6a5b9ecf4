"""See to it that somebody, and not everybody, can use the service."""

import contextlib
import itertools
import os
import re
import sys
from pathlib import Path

from incentiva.campaigns.storage.database import WAIT_SECONDS, Access, Database
from incentiva.campaigns.storage.ledger import opened
from incentiva.campaigns.tokens import VARIABLE, all_tokens, create_token
from incentiva.io.files import FilePath, write_file, writing
from incentiva.service.errors import LOG
from incentiva.service.keyring import secret_in_environment

_SHORTEST_SAFE = 16


def ensure_a_token(db: FilePath | None) -> None:
    given, database = secret_in_environment(), Database(db, WAIT_SECONDS, LOG.warning)
    if given and len(given) < _SHORTEST_SAFE:
        LOG.warning(
            "%s is short enough to guess. Use %d random characters or more.", VARIABLE, _SHORTEST_SAFE
        )
    with opened(database, Access.WRITE) as ledger:
        tokens = all_tokens(ledger)
        if given or any(not token.revoked for token in tokens):
            return
        if tokens:
            LOG.warning("Every token has been revoked. Make one with `incentiva token create`.")
            return
        secret = create_token(ledger, "first", "operator")
        # Before the commit, so that there is never a token which nobody has.
        path = _private_file(database.file or Path(re.sub(r"\W", "-", database.name.split("/")[-1])))
        write_file(path, f"{secret}\n".encode())
    LOG.warning("Made an operator's token, and wrote it to %s, which only you can read.", path)
    if sys.stderr.isatty():
        print(f"The token is {secret}", file=sys.stderr)


def _private_file(beside: Path) -> Path:
    """A new one, since a file that is there may hold another campaign's token."""
    for number in itertools.count(1):
        path = beside.absolute().with_name(beside.stem + f"-{number}" * (number > 1) + ".token")
        with writing(path), contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            break
    return path
