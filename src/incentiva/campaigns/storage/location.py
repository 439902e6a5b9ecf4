"""Work out which database a user means, and name it without its password."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import sqlalchemy as sa

from incentiva.core.errors import IncentivaError, redacted
from incentiva.io.files import FilePath, user_path

DEFAULT_FILE = "campaign.db"
_HOST = r"(?:\[[\w:.]+\]|[\w.%,-]*)(?::[0-9]+)?"
# A password may hold @, / and ?. It ends at the first @ that a well-formed host and name follow.
_URL = re.compile(
    rf"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:/?]*)(?::(?P<password>.*?))?@)??"
    rf"(?P<place>{_HOST}(?:/[^?@]*)?(?:\?\w+=(?!.*@[\w.:-]*/).*)?)",
    re.IGNORECASE | re.DOTALL,
)
_KEYWORDS = re.compile(r"(.*\s)?(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=")
_NOT_A_FILE = re.compile(
    r"^\W*(jdbc:|postgres(ql)?(\+\w+)?\s*[:;]|postgres(ql)?//)|:/[/\\]|(password|pwd)\s*=|^(?![a-z]:[/\\]).*:.*@",
    re.IGNORECASE,
)
_HOW = "a file, a URL such as postgresql://user:password@host/name, or pairs such as host=example dbname=name"


class Location(NamedTuple):
    url: sa.URL
    #: Safe to show.
    name: str
    file: Path | None = None


def locate(db: FilePath | None) -> Location:
    """Without `db`, it is the one in INCENTIVA_DB, or else campaign.db."""
    text = (os.environ.get("INCENTIVA_DB") or DEFAULT_FILE) if db is None else os.fspath(db)
    if found := _URL.fullmatch(text.strip()):
        user, password = (part and unquote(part) for part in found.group("user", "password"))
        place = found["place"].replace("@", "%40")
        return _server(sa.make_url(f"postgresql://{place}").set(username=user, password=password))
    if re.match(r"sqlite(\+pysqlite)?:///", text):
        text = sa.make_url(text).database or ""
    elif not os.path.isfile(text):
        if _KEYWORDS.match(text):
            return _server(_from_pairs(text))
        if _NOT_A_FILE.search(text):
            raise IncentivaError(
                f"the database must be {_HOW}. What was given is not shown, in case it is secret"
            )
    if text.strip() in ("", ":memory:"):
        raise IncentivaError(f"the database must be {_HOW}")
    file = user_path(text).absolute()
    return Location(sa.URL.create("sqlite", database=str(file)), redacted(text), file)


def require_postgres() -> None:
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise IncentivaError('PostgreSQL needs the extra: in a clone, pip install ".[postgres]"') from None


def _server(url: sa.URL) -> Location:
    require_postgres()
    name = sa.URL.create(
        "postgresql", url.username, None, url.host, url.port, url.database
    ).render_as_string()
    return Location(url.set(drivername="postgresql+psycopg"), name)


def _from_pairs(text: str) -> sa.URL:
    require_postgres()
    import psycopg

    try:
        pairs = {key: str(value) for key, value in psycopg.conninfo.conninfo_to_dict(text).items()}
    except psycopg.Error:
        # The driver's message quotes the part that it could not read.
        raise IncentivaError(
            "the database's key=value pairs cannot be read: separate them with spaces, and put a value with "
            "spaces in single quotes"
        ) from None
    user, password, host, name = (pairs.pop(key, None) for key in ("user", "password", "host", "dbname"))
    return sa.URL.create("postgresql", user, password, host, database=name, query=pairs)
