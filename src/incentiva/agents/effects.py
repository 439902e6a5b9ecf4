"""A weighted sum of terms in customers' columns, such as `{"constant": -2, "age^2": 0.3, "tier=gold * spend": 1}`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from incentiva.agents.traits import Labels, Trait
from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.parts import located
from incentiva.core.validation import number, whole

CONSTANT = "constant"
SIGNS = "*^=<>"
_FACTOR = re.compile(r"\s*(.*?)\s*(?:([\^=<>])\s*(.*?)\s*)?", re.DOTALL)
_HIGHEST_POWER = 4


class _Factor(NamedTuple):
    column: str
    sign: str
    operand: float

    @staticmethod
    def read(text: str, traits: Mapping[str, Trait]) -> "_Factor":
        match = _FACTOR.fullmatch(text)
        assert match
        name, sign, operand = match.groups()
        if not traits:
            raise IncentivaError("there are no `columns` for it to depend on")
        trait = traits[name := one_of("column", name, traits)]
        if sign is None:
            return _Factor(name, "^", 1)
        if isinstance(trait, Labels) != (sign == "="):
            raise IncentivaError("labels go with =, and numbers and dates with ^, < or >")
        if isinstance(trait, Labels):
            return _Factor(name, sign, trait.place(operand))
        try:
            value = number(f"what follows {sign}", float(operand))
        except ValueError:
            raise IncentivaError(f"{sign} must be followed by a number, not {operand!r}") from None
        return _Factor(name, sign, whole("a power", value, 1, _HIGHEST_POWER) if sign == "^" else value)

    def of(self, trait: Trait, truth: np.ndarray) -> np.ndarray:
        if self.sign == "^":
            return trait.score(truth) ** self.operand
        return {"=": np.equal, "<": np.less, ">": np.greater}[self.sign](truth, self.operand)


class Effect:
    def __init__(self, name: str, weights: object, traits: Mapping[str, Trait]) -> None:
        self.terms: list[tuple[float, list[_Factor]]] = []
        if not isinstance(weights, Mapping):
            weights = {CONSTANT: number(name, weights)}
        assert isinstance(weights, Mapping)
        for term, weight in weights.items():
            with located(f"{name}, term {term!r}"):
                parts = [] if term == CONSTANT else str(term).split("*")
                self.terms.append(
                    (number("its weight", weight), [_Factor.read(part, traits) for part in parts])
                )

    def of(self, traits: Mapping[str, Trait], truth: Mapping[str, np.ndarray], size: int) -> Floats:
        total = np.zeros(size)
        for weight, factors in self.terms:
            total += weight * np.prod(
                [each.of(traits[each.column], truth[each.column]) for each in factors], axis=0
            )
        return total
