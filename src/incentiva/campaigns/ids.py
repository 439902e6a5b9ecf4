"""Offer ids such as o123-kqpd.

No spreadsheet reads one as a number or a date. The letters follow from the number, the person and a salt that is
drawn for each batch. So a mistyped id is refused, as is one from any other database, even a copy of this one.
"""

import secrets
import zlib

import numpy as np
import polars as pl

from incentiva.core.contracts import Ints

_LETTERS = np.frombuffer(b"bcdfghjkmnpqrtvx", np.uint8)
# An erased person's name. It holds the offer's id, whose letters can no longer be worked out.
_ERASED = r"^\(erased (o[0-9]+-[a-z]{4})\)$"


def new_salt() -> int:
    return secrets.randbits(62)


def scrambled(words: np.ndarray) -> np.ndarray:
    """64-bit words whose high bits look unrelated, however alike the words were."""
    mixed = words * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)


def checksums(names: pl.Series) -> np.ndarray:
    return np.array([zlib.crc32(name.encode()) for name in names.to_list()], np.uint64)


def offer_ids(numbers: Ints, people: pl.Series, salts: Ints) -> pl.Series:
    mixed = scrambled(
        numbers.astype(np.uint64) + (checksums(people) << np.uint64(32)) + salts.astype(np.uint64)
    )
    digits = (mixed[:, None] >> np.array([60, 56, 52, 48], np.uint64)) & np.uint64(15)
    checks = pl.Series(_LETTERS[digits].view("S4").ravel()).cast(pl.String)
    return people.str.extract(_ERASED).fill_null("o" + pl.Series(numbers).cast(pl.String) + "-" + checks)


def erased_names(ids: pl.Series) -> pl.Series:
    return "(erased " + ids + ")"


def are_erased(people: pl.Series) -> pl.Series:
    return people.str.contains(_ERASED)


def offer_numbers(typed: pl.Series) -> Ints:
    """The number in each id, or 0. Its letters are still to be checked."""
    return typed.str.extract(r"^[oO]([0-9]{1,15})-").cast(pl.Int64).fill_null(0).to_numpy()
