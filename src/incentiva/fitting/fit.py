"""A fit, as its users meet it: what can be asked of it, and its file."""

import dataclasses
import io
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from incentiva.choice.estimates import Estimates
from incentiva.choice.worth import Values, Worth
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import number
from incentiva.fitting.estimating import estimates_of, responders_of
from incentiva.fitting.fit_file import FitFile
from incentiva.fitting.fitted import LOG, Fitted
from incentiva.fitting.layouts import TableLayout
from incentiva.fitting.lists import best_offers_of, read_listed, take_up_of
from incentiva.fitting.menus import Menus
from incentiva.fitting.plain import Coefficient
from incentiva.fitting.responders import Responders
from incentiva.fitting.scoring import (
    BestOffers,
    Payments,
    Reading,
    open_list,
)
from incentiva.fitting.summary import FitSummary, coefficient_table, summary_of, summary_text
from incentiva.io.files import user_path
from incentiva.io.outputs import Notify, save
from incentiva.io.tables import TableSource


class Fit(Fitted):
    """A model of past choices. Its constants and personal money values are reported against the option `base`."""

    def coefficients(self, level: float = 0.9) -> dict[str, Coefficient]:
        """Each term's weight in the data's own units, with its interval.

        For the flexible model these are the slopes of the nearest straight lines, and text has none.
        """
        return self.model.coefficients(self.base, number("level", level, 0.01, 0.999))

    def coefficient_table(self, level: float = 0.9) -> pl.DataFrame:
        """`coefficients`, with the columns term, estimate, std_error, z, p_value, low and high."""
        return coefficient_table(self, level)

    def summary(self, level: float = 0.9) -> str:
        """The columns that were used and the coefficients, to be printed."""
        return summary_text(self, level)

    def to_dict(self, level: float = 0.9) -> FitSummary:
        """The same as plain data, ready for `json.dumps`."""
        return summary_of(self, level)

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
        return estimates_of(self, values, level, payments, amounts)

    def responders(
        self, option: str | int | None = None, payment: float | None = None, level: float = 0.9
    ) -> Responders:
        """How the extra take-up from `payment` on `option` differs between people.

        By default the option is the one that was paid most often, and the payment is the median of those made.
        """
        return responders_of(self, option, payment, level)

    def take_up(self, table: TableSource, offer: Payments, **reading: Unpack[Reading]) -> Floats:
        """people × options: the chance of each choice, for a table with the fit's columns.

        `offer` has a payment for each option: a list, a mapping in which the rest are 0, or people × options.
        """
        return take_up_of(self, self.read_menus(self.open_list(table, (), reading)), offer)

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
        return read_listed(self, layout)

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
        menus = menus._replace(people=menus.people._replace(values=personal))
        return best_offers_of(
            self, self.belief(values, amounts, step, personal), menus, self.payable(payable)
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
