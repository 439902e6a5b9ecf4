"""Print text that may have come from a user's file, and so must not steer the terminal."""

import re
import sys

from incentiva.core.errors import redacted

# Control codes other than a line feed, and the marks that reverse the direction of text.
_STEERING = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _STEERING.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(redacted(text)), file=sys.stderr)
