"""Offer ids such as o123-kqpd.

No spreadsheet reads one as a number or a date. The letters follow from the number, the person and a salt that is
drawn for each batch. So a mistyped id is refused, as is one from any other database, even a copy of this one.
"""

import re
import secrets
import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from incentiva.core.contracts import Ints

_LETTERS = np.frombuffer(b"bcdfghjkmnpqrtvx", np.uint8)
# An erased person's name. It holds the offer's id, whose letters can no longer be worked out.
ERASED = re.compile(r"^\(erased (o[0-9]+-[a-z]{4})\)$")
_NUMBER = re.compile(r"^[oO]([0-9]{1,15})-")


def new_salt() -> int:
    return secrets.randbits(62)


def scrambled(words: np.ndarray) -> np.ndarray:
    """64-bit words whose high bits look unrelated, however alike the words were."""
    mixed = words * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)


def checksums(names: Sequence[str]) -> np.ndarray:
    return np.array([zlib.crc32(name.encode()) for name in names], np.uint64)


def offer_ids(numbers: Ints, people: Sequence[str], salts: Ints) -> list[str]:
    mixed = scrambled(
        numbers.astype(np.uint64) + (checksums(people) << np.uint64(32)) + salts.astype(np.uint64)
    )
    digits = (mixed[:, None] >> np.array([60, 56, 52, 48], np.uint64)) & np.uint64(15)
    checks = _LETTERS[digits].astype(np.uint32).view("U4").ravel().tolist()
    return [
        erased[1] if name[:1] == "(" and (erased := ERASED.match(name)) else f"o{number}-{check}"
        for number, name, check in zip(numbers.tolist(), people, checks)
    ]


def erased_names(ids: pl.Series) -> pl.Series:
    return "(erased " + ids + ")"


def are_erased(people: pl.Series) -> pl.Series:
    return people.str.contains(ERASED.pattern)


def offer_number(typed: str) -> int:
    """The number in an id, or 0. Its letters are still to be checked."""
    return int(found[1]) if (found := _NUMBER.match(typed)) else 0


def offer_numbers(typed: pl.Series) -> Ints:
    return typed.str.extract(_NUMBER.pattern).cast(pl.Int64).fill_null(0).to_numpy()
