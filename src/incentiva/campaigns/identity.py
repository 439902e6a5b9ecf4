"""When two spellings name the same person, or the same batch.

The keys are stored in the database, so a change to them needs a migration.
"""

import contextlib
import re
import unicodedata

import numpy as np
import polars as pl

#: "exact": only Unicode's equivalent forms are the same id. "loose": all that share a key are.
ID_RULES = ("exact", "loose")
HOW_TO_RULE = (
    "if they are one person, run `incentiva campaign ids loose`; "
    "if they are two, run `incentiva campaign ids exact`"
)
_SCIENTIFIC = r"^[0-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,3}$"
_GROUPED = re.compile(r"[0-9]{1,3}(?:[, ][0-9]{3})+(?:\.0+)?")
_NUMBER = re.compile(r"(?:\+|(-))?0*([0-9]+)(?:[.,]([0-9]*?)0*)?")
_SPREADSHEET_DIGITS = 15
# Long ids that end in zeros are taken as cut short if so many are this unlikely by chance.
_TOO_UNLIKELY = 1e-3
_CODE_PAGES = ("cp1250", "cp1251", "cp1254", "mac_roman", "utf-8")
_TYPOGRAPHY = str.maketrans("‘’ʼ‐‒–—−", "'''-----")


def person_key(name: str) -> str:
    """What is left of an id without all that spreadsheets and typists change: 00101 and 101.0 are 101."""
    is_plain = name.isascii() and name.isprintable() and " " not in name and name[:1] != "'"
    key = name.lower() if is_plain else _undressed(name)
    if not "+" <= key[:1] <= "9" or (key[0] != "0" and key.isdigit()):
        return key
    if found := _NUMBER.fullmatch(re.sub("[, ]", "", key) if _GROUPED.fullmatch(key) else key):
        return f"{found[1] or ''}{found[2]}.{found[3] or ''}".removesuffix(".")
    return key


def person_keys(names: pl.Series) -> pl.Series:
    return pl.Series(names.name, [person_key(name) for name in names.to_list()], pl.String)


def _undressed(name: str) -> str:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).translate(
        _TYPOGRAPHY
    )
    visible = "".join(letter for letter in folded if unicodedata.category(letter) != "Cf")
    return " ".join(visible.removeprefix("'").split())


def identity(name: str, rule: str | None) -> str:
    return person_key(name) if rule == "loose" else unicodedata.normalize("NFC", name)


def identities(names: pl.Series, rule: str | None) -> pl.Series:
    """Equal where two ids are surely the same person's."""
    return person_keys(names) if rule == "loose" else names.str.normalize("NFC")


def lookalikes(names: pl.Series, others: pl.Series) -> pl.Series:
    """For each name, one of `others` that may or may not be the same person, or null."""
    known = _spellings(others).unique("form", keep="first", maintain_order=True)
    # Of any two spellings that share a key, at least one differs from a given third.
    known = known.filter(pl.int_range(pl.len()).over("key") < 2)
    pairs = _spellings(names).with_row_index("row").join(known, "key", maintain_order="left_right")
    pairs = pairs.filter(pl.col("form") != pl.col("form_right")).unique("row", keep="first")
    return pl.repeat(None, len(names), dtype=pl.String, eager=True).scatter(pairs["row"], pairs["name_right"])


def _spellings(names: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"name": names, "form": identities(names, "exact"), "key": person_keys(names)})


def misreadings(names: pl.Series) -> pl.DataFrame:
    """Each accented `name`, and the `other` that it becomes if one list is wrongly read as Windows-1252."""
    pairs = []
    for name in names.filter(names.str.contains(r"[^ -~]")):
        for page in _CODE_PAGES:
            for saved, read in ((page, "cp1252"), ("cp1252", page)):
                with contextlib.suppress(UnicodeError):
                    pairs.append((name, name.encode(saved).decode(read)))
    table = pl.DataFrame(pairs, dict.fromkeys(["name", "other"], pl.String), orient="row")
    return table.filter(pl.col("name") != pl.col("other"))


def ruined(names: pl.Series, rule: str | None) -> np.ndarray:
    """Which ids a spreadsheet took for numbers, and rounded."""
    rounded = names.str.contains(_SCIENTIFIC)
    is_cut = names.str.contains(rf"^[1-9][0-9]{{{_SPREADSHEET_DIGITS - 1}}}0+$")
    if rule != "exact" and is_cut.any():
        from scipy.special import pdtrc

        long = names.filter(names.str.contains(rf"^[1-9][0-9]{{{_SPREADSHEET_DIGITS},}}$")).unique()
        by_chance = np.sum(0.1 ** (long.str.len_chars().to_numpy() - _SPREADSHEET_DIGITS))
        rounded |= is_cut & bool(pdtrc(names.filter(is_cut).n_unique() - 1, by_chance) < _TOO_UNLIKELY)
    return rounded.to_numpy()


def is_rounded_from(shown: str, whole: str) -> bool:
    """Whether a spreadsheet could show the id `whole` as `shown`."""
    if not re.fullmatch(r"\+?[0-9]{12,300}", whole):
        return False
    if re.match(_SCIENTIFIC, shown):
        digits = max(len(re.split("[eE]", shown)[0]) - 1, 6)
    elif re.fullmatch("[0-9]{15,299}0", shown):
        digits = _SPREADSHEET_DIGITS
    else:
        return False
    return abs(float(shown.replace(",", ".")) - float(whole)) <= float(whole) * 10.0 ** (1 - digits)


def batch_key(name: str) -> str:
    """The same for week-1, Week #1, week1 and WEEK_01."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    words = re.findall(r"[0-9]+|[^\W0-9_]+", folded)
    return " ".join(word.lstrip("0") or "0" for word in words) or folded
