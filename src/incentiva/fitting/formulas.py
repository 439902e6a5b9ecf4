"""Read the SQL of --where and --set, so that no part of it is passed over."""

import re

import polars as pl

from incentiva.core.errors import IncentivaError

_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
# SQL would take price.bus for the column bus of a table.
_DOTTED_NAME = re.compile(rf"{_QUOTED}|(?<![\w.])([^\W\d]\w*(?:\.\w+)+)")
_OF_BLANKS = re.compile(r"\b(null|isnull|notnull|coalesce|ifnull)\b", re.IGNORECASE)


def parsed(formula: str) -> pl.Expr:
    depth = 0
    for bracket in re.findall(r"[()]", re.sub(_QUOTED, "", formula)):
        if (depth := depth + (1 if bracket == "(" else -1)) < 0:
            raise unworkable(formula, "it has a ) without a (")
    text = _DOTTED_NAME.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], formula)
    try:
        pl.sql_expr(text)
    except pl.exceptions.PolarsError as error:
        raise unworkable(formula, error) from None
    try:
        # Outside brackets, a stray word is taken for a new name, and what follows it is dropped.
        return pl.sql_expr(f"({text.strip().removesuffix(';')}\n)")
    except pl.exceptions.PolarsError:
        why = 'a word or a sign is left over. Join conditions with AND or OR, and put "" around a name with spaces'
        raise unworkable(formula, why) from None


def names_in(formula: str) -> list[str]:
    return list(dict.fromkeys(parsed(formula).meta.root_names()))


def asks_about_blanks(formula: str) -> bool:
    return bool(_OF_BLANKS.search(re.sub(_QUOTED, "", formula)))


def unworkable(formula: str, why: object) -> IncentivaError:
    return IncentivaError(f"cannot work out {formula!r}: {str(why).splitlines()[0]}")
