"""All that has been learned of a population: how people choose, and what their choices are worth."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from incentiva.choice.data import Choices, People
from incentiva.choice.encoding import Encoder, Levels, OptionFeatures, Scale
from incentiva.choice.evidence import Evidence, Folded
from incentiva.choice.logit import Quadratic
from incentiva.choice.model import Model, Shape
from incentiva.choice.outliers import fences
from incentiva.choice.posterior import Mixture, Posterior
from incentiva.choice.remarks import Place, remarks_on_features, remarks_on_rewards
from incentiva.choice.selection import Estimate
from incentiva.choice.terms import Group, Layout, Term, Vocabulary
from incentiva.choice.values import LearnedValues, Rewards
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats

# A list with this many dates shows what day it is: about the latest of them, leaving out the very last.
_DATES_THAT_TELL, _LATEST_SHARE = 5, 0.02
# Up to this share of the dates may lie far in the future, as placeholders do.
_MOST_FAR_DATES = 0.2
_SPREADSHEET_1970 = 25_569
# The ceiling follows the values only when they have moved this much, since each move costs the folded past.
CEILING_SLACK = 1.5


_libraries = functools.cache(ThreadpoolController)


class Tallies(NamedTuple):
    """For each option: how many took it, how many had it, and the payments that those were offered on it."""

    taken: Floats
    met: Floats
    paid_people: Floats
    paid_sum: Floats
    paid_squares: Floats
    largest: Floats

    @staticmethod
    def of(choices: Choices) -> "Tallies":
        counts, paid, available = (
            np.ascontiguousarray(array.T)
            for array in (choices.counts, choices.payments, choices.people.available)
        )
        met = counts.sum(axis=0) * available
        sums = [each.sum(axis=1) for each in (counts, met, met * (paid > 0), met * paid, met * paid**2)]
        return Tallies._make([*sums, paid.max(axis=1, initial=0)])

    def plus(self, other: "Tallies") -> "Tallies":
        return Tallies._make([*np.add(self[:-1], other[:-1]), np.maximum(self.largest, other.largest)])

    @property
    def people(self) -> int:
        return round(self.taken.sum())


class Knowledge(NamedTuple):
    """Its size does not grow with the past.

    Attributes:
        today: For each feature that is a date, the latest seen. The model counts dates back from it, so that
            "bought last week" keeps its meaning as time passes. NaN for other features.
        values: None where the values are known.
    """

    evidence: Evidence
    values: LearnedValues | None
    tallies: Tallies
    today: Floats

    @staticmethod
    def none(
        arms: int, dim: int, ceiling: float, cost: int = -1, values: LearnedValues | None = None
    ) -> "Knowledge":
        evidence = Evidence.none(arms, dim, ceiling, cost)
        return Knowledge(evidence, values, Tallies.of(evidence.recent), np.full(dim, np.nan))

    @property
    def ceiling(self) -> float:
        """The largest payment that the model covers."""
        return self.evidence.model.shape.ceiling

    def prepared(self, people: People) -> tuple[People, Floats]:
        """The people as the model takes them, and `today` once they have been seen."""
        people, today = people.described(), self.today.copy()
        columns = list(people.columns)
        for feature, column in enumerate(columns):
            if not column.is_date and not np.isnan(today[feature]):
                # Dates that a spreadsheet has saved as its own day numbers.
                column = column._replace(numbers=column.numbers - _SPREADSHEET_1970, is_date=True)
            if column.is_date and len(dates := column.numbers[~np.isnan(column.numbers)]):
                if len(dates) >= _DATES_THAT_TELL or np.isnan(today[feature]):
                    today[feature] = np.fmax(today[feature], _latest(dates))
                columns[feature] = column._replace(numbers=column.numbers - today[feature])
        return people._replace(columns=tuple(columns)), today

    def after(
        self, choices: Choices, rewards: Floats | None = None, limits: tuple[float, float] | None = None
    ) -> "Knowledge":
        """With more `choices`, and the reward of each row's one choice, or NaN.

        Within `limits`, the ceiling follows the values: no payment can be worth more than they differ.
        """
        # At these sizes more threads are slower, and could change the last digits.
        with _libraries().limit(limits=1, user_api="blas"):
            return self._after(choices, rewards, limits)

    def _after(
        self, choices: Choices, rewards: Floats | None, limits: tuple[float, float] | None
    ) -> "Knowledge":
        knowledge, parts, order = self, [], np.argsort(choices.batches, kind="stable")
        choices = choices.take(order)
        has_dates = any(column.is_date for column in choices.people.columns)
        starts = (np.flatnonzero(np.diff(choices.batches) * has_dates) + 1).tolist()
        for start, stop in zip([0, *starts], [*starts, None]):
            people, today = knowledge.prepared(choices.people.take(slice(start, stop)))
            knowledge = knowledge._replace(today=today)
            parts.append(people)
        choices, values, reach = choices._replace(people=People.gathered(parts)), self.values, None
        if values and rewards is not None and not np.isnan(rewards).all():
            heard = Rewards(choices.people, choices.counts.argmax(axis=1), rewards[order], choices.numbers)
            values = values.after(heard.take(~np.isnan(heard.amounts)))
            reach = values.widest_range()
        elif choices.people.values is not None:
            reach = range_of(People.gathered([self.evidence.recent.people, choices.people]))
        ceiling = self.ceiling
        if reach is not None and limits:
            wanted = float(np.clip(reach, *limits))
            ceiling = ceiling if 1 / CEILING_SLACK < wanted / ceiling < CEILING_SLACK else wanted
        evidence = self.evidence.after(choices, ceiling)
        return Knowledge(evidence, values, self.tallies.plus(Tallies.of(choices)), knowledge.today)


def remarks(knowledge: Knowledge, names: Sequence[str], place: Place) -> list[str]:
    notes = list(remarks_on_features(knowledge.evidence.recent, names, place))
    return notes + (list(remarks_on_rewards(knowledge.values.rewards, place)) if knowledge.values else [])


def range_of(people: People) -> float:
    """The largest payment that could pay off for nearly anyone, or be the best for the few who are worth far more."""
    assert people.values is not None
    ranges = np.ptp(people.values, axis=1)
    return max(float(np.quantile(ranges, 0.98)), min(ranges.max(), fences(ranges, placeholders=False)[1]) / 2)


def _latest(dates: Floats) -> float:
    ordered = np.sort(dates)
    usual = int(len(ordered) * (1 - _MOST_FAR_DATES))
    # A gap longer than the span of the usual dates, and than a year, sets the rest apart.
    gaps = np.flatnonzero(np.diff(ordered[max(usual - 1, 0) :]) > max(ordered[usual - 1] - ordered[0], 365))
    count = max(usual, 1) + int(gaps[0]) if len(gaps) else len(ordered)
    return float(ordered[max(count - 1 - math.ceil(_LATEST_SHARE * count), 0)])


#: All that a `Knowledge` is made of.
RECORDS = (
    *(
        Knowledge,
        Tallies,
        Evidence,
        Folded,
        LearnedValues,
        Rewards,
        Choices,
        People,
        Column,
        Model,
        Shape,
        Estimate,
    ),
    *(Vocabulary, Encoder, Scale, Levels, OptionFeatures, Layout, Group, Term, Posterior, Mixture, Quadratic),
)
