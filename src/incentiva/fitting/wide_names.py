"""Find each option's own column in a wide table: price_bus, price.bus, bus price, price[bus], price2."""

import re
from collections.abc import Iterable, Mapping

from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.fitting.source import Source

# To `plain`, a space and a hyphen are an underscore.
_JOINTS = ("_", ".", ":", ":_", "/", "")
_BRACKETS = ("[{}]", "({})", "_[{}]", "_({})")
_IN_SERIES = re.compile(r"([^0-9]+)([0-9]+)|(.+_)([a-z])")
_BARE = re.compile(r"[0-9]+|[a-z]")
# What survey tools put before an option's number or letter, as in alt1.price.
_TITLES = ("alt", "option")


def column_names(option: str, name: str) -> list[str]:
    """What a wide table may call an option's own column, as `plain` spells it."""
    option, name = plain(option), plain(name)
    # R writes "car pool" as car.pool in a column's name.
    forms = dict.fromkeys([option, option.replace("_", "."), option.replace("_", "")])
    # A leading _ is a minus sign, without which -1 would pass for 1.
    forms = {option: None} if option.startswith("_") else forms
    names = [joint.join(pair) for form in forms for joint in _JOINTS for pair in ((form, name), (name, form))]
    return [*map(plain, names), *(name + brackets.format(option) for brackets in _BRACKETS)]


def series_ends(codes: Iterable[str]) -> list[str]:
    """The 1 and 2 of choice1 and choice2, or the a and b of "Plan A" and "Plan B". Empty if they are no series."""
    found = [_IN_SERIES.fullmatch(plain(code)) for code in codes]
    parts = [(each[1] or each[3], each[2] or each[4]) for each in found if each]
    is_series = len(parts) == len(found) and len({stem for stem, _ in parts}) == 1
    return [end for _, end in parts] if is_series else []


def aliases_of(options: Mapping[str, str]) -> dict[str, list[str]]:
    """Each option's name, its code in the table, the 2 of choice2 and alt2 for 2, unless that names another option."""
    aliases, names, ends = {}, set(map(plain, options)), series_ends(options.values())
    for place, (option, code) in enumerate(options.items()):
        others = [code, *ends[place : place + 1]]
        if _BARE.fullmatch(plain(code)):
            others += [f"{title}_{code}" for title in _TITLES]
        aliases[option] = [option, *(other for other in others if plain(other) not in names)]
    return aliases


class WideNames:
    """A column that could be read in two ways is an error."""

    def __init__(self, source: Source, options: Mapping[str, str]) -> None:
        self._source, self._aliases = source, aliases_of(options)
        self._found: dict[str, dict[str, str]] = {}
        self._readings: dict[str, str] = {}

    def columns(self, name: str) -> dict[str, str]:
        """The column of each option that has one of its own."""
        if plain(name) not in self._found:
            self._found[plain(name)] = self._find(name)
        return self._found[plain(name)]

    def _find(self, name: str) -> dict[str, str]:
        matches = {option: found for option in self._aliases if (found := self._matches(option, name))}
        if not matches or self._are_chance_matches(name, matches):
            return {}
        for option, (column, *others) in matches.items():
            if others:
                raise IncentivaError(
                    f"{column!r} and {others[0]!r} could each be the {name} of {option}: rename or remove one"
                )
            self._claim(column, name, option)
        columns = {option: column for option, (column,) in matches.items()}
        # With an underscore, the options' own columns come before a lone one.
        if name in self._source and not any(
            self._source.is_derived(column) or plain(column) in column_names(option, name)[:2]
            for option, column in columns.items()
        ):
            raise IncentivaError(
                f"{name} could be the column {self._source.header(name)!r}, or the options' own "
                f"{', '.join(map(repr, columns.values()))}: rename or remove one of the two"
            )
        return columns

    def _matches(self, option: str, name: str) -> list[str]:
        spellings = dict.fromkeys(c for alias in self._aliases[option] for c in column_names(alias, name))
        found = [self._source.header(column) for column in spellings if column in self._source]
        return [column for column in found if self._source.is_derived(column)] or found

    def _are_chance_matches(self, name: str, matches: dict[str, list[str]]) -> bool:
        """Without a joint, age2 beside age is no option's, and nor is payments that of an option s."""
        for option, columns in matches.items():
            pairs = [(plain(alias), plain(name)) for alias in self._aliases[option]]
            if set(map(plain, columns)) - {a + b for pair in pairs for a, b in (pair, pair[::-1])}:
                return False
        if name in self._source:
            return len(matches) < max(len(self._aliases), 3)
        return len(matches) == 1 and all(len(option) == 1 and option.isalpha() for option in matches)

    def _claim(self, column: str, name: str, option: str) -> None:
        reading = f"the {name} of {option}"
        other = self._readings.setdefault(plain(column), reading)
        if rival := (other if other != reading else self._reading_with_a_longer_option(column, option)):
            raise IncentivaError(f"the column {column!r} could be {reading} or {rival}: rename it")

    def _reading_with_a_longer_option(self, column: str, option: str) -> str | None:
        """Beside car_time, car_pool_time may be the time of "car pool", and not the pool_time of "car"."""
        key, own = plain(column), plain(option)
        for other in self._aliases:
            if (longer := plain(other)) != own and own in longer:
                for rest in {key.removeprefix(longer), key.removesuffix(longer)} - {key}:
                    if (stem := rest.strip("_.:/")) and self._matches(option, stem) not in ([], [column]):
                        return f"the {stem} of {other}"
        return None
