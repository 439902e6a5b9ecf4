"""What requests and replies hold, for one campaign. The same types check requests and make the specification."""

import types
import typing
from decimal import Decimal
from typing import Annotated, Literal, NotRequired

import typing_extensions
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from incentiva.campaigns.people import LONGEST_ID
from incentiva.campaigns.principal import needs_numbers
from incentiva.campaigns.settings import Settings
from incentiva.core.validation import MAX_FEATURE, MAX_MAGNITUDE
from incentiva.service import limits
from incentiva.service.errors import RequestError

#: A type that is made while the program runs.
Shape = object
_LONGEST_NAME = 100
_DECIMAL = r"[0-9]{1,15}(\.[0-9]{1,15})?"


def record(name: str, fields: dict[str, Shape], extra: Literal["forbid", "ignore"] = "ignore") -> Shape:
    made = typing_extensions.TypedDict(name, fields)  # type: ignore
    made.__pydantic_config__ = ConfigDict(extra=extra, strict=True)  # type: ignore
    return made


def adapter(shape: Shape) -> TypeAdapter[object]:
    return TypeAdapter(shape)  # type: ignore


def shape_of(hint: Shape) -> Shape:
    """A command's result as its JSON has it. Before Python 3.12, pydantic refuses the standard TypedDict."""
    if isinstance(hint, type) and typing.is_typeddict(hint):
        if hint.__name__ not in _SHAPES:
            fields = {name: shape_of(each) for name, each in typing.get_type_hints(hint).items()}
            _SHAPES[hint.__name__] = record(hint.__name__, fields)
        return _SHAPES[hint.__name__]
    origin = typing.get_origin(hint)
    if origin in (list, dict, types.UnionType, typing.Union):
        generic = typing.Union if origin is types.UnionType else origin
        return generic[tuple(map(shape_of, typing.get_args(hint)))]  # type: ignore
    return float if hint is Decimal else hint


_SHAPES: dict[str, Shape] = {}


def _with(kind: Shape, **rules: object) -> Shape:
    return Annotated[kind, Field(**rules)]  # type: ignore


def _either(*kinds: Shape) -> Shape:
    return typing.Union[kinds]  # noqa: UP007


def _number(low: float, high: float) -> Shape:
    return _with(float, ge=low, le=high, allow_inf_nan=False)


def list_of(item: Shape, most: int = limits.LIST_LENGTH) -> Shape:
    return _with(list[item], min_length=1, max_length=most)  # type: ignore


class Bodies:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        #: What each field must be, in words.
        self._rules: dict[str, str] = {}
        option: Shape = Literal[tuple(settings.options)]
        names = ", ".join(settings.options)
        person = self._field(
            "person",
            _either(_with(str, min_length=1, max_length=LONGEST_ID), int),
            f"an id of 1 to {LONGEST_ID} characters, or an integer",
        )
        key = self._optional(
            "key",
            _with(str, min_length=1, max_length=limits.KEY_LENGTH),
            f"text of 1 to {limits.KEY_LENGTH} characters, the same in each retry",
        )
        cells = record("Features", {name: self._cell(name) for name in settings.columns})
        features = (self._field if settings.columns else self._optional)(
            "features", cells, "an object with each of the campaign's features, and null for a blank"
        )
        menu = self._optional(
            "options", list_of(option, len(settings.options)), f"this person's menu: a list from {names}"
        )
        self.offer_request = record(
            "OfferRequest", {"person": person, "features": features, "key": key, "options": menu}, "forbid"
        )
        self.person_request = record("PersonRequest", {"person": person}, "forbid")
        outcome = {
            "offer_id": self._field(
                "offer_id", _with(str, max_length=40), "an offer's id, such as o123-kqpd"
            ),
            "choice": self._field("choice", option, f"one of {names}"),
            "reward": (self._field if settings.values is None else self._optional)(
                "reward",
                _number(-MAX_MAGNITUDE, MAX_MAGNITUDE),
                f"what the choice was worth to you: a number within ±{MAX_MAGNITUDE:g}",
            ),
            "key": key,
        }
        self.outcome_request = record("OutcomeRequest", outcome, "forbid")

        amount = _with(str, pattern=f"^{_DECIMAL}$")
        payments = record("Payments", dict.fromkeys(settings.options, NotRequired[amount]), "forbid")
        offer = {
            "offer_id": str,
            "person": str,
            "payments": _with(payments, description="An exact amount for each option on the person's menu"),
            "expires_at": _with(
                _either(str, None), description="In ISO 8601, or null if offers never expire"
            ),
        }
        self.offer = record("Offer", offer | ({"percents": dict[str, float]} if settings.percents else {}))
        claimed = _with(amount, description="The part of `owed` that the budget or a cap does not cover yet")
        self.outcome = record(
            "Outcome", {"offer_id": str, "choice": option, "owed": amount, "claimed": claimed}
        )
        past = {"offer_id": str, "batch": str, "time": str}
        self.past_offer = record(
            "PastOffer",
            {
                **past,
                **{f"payment_{name}": _either(amount, None) for name in settings.options},
                "choice": _either(option, None),
                "paid": amount,
                "reasons": str,
            },
        )

    def refusal(self, error: ValidationError) -> RequestError:
        """The first fault, in words that do not repeat what was sent."""
        fault = error.errors(include_url=False, include_input=False)[0]
        kind, path = fault["type"], list(fault["loc"])
        if kind == "json_invalid":
            return RequestError("malformed", f"the body is not JSON in UTF-8: {fault['ctx']['error']}")
        index = int(path.pop(0)) if path and isinstance(path[0], int) else None
        if not path:
            wanted = (
                "a JSON object" if kind == "dict_type" else f"a list of 1 to {limits.LIST_LENGTH} requests"
            )
            return RequestError("invalid", f"this route takes {wanted}", None, index)
        if kind == "extra_forbidden":
            return RequestError("invalid", "there is no such field", str(path[0])[:_LONGEST_NAME], index)
        field = ".".join(map(str, path[: 2 if path[0] == "features" else 1]))
        verb = "is missing: it must be" if kind == "missing" else "must be"
        return RequestError("invalid", f"{field} {verb} {self._rules[field]}", field, index)

    def _field(self, path: str, kind: Shape, rule: str) -> Shape:
        self._rules[path] = rule
        return _with(kind, description=rule[0].upper() + rule[1:])

    def _optional(self, path: str, kind: Shape, rule: str) -> Shape:
        return NotRequired[self._field(path, _either(kind, None), rule)]

    def _cell(self, name: str) -> Shape:
        settings, path = self._settings, f"features.{name}"
        low, is_feature = 0 if name == settings.percent_of else -MAX_FEATURE, name in settings.features
        number, span = _number(low, MAX_FEATURE), f"a number from {low:g} to {MAX_FEATURE:g}"
        if is_feature and needs_numbers(settings):
            return self._field(path, number, span)
        if name in (settings.percent_of, *settings.value_columns):
            exact = _with(str, pattern=f"^{'-?' * (low < 0)}{_DECIMAL}$")
            return self._field(path, _either(number, exact, None), f'{span}, text such as "12.50", or null')
        return self._field(
            path,
            _either(number, _with(str, max_length=limits.TEXT_LENGTH), bool, None),
            f"{span}, text of up to {limits.TEXT_LENGTH:,} characters, a date as 2026-12-31, true, false or null",
        )
