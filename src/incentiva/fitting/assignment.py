"""How a table's payments were assigned: which rows count and how much, and what a fit to them must assume."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import Choices
from incentiva.choice.seasons import periods_of
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import plain
from incentiva.fitting.balance import Followed, followed, group_places
from incentiva.fitting.layouts import TableLayout
from incentiva.fitting.weighting import OfferGroups, Reach, capped_inverses, honest_weights
from incentiva.io.tables import Problems

USUAL_PROBABILITIES = ("probability", "propensity", "offer_probability", "propensity_score")
USUAL_FLAGS = ("randomised", "randomized", "is_randomised", "is_randomized")
_AT_RANDOM = "payments were assigned at random, or by the fit's features alone"
_REMEDY = "Give each offer's probability with --probability, or mark the rows that were randomised with --randomised"
_FEWEST_PEOPLE = 30
_NAMES_SHOWN = 4
# An offer's reach is off if it is this many standard errors from everyone, and by this factor.
_REACH_ERRORS, _REACH_FACTOR = 4.0, 1.25
# An offer with less of the weight than this cannot move the fit far.
_NOTABLE_WEIGHT = 0.05
_CERTAIN = 1 - 1e-9
# A campaign's least probabilities are cut a little in any small table. A cut to this share deserves a warning.
_NOTABLE_CUT = 0.2


class Assignment(NamedTuple):
    """`assumes` completes "This assumes that". `doubts` say why the figures may not show what payments cause."""

    assumes: str = _AT_RANDOM
    doubts: Sequence[str] = ()


class Weighed(NamedTuple):
    """The places of the people who count, and their choices with the weights in them."""

    kept: Ints
    choices: Choices
    assignment: Assignment
    #: The columns that were used, by their part.
    columns: dict[str, str | None]


class _Reading(NamedTuple):
    """What the columns that were used say. `inverses` and `weights` are for those who are `kept`."""

    kept: Ints
    inverses: Floats
    weights: Floats
    probability: str | None = None
    randomised: str | None = None
    doubts: Sequence[str] = ()


class Log(NamedTuple):
    """A table that has been read: a row of `choices`, and one of the table's `rows`, for each person."""

    layout: TableLayout
    rows: Ints
    choices: Choices
    features: list[str]
    period: str | None
    is_flexible: bool
    #: Each one's place among the layout's people, and the cluster, if there are any.
    places: Ints
    clusters: Ints | None = None

    def weighed(self, probability: str | None, randomised: str | None, known: Collection[str]) -> Weighed:
        """None looks for a column with a usual name, and "" for none. `known` columns have some other part."""
        rejected: dict[str, str] = {}
        if probability or randomised:
            reading = self._read(probability or None, randomised or None)
        else:
            reading, rejected = self._read_usual(probability is None, randomised is None, known)
        kept, is_told = reading.kept, bool(reading.probability or reading.randomised)
        choices = self.choices if len(kept) == len(self.rows) else self.choices.take(kept).compacted()
        ours = [*USUAL_PROBABILITIES, *USUAL_FLAGS] if is_told else []
        ours += filter(None, [*known, *rejected, self.period, reading.probability, reading.randomised])
        clusters = None if self.clusters is None else self.clusters[kept]
        found = followed(
            self.layout.source, self.rows[kept], choices, reading.inverses, self.features, ours, clusters
        )
        doubts = [*rejected.values(), *reading.doubts, *_doubts(found, reading)]
        if reading.probability:
            choices = choices._replace(counts=choices.counts * reading.weights[:, None])
        columns = {"probability": reading.probability, "randomised": reading.randomised}
        return Weighed(
            kept, choices, Assignment(self._assumes(reading, found, bool(doubts)), doubts), columns
        )

    def _read_usual(
        self, probabilities: bool, flags: bool, known: Collection[str]
    ) -> tuple[_Reading, dict[str, str]]:
        """The first usual column that can be used, and what was wrong with any before it."""
        rejected: dict[str, str] = {}
        taken = set(map(plain, [*known, *self.features]))
        for name in USUAL_PROBABILITIES * probabilities + USUAL_FLAGS * flags:
            if name in self.layout.source and name not in taken:
                option = "randomised" if name in USUAL_FLAGS else "probability"
                try:
                    return self._read(*((None, name) if name in USUAL_FLAGS else (name, None))), rejected
                except IncentivaError as error:
                    reason = " ".join(line.strip() for line in str(error).splitlines()[:2])
                    rejected[name] = (
                        f"the column {name} is not used, so a targeted offer may pass for a random one: {reason}. "
                        f'If the column means something else, say --{option} ""'
                    )
        return self._read(None, None), rejected

    def _read(self, probability: str | None, randomised: str | None) -> _Reading:
        kept = self._randomised(randomised) if randomised else np.arange(len(self.rows))
        if not probability:
            return _Reading(kept, np.ones(len(kept)), np.ones(len(kept)), None, randomised)
        chances = self._probabilities(probability, kept)
        # Someone who could get no other offer shows nothing of what another would have done.
        kept, chances = kept[chances < _CERTAIN], chances[chances < _CERTAIN]
        _require_enough(len(kept), f"{probability} is below 1 for {len(kept)} people")
        choices = self.choices.take(kept)
        offers = OfferGroups.of(choices.payments)
        inverses = capped_inverses(chances, offers)
        order, periods = np.argsort(choices.batches, kind="stable"), np.empty(len(kept), np.int64)
        periods[order] = periods_of(choices.batches[order], choices.sizes)
        # A plain logit's straight lines may not allow for a feature, so there the weights do it all.
        modelled = [*map(group_places, choices.people.columns), periods] if self.is_flexible else []
        weights = honest_weights(inverses, offers, choices.counts.argmax(axis=1), periods, modelled)
        doubts = self._on_reach(probability, offers, inverses, weights, choices.payments)
        _require_enough(
            weights.sum(),
            f"weighted by {probability}, the rows are worth an experiment on {weights.sum():.0f} people",
        )
        if len(tiny := np.flatnonzero(inverses * chances < _NOTABLE_CUT)):
            least = tiny[chances[tiny].argmin()]
            doubts.append(
                f"{probability} is too small to weigh in full for {len(tiny):,} of the offers, such as "
                f"{chances[least]:.2g} in row {choices.numbers[least]}: people like these are under-counted"
            )
        even = inverses * (offers.sums(inverses) / offers.sums(inverses**2))[offers.places]
        return _Reading(kept, even, weights, probability, randomised, doubts)

    def _on_reach(
        self, name: str, offers: OfferGroups, inverses: Floats, weights: Floats, payments: Floats
    ) -> list[str]:
        """Raise if these cannot be the offers' probabilities. Returns a doubt if many could not get some offer."""
        if offers.distinct.max() > 1:
            return []
        share, error = Reach.of(offers, inverses)
        is_off = np.abs(share - 1) > _REACH_ERRORS * error

        def offer(group: int) -> str:
            return f"an offer of {payments[(offers.places == group).argmax()].max():g}"

        if len(over := np.flatnonzero(is_off & (share > _REACH_FACTOR))):
            raise IncentivaError(
                f"{name} cannot be the probability of the offer that each person got: by it, those with "
                f"{offer(over[0])} stand for {share[over[0]]:.1f} times as many people as there are. "
                "For someone who got nothing, it must be the probability of getting nothing"
            )
        is_notable = offers.sums(weights) > _NOTABLE_WEIGHT * weights.sum()
        if not len(short := np.flatnonzero(is_off & is_notable & (share < 1 / _REACH_FACTOR))):
            return []
        worst = short[share[short].argmin()]
        return [
            f"by {name}, those with {offer(worst)} stand for only {share[worst]:.0%} of the people. Either the "
            "rest had next to no chance of it, so that the figures for them are a guess, or the column is not "
            "the probability of the offer that each person got"
        ]

    def _randomised(self, name: str) -> Ints:
        flags, problems = self._cells(name), Problems(self.layout.source.table)
        hint = f'if that means no, add --set "{name} = coalesce({name}, 0)"'
        problems.add(self.rows[np.isnan(flags)], f"{name} is blank; {hint}")
        problems.add(
            self.rows[~np.isin(np.nan_to_num(flags), (0, 1))], f"{name} must be yes or no, or 1 or 0"
        )
        problems.raise_if_any()
        _require_enough(flags.sum(), f"{name} marks {flags.sum():.0f} people")
        return np.flatnonzero(flags)

    def _probabilities(self, name: str, kept: Ints) -> Floats:
        chances, rows, problems = self._cells(name)[kept], self.rows[kept], Problems(self.layout.source.table)
        if (chances > 1).mean() > 0.5 and np.nanmax(chances) <= 100:
            raise IncentivaError(
                f'{name} must be from 0 to 1, but looks like percentages: if so, add --set "{name} = {name} / 100"'
            )
        hint = f'to leave such rows out, add --where "{name} is not null"'
        problems.add(rows[np.isnan(chances)], f"{name} is blank; {hint}")
        problems.add(
            rows[chances == 0], f"{name} is 0, but the offer was made; if it was rounded, give more digits"
        )
        problems.add(rows[(chances < 0) | (chances > 2 - _CERTAIN)], f"{name} must be from 0 to 1")
        problems.raise_if_any()
        return chances

    def _cells(self, name: str) -> Floats:
        return self.layout.of_person(name)[self.places]

    def _assumes(self, reading: _Reading, found: Followed, has_doubts: bool) -> str:
        kept, everyone = len(reading.kept), len(self.rows)
        if reading.probability:
            assumes = (
                f"{reading.probability} is the probability of the offer that each person got, and that anyone could "
                f"have got any offer. Weighted by it, {kept:,} choices are worth an experiment on "
                f"{reading.weights.sum():,.0f}"
            )
        elif reading.randomised:
            assumes = (
                f"payments were assigned at random in the {kept:,} choices that {reading.randomised} marks"
            )
        elif not self.choices.payments.any():
            return "costs differed for reasons unrelated to people's tastes, and that a payment acts as a cut in cost"
        else:
            verdict = "The table suggests otherwise" if has_doubts else "No column shows otherwise"
            assumes = f"{_AT_RANDOM}. {verdict}, and targeting on something outside it cannot be seen"
        if kept < everyone:
            assumes += (
                f". The other {everyone - kept:,} were not left to chance and are left out, "
                "so the figures describe people like the rest"
            )
        if found.period:
            assumes += (
                f". Payments changed with {self.period}, so their effect is told from differences within each"
            )
        return assumes


def _require_enough(people: float, why: str) -> None:
    if people < _FEWEST_PEOPLE:
        raise IncentivaError(
            f"too little was left to chance: {why}, and at least {_FEWEST_PEOPLE} are needed"
        )


def _doubts(found: Followed, reading: _Reading) -> list[str]:
    names = [*found.features, *found.others]
    if not names:
        return []
    if reading.probability:
        return [
            f"even when weighted by {reading.probability}, payments followed {_listed(names)}, so the figures may be "
            "far off. Either some people had no chance of some offers, or the probabilities are wrong"
        ]
    among = f"even in the rows that {reading.randomised} marks, " if reading.randomised else ""
    opening = f"{among}payments followed {_listed(names)}, so the offers look targeted and not random."
    if found.others:
        return [
            f"{opening} The fit does not allow for {_listed(found.others)}, so it credits the payment with "
            f"differences between people, and the best offer may be far off. {_REMEDY}. Failing that, name all that "
            "guided the offers with --feature, or with --period if it is time. If whole groups were "
            "randomised, name their column with --cluster"
        ]
    return [
        f"{opening} The fit allows for its features, but if anything else guided the offers, or some people never "
        f"got some amounts, the best offer may be far off. {_REMEDY}"
    ]


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(name[:60] for name in names[:_NAMES_SHOWN]) + more
