"""Which differences between two names do not count."""

import re
import unicodedata

# Spaces, and the invisible characters that come along with pasted text.
PADDING = " \t\n\r\v\f\x85\xa0\u1680\u200b\u200e\u200f\u2028\u2029\u202f\u205f\u2060\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_GAP = re.compile(f"[{PADDING}_-]+")


def plain(name: str) -> str:
    """`name` trimmed, in lower case, and with one _ for each run of spaces, - and _."""
    return _GAP.sub("_", unicodedata.normalize("NFC", name.strip(PADDING).casefold()))
