"""A campaign's settings, as its TOML file gives them and as the database keeps them."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from incentiva.campaigns.identity import ID_RULES
from incentiva.campaigns.money import UNIT, to_units
from incentiva.choice.data import MAX_POPULATION_ARMS, MAX_POPULATION_DIM
from incentiva.core.errors import IncentivaError
from incentiva.core.names import known_keys, one_of
from incentiva.core.parts import located
from incentiva.core.validation import by_option, checked_seed, number, whole
from incentiva.io.tables import plain

FILE_VERSION = 1
ARM_PRINCIPALS = ("adaptive-ipa", "ipa", "epsilon-greedy")
MENU_PRINCIPALS = ("adaptive-contextual-ipa", "contextual-ipa")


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
    principal: dict[str, Any]
    seed: int
    person_ids: str | None = None

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), sort_keys=True)

    @staticmethod
    def from_json(text: str) -> "Settings":
        return Settings(**json.loads(text))


def _names(key: str, names: Any, fewest: int, most: int) -> list[str]:
    if not isinstance(names, list | tuple) or not all(
        isinstance(name, str) and name.strip() for name in names
    ):
        raise IncentivaError(f'{key} must be a list of names, such as ["peak", "off_peak"], not {names!r}')
    whole(f"the number of {key}", len(names), fewest, most)
    if len(set(map(plain, names))) < len(names):
        raise IncentivaError(f"two {key} have the same name, apart from capitals and spacing")
    return [name.strip() for name in names]


def checked_settings(
    options: Any,
    horizon: int,
    max_payment: Any,
    budget: Any = None,
    step: Any = 0.01,
    values: Any = None,
    features: Any = (),
    payable: Any = None,
    person_cap: Any = None,
    control_share: float = 0.0,
    principal: Any = "population",
    seed: int | None = None,
    title: str = "Incentive campaign",
    start: Any = None,
    person_ids: str | None = None,
) -> tuple[Settings, int | None, Any]:
    """The settings, the budget, and the fit to start from."""
    options = _names("options", options, 2, MAX_POPULATION_ARMS)
    features = _names("features", features, 0, MAX_POPULATION_DIM)
    most, smallest = to_units("max_payment", max_payment), to_units("step", step)
    if not 0 < smallest <= most <= 10**9 * UNIT:
        raise IncentivaError(
            f"step ({step}) must be above 0 and at most max_payment ({max_payment}), itself at most 1e9"
        )
    if payable is not None:
        payable = sorted(
            options.index(one_of("payable option", o, options))
            for o in _names("payable", payable, 1, len(options))
        )
    principal = dict(principal) if isinstance(principal, Mapping) else {"type": principal}
    kind = principal["type"] = one_of(
        "principal", principal.get("type", "population"), ("population", *ARM_PRINCIPALS, *MENU_PRINCIPALS)
    )
    if kind in MENU_PRINCIPALS and not features:
        raise IncentivaError(f"the principal {kind} needs `features`")
    if kind != "population" and (payable is not None or start is not None):
        raise IncentivaError(f"`payable` and `start` are for the population principal, not for {kind}")
    with located(f"the principal {kind}"):
        own = ["noise"] if kind == "population" else ["noise", "bandit", "agent_bound", "m", "alpha"]
        known_keys(set(principal) - {"type"}, own)
        number("noise", principal.get("noise", 0), low=0)
    settings = Settings(
        str(title),
        options,
        features,
        whole("horizon", horizon),
        most,
        smallest,
        None if person_cap is None else to_units("person_cap", person_cap),
        None if values is None else by_option("values", values, options).tolist(),
        payable,
        number("control_share", control_share, 0, 0.9),
        principal,
        checked_seed(seed),
        None if person_ids is None else one_of("person_ids", person_ids, ID_RULES),
    )
    return settings, None if budget is None else to_units("budget", budget), start
