"""Plan a campaign before it is launched."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

from numpy.typing import ArrayLike

from incentiva.choice.worth import Values
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import floats, number, positive, whole
from incentiva.evaluation.planning import LaunchPlan, Terms, make_plan
from incentiva.evaluation.premises import from_fit, from_take_up
from incentiva.fitting.fit import Fit, load_fit
from incentiva.fitting.scoring import Reading
from incentiva.io.tables import TableSource

# Too low a guess promises a proof that never comes, so this one is for customers with strong habits.
_CORRELATION = 0.3
_MOST_OFFERS_EACH = 10_000


def plan(
    fit: Fit | str | Path | None = None,
    people: int | TableSource | None = None,
    *,
    values: Values | float,
    take_up: Mapping[float, float] | None = None,
    offers_each: int = 1,
    budget: float | None = None,
    budgets: ArrayLike | None = None,
    amounts: ArrayLike | None = None,
    step: float | None = None,
    payable: Iterable[str | int] | None = None,
    contact_cost: float = 0.0,
    control_share: float | None = None,
    correlation: float | None = None,
    power: float = 0.8,
    level: float = 0.9,
    **reading: Unpack[Reading],
) -> LaunchPlan:
    """The expected profit and spend at each budget, and the people and controls needed to show an effect.

    Args:
        fit: A fit of past offers, or its file. Without one, give `take_up`.
        people: How many there are or, with a fit, a table of them. By default, as many as the fit has.
        values: What each option is worth, as for `Fit.best_offers`. With two options, one number: an action's worth.
        take_up: The share who act at each amount, such as {0: 0.10, 5: 0.14}.
        offers_each: How often each person is on a list.
        budget: The one that you have in mind. By default, the most worth spending.
        budgets: Those to compare it with.
        amounts: The only payments that exist. By default those in the fit, if it has only a few.
        contact_cost: The cost of sending an offer.
        control_share: By default, the least from 5% up that reaches `power`.
        correlation: Between two outcomes of one person, from 0 to 1. By default 0.3.
        power: The chance of showing an effect that you want.
    """
    if (fit is None) == (take_up is None):
        raise IncentivaError(
            "a plan needs either a fit or take_up, such as 0.10 at 0 and 0.14 at 5, but not both"
        )
    if unknown := set(reading) - set(Reading.__annotations__):
        raise TypeError(f"plan() got an unexpected keyword argument {min(unknown)!r}")
    terms = Terms(
        offers_each=whole("offers_each", offers_each, 1, _MOST_OFFERS_EACH),
        budget=None if budget is None else positive("budget", budget),
        budgets=None
        if budgets is None
        else [positive("a budget", each) for each in floats("budgets", budgets).tolist()],
        contact_cost=number("contact_cost", contact_cost, low=0),
        control_share=None if control_share is None else number("control_share", control_share, 0, 0.9),
        correlation=_CORRELATION if correlation is None else number("correlation", correlation, 0, 1),
        power=number("power", power, 0.5, 0.999),
        level=number("level", level, 0.5, 0.999),
    )
    if take_up is not None:
        if any(each is not None for each in (amounts, step, payable)):
            raise IncentivaError(
                "amounts, step and payable need a fit: without one, take_up names the amounts"
            )
        size = whole("without a fit, people", people)
        return make_plan(from_take_up(take_up, values, size, terms.contact_cost), terms)
    assert fit is not None
    fit = load_fit(fit)
    if isinstance(values, int | float):
        if len(fit.options) > 2:
            raise IncentivaError(
                f"the fit has {len(fit.options)} options, so values must name those that have one"
            )
        values = {fit.options[1]: values}
    return make_plan(from_fit(fit, people, values, amounts, step, payable, reading), terms)
