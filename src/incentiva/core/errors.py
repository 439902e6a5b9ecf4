"""What Incentiva raises and warns about."""

import re
import sysconfig
import traceback
from pathlib import Path


class IncentivaError(ValueError):
    """Bad input. The message names the cause and the place, and nothing has been changed."""


class NotFoundError(IncentivaError):
    """No offer has that id."""


class UnavailableError(IncentivaError):
    """The database is away or busy. The same request may succeed later."""


class ContradictionWarning(UserWarning):
    """The agent's reply contradicts earlier ones. The principal has already begun to recover."""


class ConformanceError(AssertionError):
    """A user's class does not keep its contract."""


def redacted(text: str) -> str:
    """`text` without whatever in it looks like a database's password."""
    text = re.sub(r"""(?i)((?:password|pwd)\s*=\s*)('(?:\\.|[^'])*'|\S+)""", r"\1***", text)
    return re.sub(r"(\w\w:[/\\]+[^\s:]*:).*@", r"\1***@", text)


def describe_failure(error: BaseException) -> str:
    """An error in a few lines, with the line of the user's own code that it came from, if any."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    text = re.sub(r"\x1b\[[\d;]*m|Failed in nopython mode pipeline.*\n", "", str(error)).strip()
    if type(error).__module__.startswith("numba."):
        # After the first place that it shows, Numba lists every caller on the way there.
        first_place = re.match(r".*?\n\s*\^", text, re.DOTALL)
        return f"a Compiled class cannot be compiled: {first_place[0] if first_place else text}"
    not_theirs = (
        "<",
        str(Path(__file__).parent.parent),
        *map(sysconfig.get_path, ("stdlib", "purelib", "scripts")),
    )
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(not_theirs)]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return ", ".join([f"{type(error).__name__}: {text}{place}", *getattr(error, "__notes__", [])])
