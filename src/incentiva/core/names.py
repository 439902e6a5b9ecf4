"""Match what a user typed against the names that are known."""

import difflib
from collections.abc import Iterable
from typing import Any

from incentiva.core.errors import IncentivaError


def one_of(name: str, value: Any, known: Iterable[str]) -> str:
    """The known name that `value` spells, in any letter case and with - or _."""
    names = list(known)
    for candidate in names:
        if isinstance(value, str) and _plain(candidate) == _plain(value):
            return candidate
    raise IncentivaError(f"unknown {name} {value!r}{suggestion(value, names)}")


def known_keys(keys: Iterable[str], known: Iterable[str]) -> None:
    names = list(known)
    for key in keys:
        if key not in names:
            raise IncentivaError(f"unknown key {key!r}{suggestion(key, names)}")


def suggestion(typed: Any, names: list[str]) -> str:
    by_spelling = {_plain(name): name for name in names}
    if close := difflib.get_close_matches(_plain(str(typed)), by_spelling, n=1):
        return f"; did you mean {by_spelling[close[0]]!r}?"
    return f"; choose from {', '.join(names)}" if names else "; there is none to choose from here"


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "-")
