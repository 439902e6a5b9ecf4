"""The fit file's format: the choices with their weights, and no ids. They are fitted again when they are loaded."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from incentiva.choice.data import Choices, People
from incentiva.choice.design import Form
from incentiva.core.columns import Column
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.records import packed, unpacked
from incentiva.fitting.assignment import Assignment
from incentiva.fitting.menus import Schema
from incentiva.fitting.sampling import Sampling
from incentiva.fitting.uses import ColumnUses

FORMAT_VERSION = 2


class FitFile(NamedTuple):
    """What a `Fit` is made from, under the same names."""

    form: Form
    choices: Choices
    options: list[str]
    features: list[str]
    base: int
    schema: Schema
    value_columns: Mapping[str, Floats]
    reading_notes: Sequence[str]
    assignment: Assignment
    sampling: Sampling
    columns: ColumnUses

    def arrays(self) -> dict[str, np.ndarray]:
        about = {
            "version": FORMAT_VERSION,
            "form": self.form._asdict(),
            "options": self.options,
            "features": self.features,
            "base": self.base,
            "schema": self.schema._asdict(),
            "value_columns": list(self.value_columns),
            "notes": self.reading_notes,
            "assignment": self.assignment._asdict(),
            "sampling": self.sampling._replace(clusters=None)._asdict(),
            "columns": self.columns._asdict(),
        }
        values = {f"values_{place}": cells for place, cells in enumerate(self.value_columns.values())}
        clusters = {} if self.sampling.clusters is None else {"clusters": self.sampling.clusters}
        return packed(self.choices) | values | clusters | {"about": np.array(json.dumps(about))}

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "FitFile":
        about = json.loads(str(arrays["about"]))
        if about["version"] > FORMAT_VERSION:
            raise IncentivaError("it was written by a newer Incentiva: upgrade this one")
        return FitFile(
            Form(**about["form"]),
            unpacked(arrays, (Choices, People, Column))
            if about["version"] > 1
            else _choices_of_format_1(arrays),
            about["options"],
            about["features"],
            about["base"],
            Schema(**about.get("schema", {"options": {}})),
            {name: arrays[f"values_{place}"] for place, name in enumerate(about.get("value_columns", ()))},
            about.get("notes", ()),
            Assignment(**about.get("assignment", {})),
            Sampling(**about.get("sampling", {}) | {"clusters": arrays.get("clusters")}),
            ColumnUses(**about.get("columns", {})),
        )


def _choices_of_format_1(arrays: Mapping[str, np.ndarray]) -> Choices:
    people, counts = People(arrays["features"], arrays["available"]), arrays["counts"]
    batches, rows = np.zeros(people.size, np.int64), np.arange(people.size) + 2
    return Choices(people, arrays["payments"], counts, counts.sum(axis=1), batches, rows)
