"""Whether being paid at all matters, apart from the amount."""

from typing import NamedTuple

import numpy as np

from incentiva.choice.data import People
from incentiva.core.errors import IncentivaError
from incentiva.fitting.fitted import Fitted
from incentiva.fitting.plain import PlainLogit

# Twice this is about the 5% point of a likelihood-ratio test.
_CLEAR_GAIN = 2.0


class Jump(NamedTuple):
    """The weight of a term for any payment, and what it adds to a plain logit's log-likelihood."""

    size: float
    gain: float
    #: False where errors are robust or clustered and its interval reaches zero. The gain cannot allow for those.
    is_robust: bool = True

    @property
    def is_clear(self) -> bool:
        return self.gain > _CLEAR_GAIN and self.size > 0 and self.is_robust


def jump_at_zero(fit: Fitted) -> Jump | None:
    """None where the data cannot tell. For a flexible fit, only features that are all numbers count."""
    if not fit.tallies.paid_people.any():
        return None
    choices, names = fit.choices, fit.features
    if not fit.plain:
        people = choices.people.described()
        is_plain = [np.ptp(column.numbers) > 0 for column in people.columns]
        kept = (
            np.flatnonzero(people.varies() | is_plain | (np.arange(people.dim) == fit.cost))
            if names
            else np.zeros(0, np.int64)
        )
        choices = choices._replace(people=People(people.by_option(kept), people.available))
        names = [names[feature] for feature in kept]

    def logit(response: str) -> PlainLogit:
        if fit.plain and fit.form.response == response:
            return fit.plain
        return PlainLogit(
            fit.form._replace(response=response, max_payment=fit.ceiling),
            choices,
            fit.options,
            names,
            fit.sampling,
        )

    try:
        jump, line = logit("jump"), logit("logit")
    except IncentivaError:
        return None
    size, low, _ = jump.coefficients(0, 0.95)["any payment"]
    return Jump(
        size, jump.log_likelihood - line.log_likelihood, low > 0 or fit.sampling.errors == "classical"
    )
