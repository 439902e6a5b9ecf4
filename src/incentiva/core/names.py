"""Match what a user typed against the names that are known."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Iterable

from incentiva.core.errors import IncentivaError

# Spaces, and the invisible characters that come along with pasted text.
PADDING = " \t\n\r\v\f\x85\xa0\u1680\u200b\u200e\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_GAP = re.compile(f"[{PADDING}_-]+")


@functools.lru_cache(4_096)
def plain(name: str) -> str:
    """`name` trimmed, in lower case, and with one _ for each run of spaces, - and _."""
    return _GAP.sub("_", unicodedata.normalize("NFC", name.strip(PADDING).casefold()))


def one_of(name: str, value: object, known: Iterable[str]) -> str:
    """The known name that `value` spells, in any letter case and with spaces, - or _."""
    names = list(known)
    if isinstance(value, str):
        # The exact name comes first, since two known names may differ only in spelling.
        if value in names:
            return names[names.index(value)]
        for candidate in names:
            if plain(candidate) == plain(value):
                return candidate
    raise IncentivaError(f"unknown {name} {value!r}{suggestion(value, names)}")


def known_keys(keys: Iterable[str], known: Iterable[str]) -> None:
    names = list(known)
    for key in keys:
        if key not in names:
            raise IncentivaError(f"unknown key {key!r}{suggestion(key, names)}")


def suggestion(typed: object, names: list[str]) -> str:
    by_spelling = {plain(name): name for name in names}
    if close := difflib.get_close_matches(plain(str(typed)), by_spelling, n=1):
        return f"; did you mean {by_spelling[close[0]]!r}?"
    return f"; choose from {', '.join(names)}" if names else "; there is none to choose from here"
