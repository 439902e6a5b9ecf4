"""A campaign's settings, as its TOML file gives them and as the database keeps them."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from incentiva.campaigns.identity import ID_RULES
from incentiva.campaigns.money import UNIT, to_units
from incentiva.choice.data import MAX_POPULATION_ARMS, MAX_POPULATION_DIM
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.settings import Count, Declared, Seed, Text, Unchecked, checked_by
from incentiva.core.validation import by_option, checked_seed, number, whole
from incentiva.io.own_code import anchored, is_reference
from incentiva.io.tables import plain
from incentiva.principals.catalogue import PRINCIPALS

FILE_VERSION = 1
_MAX_PAYMENT = 10**9 * UNIT


@dataclasses.dataclass(frozen=True)
class Settings:
    """Amounts are in millionths. `principal` holds its `type` and its own settings."""

    title: str
    options: list[str]
    features: list[str]
    horizon: int
    max_payment: int
    step: int
    person_cap: int | None
    values: list[float] | None
    payable: list[int] | None
    control_share: float
    principal: dict[str, object]
    seed: int
    person_ids: str | None = None

    @property
    def top_payment(self) -> int:
        """The largest whole number of steps."""
        return self.max_payment // self.step * self.step

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), sort_keys=True)

    @staticmethod
    def from_json(text: str) -> "Settings":
        return Settings(**json.loads(text))


def _names(key: str, names: object, fewest: int, most: int) -> list[str]:
    if not isinstance(names, list | tuple) or not all(
        isinstance(name, str) and name.strip() for name in names
    ):
        raise IncentivaError(f'{key} must be a list of names, such as ["peak", "off_peak"], not {names!r}')
    whole(f"the number of {key}", len(names), fewest, most)
    if len(set(map(plain, names))) < len(names):
        raise IncentivaError(f"two {key} have the same name, apart from capitals and spacing")
    return [name.strip() for name in names]


def _principal(key: str, value: object) -> dict[str, object]:
    table = {"type": "population"} | dict(value) if isinstance(value, Mapping) else {"type": value}
    if not is_reference(table["type"]):
        table["type"] = one_of(key, table["type"], PRINCIPALS)
    try:
        return json.loads(json.dumps(table, default=np.ndarray.tolist))
    except TypeError:
        raise IncentivaError(
            'a campaign stores its principal\'s settings, so name a class of your own as "file.py:Class"'
        ) from None


def _id_rule(key: str, value: object) -> str:
    return one_of(key, value, ID_RULES)


Amount = Annotated[int, checked_by(to_units)]


class CampaignFile(Declared):
    """The keys of a campaign's settings file."""

    options: Annotated[list[str], checked_by(_names, fewest=2, most=MAX_POPULATION_ARMS)]
    horizon: Count
    max_payment: Amount
    budget: Amount | None = None
    step: Amount = UNIT // 100
    values: Unchecked = None
    features: Annotated[list[str], checked_by(_names, fewest=0, most=MAX_POPULATION_DIM)] = []
    payable: Annotated[list[str], checked_by(_names, fewest=1, most=MAX_POPULATION_ARMS)] | None = None
    person_cap: Amount | None = None
    person_ids: Annotated[str, checked_by(_id_rule)] | None = None
    control_share: Annotated[float, checked_by(number, low=0, high=0.9)] = 0.0
    principal: Annotated[dict[str, object], checked_by(_principal)] = {"type": "population"}
    seed: Seed = Field(default_factory=lambda: checked_seed(None))
    title: Text = "Incentive campaign"
    start: Unchecked = None

    def settings(self, folder: Path) -> Settings:
        """What the database keeps. Code that the file names is looked for in `folder`."""
        if not 0 < self.step <= self.max_payment <= _MAX_PAYMENT:
            raise IncentivaError(
                f"step ({self.step / UNIT:g}) must be above 0 and at most max_payment "
                f"({self.max_payment / UNIT:g}), itself at most 1e9"
            )
        payable = self.payable and [one_of("payable option", name, self.options) for name in self.payable]
        kept = {field.name: getattr(self, field.name) for field in dataclasses.fields(Settings)}
        return dataclasses.replace(
            Settings(**kept),
            values=None if self.values is None else by_option("values", self.values, self.options).tolist(),
            payable=sorted(map(self.options.index, payable)) if payable else None,
            principal=anchored(self.principal, folder),
        )
