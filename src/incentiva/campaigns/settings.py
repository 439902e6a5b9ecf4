"""A campaign's settings, as its TOML file gives them and as the database keeps them."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from incentiva.campaigns.identity import ID_RULES
from incentiva.campaigns.money import UNIT, to_decimal, to_units, with_currency
from incentiva.campaigns.terms import checked_percents, duration
from incentiva.choice.data import MAX_POPULATION_ARMS, MAX_POPULATION_DIM
from incentiva.choice.worth import Worth
from incentiva.core.contracts import Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.settings import Count, Declared, Seed, Text, Unchecked, checked_by
from incentiva.core.validation import checked_seed, number, whole
from incentiva.io.own_code import anchored, is_reference
from incentiva.io.tables import DATE_ORDERS, plain
from incentiva.principals.catalogue import PRINCIPALS
from incentiva.principals.population.forecast import MOST_RISK

FILE_VERSION = 1
_MAX_PAYMENT = 10**9 * UNIT
_MOST_AMOUNTS = 1_000
_LONGEST_CURRENCY = 12
_NEVER_CHANGED = ("seed", "options", "features", "values", "value_columns", "percent_of", "principal")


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
    #: The only payments that exist, rising from 0.
    amounts: list[int] | None = None
    #: For each option, the column of the people file that holds its value in place of `values`, if any.
    value_columns: list[str | None] = dataclasses.field(default_factory=list)
    dates: str | None = None
    overspend_risk: float = 0.0
    #: In seconds, as is `min_gap`.
    expires_after: int | None = None
    default_choice: int | None = None
    #: The column that payments are a percentage of, and the only percentages that exist.
    percent_of: str | None = None
    percents: list[float] | None = None
    contact_cost: int = 0
    min_gap: int | None = None
    currency: str | None = None

    @property
    def remembers_people(self) -> bool:
        """Whether an offer depends on earlier ones to the same person."""
        return self.person_cap is not None or self.min_gap is not None

    @property
    def plans_in_percents(self) -> bool:
        return bool(self.percents) and self.principal["type"] == "fixed-offer"

    def shown(self, units: int) -> str:
        return with_currency(to_decimal(int(units), self.step), self.currency)

    @property
    def personal_options(self) -> list[int]:
        """Those whose value differs by person."""
        return [option for option, column in enumerate(self.value_columns) if column]

    @property
    def has_cells(self) -> bool:
        """Whether a list says more of people than their ids and menus."""
        return bool(self.features or self.personal_options)

    @property
    def columns(self) -> list[str]:
        """All that a list must say of each person, beside the id."""
        return list(dict.fromkeys([*self.features, *filter(None, [*self.value_columns, self.percent_of])]))

    def reads_as(self, other: "Settings") -> bool:
        """Whether the two can be one campaign's, at different times."""
        return all(getattr(self, key) == getattr(other, key) for key in _NEVER_CHANGED)

    @property
    def top_payment(self) -> int:
        return int(self.rounded_down(np.array(self.max_payment)))

    def rounded_down(self, units: Ints) -> Ints:
        """The largest payments that exist and are no more than these."""
        if self.amounts is None:
            return units // self.step * self.step
        return np.array(self.amounts)[np.searchsorted(self.amounts, units, "right") - 1]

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


def _date_order(key: str, value: object) -> str:
    return one_of(key, value, DATE_ORDERS)


def _amounts(key: str, value: object) -> list[int]:
    if not isinstance(value, list | tuple | range | np.ndarray):
        raise IncentivaError(f"{key} must be a list of payments, such as [0, 5, 10], not {value!r}")
    amounts = sorted({0, *(to_units(f"each of {key}", amount) for amount in value)})
    whole(f"the number of {key} above 0", len(amounts) - 1, 1, _MOST_AMOUNTS - 1)
    return amounts


def _currency(key: str, value: object) -> str:
    if (
        not isinstance(value, str)
        or not 0 < len(value.strip()) <= _LONGEST_CURRENCY
        or not value.isprintable()
    ):
        raise IncentivaError(f'{key} must be a sign or a code, such as "€" or "EUR", not {value!r}')
    return value.strip()


Amount = Annotated[int, checked_by(to_units)]
Duration = Annotated[int, checked_by(duration)]


class CampaignFile(Declared):
    """The keys of a campaign's settings file."""

    options: Annotated[list[str], checked_by(_names, fewest=2, most=MAX_POPULATION_ARMS)]
    horizon: Count
    max_payment: Amount | None = None
    amounts: Annotated[list[int], checked_by(_amounts)] | None = None
    budget: Amount | None = None
    step: Amount | None = None
    values: Unchecked = None
    features: Annotated[list[str], checked_by(_names, fewest=0, most=MAX_POPULATION_DIM)] = []
    dates: Annotated[str, checked_by(_date_order)] | None = None
    payable: Annotated[list[str], checked_by(_names, fewest=1, most=MAX_POPULATION_ARMS)] | None = None
    person_cap: Amount | None = None
    person_ids: Annotated[str, checked_by(_id_rule)] | None = None
    control_share: Annotated[float, checked_by(number, low=0, high=0.9)] = 0.0
    principal: Annotated[dict[str, object], checked_by(_principal)] = {"type": "population"}
    seed: Seed = Field(default_factory=lambda: checked_seed(None))
    title: Text = "Incentive campaign"
    start: Unchecked = None
    overspend_risk: Annotated[float, checked_by(number, low=0, high=MOST_RISK)] = 0.0
    expires_after: Duration | None = None
    default_choice: Unchecked = None
    percent_of: Text | None = None
    percents: Annotated[list[float], checked_by(checked_percents)] | None = None
    contact_cost: Amount = 0
    min_gap: Duration | None = None
    currency: Annotated[str, checked_by(_currency)] | None = None

    def settings(self, folder: Path) -> Settings:
        """What the database keeps. Code that the file names is looked for in `folder`."""
        step, max_payment = self._step_and_max_payment()
        self._check_terms()
        default = (
            None
            if self.default_choice is None
            else one_of("default_choice", str(self.default_choice), self.options)
        )
        payable = self.payable and [one_of("payable option", name, self.options) for name in self.payable]
        values, columns = (None, {}) if self.values is None else Worth.of(self.values, self.options)
        if not all(plain(name) not in ("", "person", "option") for name in columns.values()):
            raise IncentivaError("each of `values` must be a number, or the name of a column of numbers")
        keys = {field.name for field in dataclasses.fields(Settings)} & type(self).model_fields.keys()
        return dataclasses.replace(
            Settings(**{key: getattr(self, key) for key in keys}),
            step=step,
            default_choice=None if default is None else self.options.index(default),
            max_payment=max_payment,
            values=None if values is None else values.tolist(),
            value_columns=[columns.get(option) for option in range(len(self.options))] if columns else [],
            payable=sorted(map(self.options.index, payable)) if payable else None,
            principal=anchored(self.principal, folder),
        )

    def _check_terms(self) -> None:
        if self.contact_cost > _MAX_PAYMENT:
            raise IncentivaError("contact_cost must be at most 1e9")
        if (self.percent_of is None) != (self.percents is None):
            raise IncentivaError('`percent_of` and `percents` go together, such as "basket" and [5, 10, 20]')
        if self.percents and self.amounts:
            raise IncentivaError(
                "payments are either `percents` or `amounts`. With percents, `max_payment` is the ceiling"
            )
        if self.percents and self.principal["type"] not in ("population", "fixed-offer", "no-offer"):
            raise IncentivaError("`percents` need the principal population, fixed-offer or no-offer")

    def _step_and_max_payment(self) -> tuple[int, int]:
        amounts = self.amounts or []
        if self.max_payment is None and not amounts:
            raise IncentivaError("the campaign needs `max_payment`, or else `amounts`")
        most = amounts[-1] if self.max_payment is None else self.max_payment
        step = math.gcd(UNIT // 100, *amounts) if self.step is None else self.step
        if not 0 < step <= most <= _MAX_PAYMENT:
            raise IncentivaError(
                f"step ({step / UNIT:g}) must be above 0 and at most max_payment ({most / UNIT:g}), itself at most 1e9"
            )
        if odd := [amount for amount in amounts if amount % step or amount > most]:
            raise IncentivaError(
                f"amounts must be multiples of step ({step / UNIT:g}) up to max_payment ({most / UNIT:g}), "
                f"but one is {odd[0] / UNIT:g}"
            )
        return step, most
