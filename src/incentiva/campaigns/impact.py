"""What a campaign has achieved."""

import dataclasses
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
from incentiva.core.contracts import Floats
from incentiva.principals.population.learner import PopulationPrincipal

LEVEL = 0.9
_FEWEST_IN_A_GROUP = 30
_SAMPLE = 1_000
_DRAWS, _DRAWS_AT_ONCE = 200, 20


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
    actions = settings.payable or _better_options(learner, settings)
    acted, paid = np.isin(offers.choices, actions), offers.cost(offers.choices) / UNIT
    figures = {
        "people": np.ones(len(paid), int),
        "open": offers.choices == OPEN,
        "unknown": offers.choices == UNKNOWN,
    }
    figures |= {"acted": acted, "paid": ledger.paid_for(offers) / UNIT, "reserved": offers.exposure() / UNIT}
    by_batch = pl.DataFrame(figures | {"id": offers.rows["batch"]}).group_by("id").sum()
    batches = ledger.frame(schema.batches).select("id", "name").join(by_batch, "id").sort("id").drop("id")
    estimates = learner.estimates(LEVEL)
    if settings.amounts and not settings.has_cells:
        best = _on_amounts(estimates.best_offer, np.array(settings.amounts) / UNIT)
        estimates = dataclasses.replace(estimates, best_offer=best)
    # As for learning, only complete cohorts are a fair sample.
    settled = ledger.frame(schema.cohorts, schema.cohorts.c.rank.is_not(None))["id"].to_numpy()
    fair = np.isin(offers.rows["cohort"].to_numpy(), settled) & (offers.choices >= 0)
    lift = lift_over_control(
        acted[fair],
        (paid + settings.contact_cost / UNIT * offers.has_payment())[fair],
        offers.rows["control"].to_numpy()[fair],
    )
    anyway = _paid_anyway(learner, ledger, offers.take(paid > 0)) if estimates.enough_data else None
    return Impact(settings, actions, batches, estimates, anyway, lift)


def population_model(ledger: Ledger) -> PopulationPrincipal:
    """Whichever principal makes the offers, the report's curves are this model's."""
    own = ledger.settings.principal
    model = current_principal(ledger, own if own["type"] == "population" else {"type": "population"})
    assert isinstance(model, PopulationPrincipal)
    return model


def _on_amounts(best: Interval, amounts: Floats) -> Interval:
    """The nearest amount, between the two that enclose the interval."""
    slack = 0.5 / UNIT
    return Interval(
        amounts[np.abs(best.estimate[:, None] - amounts).argmin(axis=1)],
        amounts[np.searchsorted(amounts, best.low + slack) - 1],
        amounts[np.searchsorted(amounts, best.high - slack)],
    )


def _better_options(learner: PopulationPrincipal, settings: Settings) -> list[int]:
    """All but those worth least, as given or as learned so far."""
    knowledge, belief = learner.belief()
    people, values = knowledge.evidence.recent.sample(_SAMPLE), np.array(settings.values or 0.0)
    if people.size and (settings.values is None or people.values is not None):
        each = belief.values_of(people, belief.centre(), np.zeros(people.size, np.int64))
        values = each.mean(axis=0)
    better = np.flatnonzero(values > values.min()).tolist()
    return better or settings.personal_options or list(range(1, learner.arms))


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


def _paid_anyway(learner: PopulationPrincipal, ledger: Ledger, offers: Offers) -> Interval:
    """By the model: the chance of a paid person's choice without payments, over its chance with them."""
    spent = offers.cost(offers.choices).sum(dtype=float) / UNIT
    offers = offers.not_erased()
    if not len(offers.choices):
        return Interval.of(np.zeros(1), LEVEL)
    (knowledge, belief), rng = learner.belief(), np.random.default_rng(0)
    some = offers.take(np.sort(rng.permutation(len(offers.choices))[:_SAMPLE]))
    people, payments = knowledge.prepared(ledger.people(some))[0], some.payments.clip(0) / UNIT
    rows, shares = np.arange(people.size), []
    for parameters in np.array_split(belief.draw(rng, _DRAWS).parameters, _DRAWS // _DRAWS_AT_ONCE):
        without, with_payment = (
            belief.take_up(people, offered, parameters)[:, rows, some.choices]
            for offered in (np.zeros(payments.shape), payments)
        )
        anyway = np.minimum(without / np.maximum(with_payment, 1e-300), 1)
        shares.append(np.average(anyway, axis=1, weights=payments[rows, some.choices]))
    return Interval.of(spent * np.concatenate(shares), LEVEL)
