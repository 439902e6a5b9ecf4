"""Declared settings: the keys that a file or a request may have, checked by Pydantic, with plain messages."""

from collections.abc import Callable, Mapping
from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, ValidationInfo

from incentiva.core.errors import IncentivaError
from incentiva.core.names import known_keys
from incentiva.core.validation import checked_seed, number, positive, whole

Value = TypeVar("Value")


class Declared(BaseModel):
    """A default of None often stands for the default of the class that the settings are for."""

    # Most commands use one or two of these models, so none is built before it is needed.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, arbitrary_types_allowed=True)

    @classmethod
    def read(cls, table: Mapping[str, object], what: str) -> Self:
        """`what` names the whole in messages, as in "the campaign needs `options`"."""
        # A misspelt key explains a missing one, so it is reported first.
        known_keys(table, cls.model_fields)
        try:
            return cls.model_validate(table)
        except ValidationError as errors:
            first = errors.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise IncentivaError(f"the {what} needs `{key}`")
        if isinstance(cause := first.get("ctx", {}).get("error"), IncentivaError):
            raise cause
        raise IncentivaError(f"{key} {first['msg'].replace('Input should', 'must')}, not {first['input']!r}")

    def given(self) -> dict[str, object]:
        """The settings that were set, as arguments."""
        return {key: value for key, value in self if key in self.model_fields_set}


def checked_by(check: Callable[..., Value], **limits: float) -> PlainValidator:
    """Declare a setting with a check of `validation`, so that files and Python calls get the same messages."""

    def validate(value: object, info: ValidationInfo) -> Value:
        return check(info.field_name, value, **limits)

    return PlainValidator(validate)


def _text(name: str, value: object) -> str:
    return str(value)


Count = Annotated[int, checked_by(whole)]
Positive = Annotated[float, checked_by(positive)]
NotNegative = Annotated[float, checked_by(number, low=0)]
Share = Annotated[float, checked_by(number, low=0, high=1)]
Seed = Annotated[int, PlainValidator(checked_seed)]
Text = Annotated[str, checked_by(_text)]
#: A list of numbers, or a part such as a bandit. What it may be depends on other settings, so its user checks it.
Unchecked = object
