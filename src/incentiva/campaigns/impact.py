"""What a campaign has achieved."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from incentiva.campaigns.learning import current_principal
from incentiva.campaigns.money import UNIT
from incentiva.campaigns.settings import Settings
from incentiva.campaigns.storage import schema
from incentiva.campaigns.storage.ledger import OPEN, UNKNOWN, Ledger, Offers
from incentiva.choice.estimates import Estimates, Interval
from incentiva.choice.logit import probabilities
from incentiva.principals.population.learner import PopulationPrincipal

LEVEL = 0.9
_FEWEST_IN_A_GROUP = 30
_SAMPLE = 1_000
_DRAWS = 200


@dataclass(frozen=True)
class Lift:
    """The offered against the control group. `cost_per_action` is None while the lift may be zero."""

    offered: int
    controls: int
    lift: Interval
    cost_per_action: Interval | None


@dataclass(frozen=True)
class Impact:
    """Intervals are at 90%. What cannot be told yet is None.

    Attributes:
        actions: The options that the campaign wants to be taken.
        batches: Each batch's `name`, `people`, `open`, `unknown`, `acted`, `paid` and `reserved`.
        paid_anyway: The money that went to people who would have made the same choice without it.
    """

    settings: Settings
    actions: list[int]
    batches: pl.DataFrame
    estimates: Estimates
    paid_anyway: Interval | None
    lift: Lift | None


def measure(ledger: Ledger) -> Impact:
    settings, offers, learner = ledger.settings, ledger.all_offers(), population_model(ledger)
    actions = settings.payable or _better_options(learner)
    acted, paid = np.isin(offers.choices, actions), offers.cost(offers.choices) / UNIT
    figures = {
        "people": np.ones(len(paid), int),
        "open": offers.choices == OPEN,
        "unknown": offers.choices == UNKNOWN,
    }
    figures |= {"acted": acted, "paid": paid, "reserved": offers.exposure() / UNIT}
    by_batch = pl.DataFrame(figures | {"id": offers.rows["batch"]}).group_by("id").sum()
    batches = ledger.frame(schema.batches).select("id", "name").join(by_batch, "id").sort("id").drop("id")
    estimates = learner.estimates(LEVEL)
    # As for learning, only complete cohorts are a fair sample.
    settled = ledger.frame(schema.cohorts, schema.cohorts.c.rank.is_not(None))["id"].to_numpy()
    fair = np.isin(offers.rows["cohort"].to_numpy(), settled) & (offers.choices >= 0)
    lift = lift_over_control(acted[fair], paid[fair], offers.rows["control"].to_numpy()[fair])
    anyway = _paid_anyway(learner, offers.take(paid > 0), settings) if estimates.enough_data else None
    return Impact(settings, actions, batches, estimates, anyway, lift)


def population_model(ledger: Ledger) -> PopulationPrincipal:
    """Whichever principal makes the offers, the report's curves are this model's."""
    own = ledger.settings.principal
    model = current_principal(ledger, own if own["type"] == "population" else {"type": "population"})
    assert isinstance(model, PopulationPrincipal)
    return model


def _better_options(learner: PopulationPrincipal) -> list[int]:
    """All but those worth least, as given or as learned so far."""
    values = learner.belief().typical_values()
    return np.flatnonzero(values > values.min()).tolist() or list(range(1, learner.arms))


def lift_over_control(acted: np.ndarray, paid: np.ndarray, control: np.ndarray) -> Lift | None:
    """Every offer has the same chance of being a control, whatever came before.

    So the difference of the two shares measures the average effect of the offers that were really made,
    however they adapted. Its interval is Agresti and Caffo's.
    """
    groups = acted[~control], acted[control]
    if min(map(len, groups)) < _FEWEST_IN_A_GROUP:
        return None
    shares = [(group.sum() + 1) / (len(group) + 2) for group in groups]
    error = math.sqrt(sum(share * (1 - share) / (len(group) + 2) for share, group in zip(shares, groups)))
    reach = NormalDist().inv_cdf((1 + LEVEL) / 2) * error
    lift = Interval(
        groups[0].mean() - groups[1].mean(), shares[0] - shares[1] - reach, shares[0] - shares[1] + reach
    )
    spent = paid[~control].mean()
    cost = Interval(spent / lift.estimate, spent / lift.high, spent / lift.low) if lift.low > 0 else None
    return Lift(len(groups[0]), len(groups[1]), lift, cost)


def _paid_anyway(learner: PopulationPrincipal, offers: Offers, settings: Settings) -> Interval:
    """By the model: the chance of a paid person's choice without payments, over its chance with them."""
    spent = offers.cost(offers.choices).sum(dtype=float) / UNIT
    if not spent:
        return Interval.of(np.zeros(1), LEVEL)
    belief, rng = learner.belief(), np.random.default_rng(0)
    some = offers.take(np.sort(rng.permutation(len(offers.choices))[:_SAMPLE]))
    people, payments, rows = (
        some.people(settings),
        some.payments.clip(0) / UNIT,
        np.arange(len(some.choices)),
    )
    amounts, shares = payments[rows, some.choices], []
    for parameters in belief.draw(rng, _DRAWS).parameters:
        unpaid = belief.design.utilities(people, parameters)
        boosts = belief.design.responses(payments.ravel(), parameters[None]).reshape(payments.shape)
        without, with_payment = (probabilities(u)[rows, some.choices] for u in (unpaid, unpaid + boosts))
        shares.append(np.average(np.minimum(without / np.maximum(with_payment, 1e-300), 1), weights=amounts))
    return Interval.of(spent * np.array(shares), LEVEL)
