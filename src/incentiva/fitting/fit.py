"""Fit past choices with the principal's own model, or with a plain logit."""

import dataclasses
import functools
import io
import logging
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from incentiva.choice.belief import Belief
from incentiva.choice.data import Choices, People
from incentiva.choice.design import Form
from incentiva.choice.estimates import SAMPLE_CELLS, Estimates, cautions, curve_payments, estimate
from incentiva.choice.knowledge import Tallies
from incentiva.choice.offers import checked_amounts, payment_levels
from incentiva.choice.remarks import remarks_on_features
from incentiva.choice.worth import Values, Worth
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of, plain
from incentiva.core.validation import floats, number, positive, whole
from incentiva.fitting import notes
from incentiva.fitting.assignment import Assignment
from incentiva.fitting.fit_file import FitFile
from incentiva.fitting.flexible import Flexible
from incentiva.fitting.layouts import TableLayout
from incentiva.fitting.menus import Menus, Schema, read_menus
from incentiva.fitting.plain import Coefficient, PlainLogit
from incentiva.fitting.reach import ceiling_of
from incentiva.fitting.responders import Responders, find_responders
from incentiva.fitting.scoring import (
    BestOffers,
    Payments,
    Reading,
    best_for,
    check_kind,
    checked_offer,
    open_list,
    pieces,
)
from incentiva.io.files import user_path
from incentiva.io.outputs import Notify, save
from incentiva.io.tables import Problems, TableSource

_LEVELS = 200
# A round amount just above the largest of some random payments deserves no warning.
_NEAR_THE_CEILING = 1.02
# People × options among whom responders are sought.
_RESPONDER_CELLS = 24_000
LOG = logging.getLogger("incentiva")


@dataclass
class Fit:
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

    def __post_init__(self) -> None:
        self.tallies = Tallies.of(self.choices)
        if missing := cautions(self.tallies, knows_cost=self.cost >= 0):
            raise IncentivaError(missing[0])
        if not self.schema.options:
            self.schema = Schema(dict(zip(self.options, self.options)))
        #: The largest payment that the data speak of. The flexible curve is flat beyond it.
        self.ceiling = ceiling_of(self.choices, self.cost, self.form.max_payment)
        self.model: Flexible | PlainLogit
        if self.form.response == "flexible":
            self.model = Flexible(self.choices, self.ceiling, self.cost, self.options, self.features)
        else:
            form = self.form._replace(max_payment=self.ceiling)
            self.model = PlainLogit(form, self.choices, self.options, self.features)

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
        return self.model.log_likelihood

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

    def coefficients(self, level: float = 0.9) -> dict[str, Coefficient]:
        """Each term's weight in the data's own units, with its interval.

        For the flexible model these are the slopes of the nearest straight lines, and text has none.
        """
        return self.model.coefficients(self.base, number("level", level, 0.01, 0.999))

    def estimates(
        self,
        values: Values | None = None,
        level: float = 0.9,
        payments: ArrayLike | None = None,
        *,
        amounts: ArrayLike | None = None,
    ) -> Estimates:
        """As for `PopulationPrincipal`, in the last period. Without `values`, the best offer is nothing.

        `values` holds a number or a column's name for each option: a list, or a mapping in which the rest are 0.
        """
        rows = self._sampled_rows(SAMPLE_CELLS // self.form.arms)
        personal = Worth.of(values, self.options).personal(lambda name: self._value_cells(name, rows))
        belief, level = self.belief(values, amounts, personal=personal), number("level", level, 0.01, 0.999)
        widest = max(self.ceiling, belief.levels[-1]) if self.plain and values is not None else self.ceiling
        asked = curve_payments(widest) if payments is None else floats("payments", payments)
        if asked.min() < 0:
            raise IncentivaError("payments cannot be negative")
        tops = np.full(self.form.arms, len(belief.levels) - 1)
        people = self._past(rows)._replace(values=personal)
        found = estimate(belief, people, self.tallies, tops, level, asked, self.cost)
        money_values, doubts = found.money_values, list(self.warnings)
        if self.plain:
            numeric = self.plain.flags.numeric
            money_values = {numeric[term]: each for term, each in money_values.items() if term in numeric}
        else:
            doubts += notes.giveaways(self.choices, self.features)
        remarks = [*self._remarks(), *self._beyond_ceiling(max(asked.max(), belief.levels[-1]))]
        return dataclasses.replace(
            found,
            notes=(*doubts, *found.notes, *remarks),
            money_values=money_values,
            enough_data=found.enough_data and not doubts,
            assumes=self.assumes,
        )

    def responders(
        self, option: str | int | None = None, payment: float | None = None, level: float = 0.9
    ) -> Responders:
        """How the extra take-up from `payment` on `option` differs between people.

        By default the option is the one that was paid most often, and the payment is the median of those made.
        """
        paid = self.tallies.paid_people
        place = len(paid) - 1 - int(paid[::-1].argmax()) if option is None else self._place(option)
        if payment is None:
            offered = self.choices.payments[:, place].repeat(self.choices.sizes.astype(int))
            payment = (
                np.quantile(offered[offered > 0], 0.5, method="lower") if paid[place] else self.ceiling / 4
            )
        payment = positive("payment", payment)
        for note in self._beyond_ceiling(payment):
            LOG.warning(note)
        rows = self._sampled_rows(_RESPONDER_CELLS // self.form.arms, self.choices.people.available[:, place])
        own = self.choices.people.take(rows).described().compacted()
        personal = self.personal_features
        columns = {self.features[feature]: own.columns[feature] for feature in personal}
        level = number("level", level, 0.01, 0.999)
        return find_responders(
            self.belief(), self._past(rows), columns, (place, self.options[place]), payment, level
        )

    def take_up(self, table: TableSource, offer: Payments, **reading: Unpack[Reading]) -> Floats:
        """people × options: the chance of each choice, for a table with the fit's columns.

        `offer` has a payment for each option: a list, a mapping in which the rest are 0, or people × options.
        """
        menus = self.read_menus(self.open_list(table, (), reading))
        payments, belief = checked_offer(offer, menus.people.size, self.options), self.belief()
        for note in self._beyond_ceiling(payments.max()):
            LOG.warning(note)
        return np.concatenate(
            [belief.take_up(people, payments[rows])[0] for rows, people in self._pieces(menus)]
        )

    def best_offers(
        self,
        table: TableSource,
        values: Values,
        *,
        amounts: ArrayLike | None = None,
        step: float | None = None,
        payable: Iterable[str | int] | None = None,
        **reading: Unpack[Reading],
    ) -> BestOffers:
        """Each person's best offer without a budget. By default only options that were ever paid are `payable`."""
        self.warn()
        layout = self.open_list(table, Worth.of(values, self.options).columns.values(), reading)
        return self.score(layout, self.read_menus(layout), values, amounts, step, payable)

    def open_list(self, table: TableSource, value_columns: Iterable[str], reading: Reading) -> TableLayout:
        personal = self.personal_features
        of_options = [name for place, name in enumerate(self.features) if place not in personal]
        return open_list(table, self.schema, self.features, [*of_options, *value_columns], reading)

    def read_menus(self, layout: TableLayout) -> Menus:
        problems = Problems(layout.source.table)
        available = self.schema.available or ("available" if layout.has("available") else None)
        if self.choices.people.available.all() and available and not layout.has(available):
            available = None
        personal, hint = self.personal_features, "" if self.plain else None
        menus = read_menus(
            layout, self.features, available, self.cost, problems, personal=personal, blank_hint=hint
        )
        problems.raise_if_any()
        for rows, why in self.plain.flags.faults(menus.people) if self.plain else ():
            problems.add(menus.rows[rows], why)
        problems.raise_if_any()
        for name, fitted, listed in zip(self.features, self.choices.people.columns, menus.people.columns):
            if note := check_kind(name, fitted, listed):
                LOG.warning(note)
        return menus

    def score(
        self,
        layout: TableLayout,
        menus: Menus,
        values: Values,
        amounts: ArrayLike | None,
        step: float | None,
        payable: Iterable[str | int] | None,
    ) -> BestOffers:
        """`best_offers`, for a list that has been read."""
        personal = Worth.of(values, self.options).personal(lambda name: layout.values(name, 0.0, False, True))
        belief = self.belief(values, amounts, step, personal)
        for note in self._beyond_ceiling(belief.levels[-1]):
            LOG.warning(note)
        menus = menus._replace(people=menus.people._replace(values=personal))
        parts = [best_for(belief, people, self.payable(payable)) for _, people in self._pieces(menus)]
        return BestOffers._make([*map(np.concatenate, zip(*(part[:-1] for part in parts))), self.assumes])

    def payable(self, given: Iterable[str | int] | None = None) -> np.ndarray:
        """Which options may carry a payment."""
        if given is None:
            return (self.tallies.paid_people > 0) | (self.cost >= 0)
        places = [self._place(option) for option in ([given] if isinstance(given, str) else given)]
        return np.isin(np.arange(self.form.arms), places)

    def sample(self, size: int) -> People:
        """Up to `size` of the people, evenly spread through the data."""
        # Weights say how much a choice tells, and not how common such people are.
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

    def refit(self, response: str) -> "Fit":
        return dataclasses.replace(self, form=self.form._replace(response=response))

    def arrays(self) -> dict[str, np.ndarray]:
        return FitFile._make(getattr(self, name) for name in FitFile._fields).arrays()

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "Fit":
        return Fit(**FitFile.from_arrays(arrays)._asdict())

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez_compressed(content, allow_pickle=False, **self.arrays())
        return content.getvalue()

    def save(self, path: str | Path) -> None:
        """A different file at `path` is moved aside, not replaced."""
        save({user_path(path): self.to_bytes()})

    def _place(self, option: str | int) -> int:
        if isinstance(option, str):
            return self.options.index(one_of("option", option, self.options))
        return whole("an option", option, 0, self.form.arms - 1)

    def _sampled_rows(self, size: int, among: np.ndarray | bool = True) -> Ints:
        """Rows for up to `size` people, evenly spread."""
        reached = (self.choices.sizes * among).cumsum()
        size = min(size, round(reached[-1]))
        if not size:
            raise IncentivaError("nobody in the fit had that option")
        return np.searchsorted(
            reached, (np.arange(size) + np.random.default_rng(0).random(size)) * reached[-1] / size
        )

    def _past(self, rows: Ints) -> People:
        """Some of the fit's own people, prepared."""
        if isinstance(self.model, Flexible):
            return self.model.past.take(rows)
        return self.prepared(self.choices.people.take(rows))

    def _pieces(self, menus: Menus) -> Iterator[tuple[slice, People]]:
        if self.plain:
            terms = self.plain.design.size + len(self.plain.features)
            return ((rows, self.prepared(menus.take(rows))) for rows in pieces(menus.people, terms))
        # The whole list says what day it is.
        dated = menus._replace(people=self.prepared(menus.people))
        return ((rows, dated.take(rows)) for rows in pieces(menus.people, self.form.dim))

    def _value_cells(self, name: str, rows: Ints) -> Floats:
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

    def _remarks(self) -> list[str]:
        remarks = list(remarks_on_features(self.choices, self.features, lambda row: f"row {row}"))
        if self.plain:  # It takes every cell at its word.
            remarks = [
                note.replace("it counts as no more extreme than they are, so ", "") for note in remarks
            ]
        else:
            remarks += notes.collinear(self.choices, self.features)
        return [
            *remarks,
            *notes.on_payments(self.choices, self.ceiling, self.schema.period),
            *self.reading_notes,
        ]

    def _beyond_ceiling(self, payment: float) -> list[str]:
        if self.plain or payment <= self.ceiling * _NEAR_THE_CEILING:
            return []
        return [
            f"the data say nothing of payments above {self.ceiling:g}, so those count as no better than that"
        ]


def load_fit(source: "Fit | str | Path", *, notify: Notify = LOG.warning) -> Fit:
    """A fit from the file that `Fit.save` wrote. `notify` is told each of its `warnings`."""
    if isinstance(source, Fit):
        return source
    try:
        with np.load(user_path(source), allow_pickle=False) as arrays:
            fit = Fit.from_arrays(arrays)
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise IncentivaError(f"{source} cannot be read as a file from `incentiva fit`: {error}") from None
    fit.warn(notify)
    return fit
