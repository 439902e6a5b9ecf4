"""The terms of a plain logit: a constant, features, and a straight response to the payment."""

import functools
import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import Choices, People
from incentiva.core.contracts import Floats, Ints

RESPONSES = ("flexible", "logit", "jump")
_SCALE_SAMPLE = 1_000
# In median distances from the median. Cells further out do not count in full toward a feature's scale.
_USUAL_REACH = 30


class Form(NamedTuple):
    """What is known of a model before any data.

    `response` is "flexible", "logit" (a straight line) or "jump" (a line, plus a term for any payment).
    `cost` is the feature, if any, that is a price. A payment is like a cut in it, and in a plain logit is
    exactly that if `payment_as_cut`.
    Without `constants`, options differ only in their features, as unlabelled ones do.
    """

    arms: int
    dim: int
    max_payment: float
    response: str = "flexible"
    cost: int | None = None
    constants: bool = True
    payment_as_cut: bool = True


class Blocks(NamedTuple):
    """Where each kind of parameter lies."""

    #: One for each option but the first, or none.
    constants: slice
    #: A weight for each feature of the options.
    of_options: slice
    #: For each feature of the person, a weight on each option but the first.
    of_person: slice
    response: slice


@dataclass(frozen=True)
class Design:
    """Features are centred and scaled, so that one prior suits any units."""

    form: Form
    centres: Floats  # options × features
    scales: Floats
    personal: np.ndarray

    @staticmethod
    def around(form: Form, people: People) -> "Design":
        # With people along the last axis, every sum below runs over long rows.
        features, mask = (array.T.copy() for array in (people.features, people.available))
        highest = np.where(mask, features, -np.inf).max(axis=1)
        personal = (highest == np.where(mask, features, np.inf).min(axis=1)).all(axis=1)
        if form.cost is not None:
            personal[form.cost] = False
        # A few wild cells would squeeze all others to nothing.
        step = people.size // _SCALE_SAMPLE + 1
        for feature, cells in enumerate(features[:, :, ::step]):
            cells = cells[mask[:, ::step]]
            middle = np.median(cells)
            if len(distances := np.abs(cells - middle)[cells != middle]):
                limits = middle + _USUAL_REACH * np.median(distances) * np.array([-1, 1])
                features[feature] = features[feature].clip(*limits) * mask
                highest[feature] = highest[feature].clip(*limits)
        centres = features.sum(axis=2) / np.maximum(mask.sum(axis=1), 1)
        if people.size:
            centres[personal] = highest[personal].mean(axis=1, keepdims=True)
        if not form.constants:  # Centres that differ between options would be constants.
            centres[:] = np.where(personal, 0, centres.mean(axis=1))[:, None]
        centred, centres = (features - centres[:, :, None]) * mask, centres.T.copy()
        # What moves a choice is how a feature differs between one person's options.
        within = (
            centred - centred.sum(axis=1, keepdims=True) / mask.sum(axis=0) * ~personal[:, None, None]
        ) * mask
        scales = np.sqrt(np.einsum("fjn,fjn->f", within, within) / max(mask.sum(), 1))
        sizes = np.abs(centres).max(axis=0)
        scales = np.where(scales > 1e-12 * sizes, scales, np.where(sizes > 0, sizes, 1.0))
        return Design(form, centres, scales, personal)

    @functools.cached_property
    def blocks(self) -> Blocks:
        others, personal = self.form.arms - 1, int(self.personal.sum())
        sizes = (
            others * self.form.constants,
            self.form.dim - personal,
            others * personal,
            self.money_terms(np.zeros(1)).shape[-1],
        )
        return Blocks(*itertools.starmap(slice, itertools.pairwise(itertools.accumulate(sizes, initial=0))))

    @property
    def base_size(self) -> int:
        """How many parameters come before the response's."""
        return self.blocks.response.start

    @property
    def size(self) -> int:
        return self.blocks.response.stop

    @property
    def pays_through_cost(self) -> bool:
        """Whether the straight part of the response is the cost's weight, and no parameter of its own."""
        return self.form.cost is not None and self.form.payment_as_cut

    def feature_slot(self, feature: int) -> int:
        """The parameter of a feature of the options."""
        return self.blocks.of_options.start + int((~self.personal[:feature]).sum())

    def base_terms(self, people: People) -> Floats:
        """people × options × `base_size`"""
        arms = self.form.arms
        scaled = (people.features - self.centres) / self.scales
        others = np.broadcast_to(np.eye(arms)[:, 1:], (people.size, arms, arms - 1))
        by_option = scaled[:, :, self.personal, None] * others[:, :, None, :]
        by_option = by_option.reshape(people.size, arms, int(self.personal.sum()) * (arms - 1))
        return np.concatenate(
            [others[:, :, self.blocks.constants], scaled[:, :, ~self.personal], by_option], axis=2
        )

    def money_terms(self, payments: Floats) -> Floats:
        shares = payments / self.form.max_payment
        terms = np.stack([shares > 0, shares], axis=-1)
        return terms[..., int(self.form.response == "logit") : 2 - self.pays_through_cost]

    def terms(self, choices: Choices) -> Floats:
        terms = np.concatenate([self.base_terms(choices.people), self.money_terms(choices.payments)], axis=2)
        if self.pays_through_cost:
            assert self.form.cost is not None
            terms[:, :, self.feature_slot(self.form.cost)] -= choices.payments / self.scales[self.form.cost]
        return terms

    def effects(self, people: People, parameters: Floats, draws: Ints) -> tuple[Floats, Floats]:
        base = (self.base_terms(people) @ parameters[draws, : self.base_size, None])[..., 0]
        return base, np.ones((*base.shape, 1))

    def curves(self, parameters: Floats, payments: Floats) -> Floats:
        return self.responses(payments.ravel(), parameters).reshape(len(parameters), 1, *payments.shape)

    def feature_weights(self, people: People, parameters: Floats) -> dict[int, Floats]:
        return {
            feature: np.c_[np.zeros(len(parameters)), self.personal_weights(feature, parameters)]
            if self.personal[feature]
            else self.feature_weight(feature, parameters)
            for feature in range(self.form.dim)
        }

    def responses(self, payments: Floats, parameters: Floats) -> Floats:
        """The utility of each of `payments`, for each row of `parameters`."""
        responses = parameters[:, self.blocks.response] @ self.money_terms(payments).T
        if self.pays_through_cost:
            assert self.form.cost is not None
            responses = responses - np.outer(self.feature_weight(self.form.cost, parameters), payments)
        return responses

    def feature_weight(self, feature: int, parameters: Floats) -> Floats:
        """The utility of one unit of a feature of the options."""
        return parameters[..., self.feature_slot(feature)] / self.scales[feature]

    def personal_weights(self, feature: int, parameters: Floats) -> Floats:
        """The utility that one unit of a person's feature adds to each option but the first."""
        others = self.form.arms - 1
        start = self.blocks.of_person.start + others * int(self.personal[:feature].sum())
        return parameters[..., start : start + others] / self.scales[feature]
