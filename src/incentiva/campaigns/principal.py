"""Make the principal that a campaign's settings name."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from incentiva.campaigns.money import UNIT
from incentiva.campaigns.own_principal import OwnPrincipal
from incentiva.campaigns.settings import Settings
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import is_builtin, located
from incentiva.fitting.fit import Fit
from incentiva.io.own_code import with_own_code
from incentiva.primitives.streams import Purpose, Stream
from incentiva.principals.catalogue import PRINCIPALS, SETTINGS, make_principal
from incentiva.principals.population.learner import PopulationPrincipal
from incentiva.principals.protocol import Principal
from incentiva.principals.single_agent import AgentPrincipal

#: The campaign says these, so its principal's own table may not.
_CAMPAIGNS_OWN = (
    "arms",
    "dim",
    "horizon",
    "max_payment",
    "values",
    "step",
    "budget",
    "payable",
    "start",
    "seed",
)
#: And these, to a built-in one. A class of your own may mean something else by them.
_SAID_TO_BUILT_INS = ("features", "amounts", "dates", "overspend_risk")


def built_in_kind(settings: Settings) -> type[Principal] | None:
    kind = PRINCIPALS.get(str(settings.principal["type"]))
    return kind if isinstance(kind, type) and issubclass(kind, Principal) else None


def needs_numbers(settings: Settings) -> bool:
    """Whether the principal takes features as an array, so that text, dates and blanks mean nothing to it."""
    kind = built_in_kind(settings)
    return kind is None or (issubclass(kind, AgentPrincipal) and kind.is_contextual)


def new_principal(
    settings: Settings, spec: Mapping[str, object], seed: int, start: Fit | None = None
) -> Principal:
    """It is told the budget with each batch, since that can change."""
    values: Sequence[float | str] | None = settings.values
    is_named, named = spec["type"] in PRINCIPALS, {}
    if is_named:
        amounts = settings.amounts and [amount / UNIT for amount in settings.amounts]
        named = {"features": settings.features or None, "amounts": amounts}
    if values and settings.personal_options:  # A class of your own learns them from the rewards.
        values = [name or value for name, value in zip(settings.value_columns, values)] if is_named else None
    with located("principal"):
        principal = make_principal(
            with_own_code(dict(spec), Path()),
            arms=len(settings.options),
            dim=len(settings.features) or None,
            horizon=settings.horizon,
            max_payment=100
            if settings.percents and spec["type"] == "fixed-offer"
            else settings.top_payment / UNIT,
            values=values,
            step=settings.step / UNIT,
            payable=settings.payable,
            start=start,
            seed=seed,
            rng=Stream(seed, Purpose.PRINCIPAL),
            **named,
        )
        if isinstance(principal, PopulationPrincipal):
            principal.first_number = 1
        return principal if is_builtin(type(principal)) else OwnPrincipal(principal, settings.horizon)


def check_principal(settings: Settings, start: Fit | None) -> None:
    """Refuse settings that the principal would ignore or break."""
    name = str(settings.principal["type"])
    reserved = _CAMPAIGNS_OWN + _SAID_TO_BUILT_INS * (name in PRINCIPALS)
    if repeated := [key for key in reserved if key in settings.principal]:
        raise IncentivaError(f"`{repeated[0]}` is the campaign's to say: take it out of [principal]")
    takes = SETTINGS[PRINCIPALS[name]].model_fields if name in PRINCIPALS else {}
    if "agent_bound" in takes and not settings.features:
        raise IncentivaError(f"the principal {name} needs `features`")
    if start and "start" not in takes:
        raise IncentivaError(f"the principal {name} cannot `start` from a fit")
    principal = new_principal(settings, settings.principal, settings.seed, start)
    if (offers := principal.possible_offers) is not None:
        steps = offers * UNIT / settings.step
        if settings.percents:
            if not np.isin(offers, [0, *settings.percents]).all():
                raise IncentivaError(
                    "the principal's payments are percentages here, and must be among `percents`"
                )
        elif not np.allclose(steps, steps.round(), rtol=1e-12, atol=1e-6):
            raise IncentivaError(
                f"the principal's payments must be multiples of step ({settings.step / UNIT:g})"
            )
        if settings.amounts and not np.isin(steps.round() * settings.step, settings.amounts).all():
            listed = ", ".join(f"{amount / UNIT:g}" for amount in settings.amounts)
            raise IncentivaError(f"the principal's payments must be among the amounts ({listed})")
        if settings.payable is not None and np.delete(offers, settings.payable, axis=1).any():
            raise IncentivaError("the principal's payments are on an option that is not `payable`")
    elif settings.payable is not None and "payable" not in takes:
        raise IncentivaError(f"the principal {name} pays on any option, so `payable` cannot be kept")
    size = len(settings.features) if "agent_bound" in takes else len(settings.options)
    if "agent_rewards" in takes and np.asarray(settings.principal["agent_rewards"]).size != size:
        raise IncentivaError(f"the principal's agent_rewards must have {size} numbers")
