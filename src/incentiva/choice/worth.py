"""What options are worth: a number each, or the name of the column that holds each person's own."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from incentiva.core.contracts import Floats
from incentiva.core.names import one_of
from incentiva.core.validation import by_option

Values = Sequence[float | str] | Mapping[str, float | str] | Mapping[int, float | str] | Floats


class Worth(NamedTuple):
    numbers: Floats
    columns: dict[int, str]

    @staticmethod
    def of(values: object, options: list[str]) -> "Worth":
        if isinstance(values, list | tuple) and len(values) == len(options):
            values = dict(zip(options, values))
        if not isinstance(values, Mapping):
            return Worth(by_option("values", {} if values is None else values, options), {})
        named = {one_of("option", str(option), options): value for option, value in values.items()}
        columns = {options.index(option): value for option, value in named.items() if isinstance(value, str)}
        numbers = {option: value for option, value in named.items() if not isinstance(value, str)}
        return Worth(by_option("values", numbers, options), columns)

    def personal(self, cells_of: Callable[[str], Floats]) -> Floats | None:
        """people × options, if any column is named. A blank is worth nothing, and so is not paid for."""
        if not self.columns:
            return None
        own = {option: np.nan_to_num(cells_of(name)[:, option]) for option, name in self.columns.items()}
        return np.column_stack(np.broadcast_arrays(*(own.get(o, n) for o, n in enumerate(self.numbers))))
