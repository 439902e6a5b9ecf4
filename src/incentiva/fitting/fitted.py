"""Past choices, the model that is fitted to them, and the people whom it stands for."""

import functools
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.belief import Belief
from incentiva.choice.data import Choices, People
from incentiva.choice.design import Form
from incentiva.choice.estimates import cautions
from incentiva.choice.knowledge import Tallies
from incentiva.choice.offers import checked_amounts, payment_levels
from incentiva.choice.worth import Values, Worth
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of, plain
from incentiva.core.validation import number, positive, whole
from incentiva.fitting.assignment import Assignment
from incentiva.fitting.flexible import Flexible
from incentiva.fitting.menus import Schema
from incentiva.fitting.plain import PlainLogit
from incentiva.fitting.reach import Continued, ceiling_of
from incentiva.fitting.sampling import Sampling
from incentiva.fitting.uses import ColumnUses
from incentiva.io.outputs import Notify

_LEVELS = 200
# A round amount just above the largest of some random payments deserves no warning.
_NEAR_THE_CEILING = 1.02
LOG = logging.getLogger("incentiva")


@dataclass
class Fitted:
    """A model of past choices, which are in order of time. Its constants are reported against the option `base`."""

    form: Form
    choices: Choices
    options: list[str]
    features: list[str]
    base: int = 0
    schema: Schema = field(default=Schema({}))
    #: rows × options, for each column that was kept to be named in `values`.
    value_columns: Mapping[str, Floats] = field(default_factory=dict)
    reading_notes: Sequence[str] = ()
    assignment: Assignment = field(default=Assignment())
    sampling: Sampling = field(default=Sampling())
    #: Which of the table's columns were used for what, and which were not.
    columns: ColumnUses = field(default=ColumnUses())

    def __post_init__(self) -> None:
        self.tallies = Tallies.of(self.choices)
        if missing := cautions(self.tallies, knows_cost=self.cost >= 0):
            raise IncentivaError(missing[0])
        if not self.schema.options:
            self.schema = Schema(dict(zip(self.options, self.options)))
        #: The largest payment that the data speak of.
        self.ceiling = ceiling_of(self.choices, self.cost, self.form.max_payment)
        self.model: Flexible | PlainLogit
        if self.form.response == "flexible":
            refuse_for_flexible(self.form.constants, self.sampling)
            self.model = Flexible(self.choices, self.ceiling, self.cost, self.options, self.features)
        else:
            form = self.form._replace(max_payment=self.ceiling)
            self.model = PlainLogit(form, self.choices, self.options, self.features, self.sampling)

    def __repr__(self) -> str:
        return f"Fit({self.people:,} people, {len(self.options)} options, {len(self.features)} features)"

    @property
    def plain(self) -> PlainLogit | None:
        return self.model if isinstance(self.model, PlainLogit) else None

    @property
    def people(self) -> int:
        return round(self.choices.sizes.sum())

    @property
    def assumes(self) -> str:
        """What must hold for the fit to show what payments cause, in a few sentences."""
        return f"This assumes that {self.assignment.assumes}."

    @property
    def warnings(self) -> tuple[str, ...]:
        """Signs in the table that it does not hold."""
        return tuple(self.assignment.doubts)

    def warn(self, notify: Notify = LOG.warning) -> None:
        for warning in self.warnings:
            notify(warning)

    @property
    def cost(self) -> int:
        """The feature that is a price, or -1."""
        return -1 if self.form.cost is None else self.form.cost

    @functools.cached_property
    def personal_features(self) -> list[int]:
        """Those that are the same on all of a person's options."""
        varies = self.choices.people.varies()
        return [place for place in range(self.form.dim) if not varies[place] and place != self.cost]

    @property
    def log_likelihood(self) -> float:
        return self.model.log_likelihood * self.sampling.scale

    def prepared(self, people: People) -> People:
        """As `belief` takes them."""
        return self.model.prepared(people)

    def belief(
        self,
        values: Values | None = None,
        amounts: ArrayLike | None = None,
        step: float | None = None,
        personal: Floats | None = None,
    ) -> Belief:
        """`personal` holds the people's own values, people × options, if `values` names a column."""
        known = Worth.of(values, self.options).numbers
        most = self.form.max_payment if self.plain else self.ceiling
        step = None if step is None else number("step", positive("step", step), high=most)
        if amounts is None:
            # No payment can be worth more than the values differ, and a shorter grid is a finer one.
            reach = float(np.ptp(known if personal is None else personal, axis=-1).max())
            levels = payment_levels(min(most, max(reach, step or 0)) or most, step, _LEVELS)
        else:
            levels = checked_amounts(amounts, np.inf, step)
        return Belief(self.model.utility, self.model.posterior, known, levels, amounts is not None)

    def payable(self, given: Iterable[str | int] | None = None) -> np.ndarray:
        """Which options may carry a payment."""
        if given is None:
            return (self.tallies.paid_people > 0) | (self.cost >= 0)
        places = [self.place_of(option) for option in ([given] if isinstance(given, str) else given)]
        return np.isin(np.arange(self.form.arms), places)

    def sample(self, size: int) -> People:
        """Up to `size` of the people, evenly spread through the data."""
        # An offer's probability says how much a choice tells, and not how common such people are.
        return self.choices._replace(counts=self.choices.sizes[:, None]).sample(size)

    def check_fits(self, arms: int, features: Sequence[str], dim: int) -> None:
        """Raise unless a principal with these options and features can start from it."""
        if (self.form.arms, self.form.dim) != (arms, dim):
            raise IncentivaError(
                f"the fit has {self.form.arms} options and {self.form.dim} features, "
                f"but the principal has {arms} and {dim}"
            )
        if list(map(plain, features)) != list(map(plain, self.features)):
            raise IncentivaError(
                f"the fit has the features {self.features}, but the principal has {list(features)}"
            )

    def place_of(self, option: str | int) -> int:
        if isinstance(option, str):
            return self.options.index(one_of("option", option, self.options))
        return whole("an option", option, 0, self.form.arms - 1)

    def sampled_rows(self, size: int, among: np.ndarray | bool = True) -> Ints:
        """Rows for up to `size` people, evenly spread."""
        reached = (self.choices.sizes * among).cumsum()
        size = min(size, round(reached[-1]))
        if not size:
            raise IncentivaError("nobody in the fit had that option")
        return np.searchsorted(
            reached, (np.arange(size) + np.random.default_rng(0).random(size)) * reached[-1] / size
        )

    def past_people(self, rows: Ints) -> People:
        """Some of the fit's own people, prepared."""
        if isinstance(self.model, Flexible):
            return self.model.past.take(rows)
        return self.prepared(self.choices.people.take(rows))

    def value_cells(self, name: str, rows: Ints) -> Floats:
        if plain(name) in self.value_columns:
            return self.value_columns[plain(name)][rows]
        features = list(map(plain, self.features))
        if plain(name) not in features:
            raise IncentivaError(
                f"the fit has no column {name!r}: fit with value_columns=[{name!r}] to keep it"
            )
        place, people = features.index(plain(name)), self.choices.people
        if people.columns and (people.columns[place].is_date or people.columns[place].codes is not None):
            raise IncentivaError(f"{name} holds values, so it needs numbers, but it has text or dates")
        return people.take(rows).by_option(np.array([place]))[..., 0]

    def is_beyond_the_data(self, payment: float) -> bool:
        return payment > self.ceiling * _NEAR_THE_CEILING

    def belief_up_to(self, payment: float) -> Belief:
        """For what a given payment does. Offers are chosen under `belief`, which expects nothing of untried amounts."""
        belief = self.belief()
        if not self.plain and self.is_beyond_the_data(payment):
            belief.utility = Continued(belief.utility, self.ceiling)
        return belief

    def notes_on_forecast(self, payment: float) -> list[str]:
        """If take-up at `payment` is a guess."""
        if not self.is_beyond_the_data(payment):
            return []
        return [
            f"the data say nothing of payments above {self.ceiling:g}, so take-up there is a guess that continues "
            + ("the line" if self.plain else "the slope of the curve's upper half")
        ]

    def notes_on_offers(self, payment: float) -> list[str]:
        """If offers up to `payment` cannot be told apart."""
        if self.plain or not self.is_beyond_the_data(payment):
            return []
        return [
            f"the data say nothing of payments above {self.ceiling:g}, so as offers those count as no better than that"
        ]


def refuse_for_flexible(constants: bool, sampling: Sampling) -> None:
    if asked := needs_plain_logit(constants, sampling):
        raise IncentivaError(
            f"the flexible model cannot be fitted {asked}: use --model logit or --model jump"
        )


def needs_plain_logit(constants: bool, sampling: Sampling) -> str | None:
    """What was asked for that only a plain logit can do."""
    if sampling.cluster or sampling.robust:
        return f"with {sampling.errors} errors"
    return None if constants else "without constants"
