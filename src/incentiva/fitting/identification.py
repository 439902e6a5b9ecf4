"""Why a plain logit has no single finite fit: terms that follow from others, or that predict choices perfectly.

Both are read from contrasts: a chosen option's terms less another's. Neither depends on a contrast's length,
so each is scaled to 1, and a wild cell counts for no more than any other.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from incentiva.choice.data import Choices
from incentiva.choice.design import Design
from incentiva.choice.logit import chunks_of
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError

# As a share of the contrasts' largest sum of squares, in any direction.
_NO_VARIATION = 1e-13
_INVOLVED = 1e-4
# The solver's own tolerance, and a margin that is clearly more.
_TIE, _MARGIN = 1e-7, 1e-5
_CONSTRAINTS_ADDED = 300
_NAMES_SHOWN = 8


class Contrasts:
    def __init__(self, design: Design, choices: Choices) -> None:
        self._chunks, self._size = chunks_of(design, choices), design.size
        self._binding = np.zeros((0, design.size))

    def __iter__(self) -> Iterator[tuple[Floats, Ints]]:
        """Some at a time, with the numbers of their rows."""
        for terms, choices in self._chunks():
            rows, chosen = np.nonzero(choices.counts)
            places, others = np.nonzero(choices.people.available[rows])
            is_other = others != chosen[places]
            rows, chosen, others = rows[places[is_other]], chosen[places[is_other]], others[is_other]
            gaps = terms[chosen, rows] - terms[others, rows]
            yield gaps / np.abs(gaps).max(axis=1, keepdims=True, initial=1.0), choices.numbers[rows]

    def predicted_by(self, is_free: np.ndarray) -> Ints:
        """The rows whose choices some weights of these terms favour, while they speak against no choice at all."""
        from scipy.optimize import linprog  # It is slow to import, and seldom needed.

        total = sum((gaps.sum(axis=0) for gaps, _ in self), np.zeros(self._size))
        direction = np.zeros(self._size)
        # Few contrasts bind, so the programme starts with none and gains those that its answer breaks.
        while is_free.any():
            bound = self._binding[:, is_free]
            best = linprog(-total[is_free], -bound, np.zeros(len(bound)), bounds=(-1, 1))
            if not best.success:
                break
            direction[is_free], broken, favoured = best.x, [], []
            for gaps, numbers in self:
                margins = gaps @ direction
                against = np.flatnonzero(margins < -2 * _TIE)
                broken.append(gaps[against[:: len(against) // _CONSTRAINTS_ADDED + 1]])
                favoured.append(numbers[margins > _MARGIN])
            binding = np.unique(np.vstack([self._binding, *broken]), axis=0)
            if len(binding) == len(self._binding):
                return np.unique(np.concatenate(favoured))
            self._binding = binding
        return np.zeros(0, np.int64)


def require_a_finite_fit(
    design: Design, choices: Choices, names: Sequence[str], options: Sequence[str], reached: Floats
) -> None:
    """`names` are the parameters', and `reached` is where a search for them ended."""
    contrasts = Contrasts(design, choices)
    _require_distinct_terms(design, contrasts, names)
    is_free = np.ones(design.size, bool)
    if not len(contrasts.predicted_by(is_free)):
        return

    def drop(suspects: Ints) -> None:
        """As many of these as the rest can do without."""
        is_free[suspects] = False
        if not len(contrasts.predicted_by(is_free)):
            is_free[suspects] = True
            for half in np.array_split(suspects, 2) if len(suspects) > 1 else ():
                drop(half)

    # Constants follow any term that runs off, and are to blame only if they run alone.
    first = design.blocks.constants.stop
    drop(first + np.argsort(np.abs(reached[first:])))
    if not is_free[first:].any():
        raise IncentivaError(
            f"the choices are perfectly predicted by the constants, since {_one_sided(choices, options)}, so a plain "
            "logit has no finite fit. Leave that option out, or use --no-constants or the flexible model"
        )
    rows = contrasts.predicted_by(is_free)
    raise IncentivaError(
        f"the choices are perfectly predicted by {_listed(names[first:], is_free[first:])} in some or all rows, such "
        f"as row {rows[0]}, so a plain logit has no finite fit. If it was recorded after the choice, leave it out; "
        "if it marks a few people who all chose alike, merge them with others or use the flexible model"
    )


def _require_distinct_terms(design: Design, contrasts: Contrasts, names: Sequence[str]) -> None:
    squares = sum((gaps.T @ gaps for gaps, _ in contrasts), np.zeros((design.size, design.size)))
    sizes, directions = np.linalg.eigh(squares)
    least = _NO_VARIATION * max(sizes[-1], 1.0)
    if len(flat := np.flatnonzero(squares.diagonal() < least)):
        block = design.blocks.of_options
        hint = (
            ". If it only tells the options apart, as their constants do, you can add --no-constants instead"
        )
        raise IncentivaError(
            f"{names[flat[0]]!r} does not vary, so its effect cannot be fitted. Leave it out"
            + hint * bool(design.form.constants and block.start <= flat[0] < block.stop)
        )
    if (involved := np.linalg.norm(directions[:, sizes < least], axis=1) > _INVOLVED).any():
        # Which constants take part depends on how the features were centred.
        first = design.blocks.constants.stop
        involved[:first] &= involved[first:].sum() < 2
        raise IncentivaError(
            f"{_listed(names, involved)} are collinear: one follows from the others, "
            "so their effects cannot be told apart. Leave one out"
        )


def _one_sided(choices: Choices, options: Sequence[str]) -> str:
    available = choices.people.available
    counts = choices.counts * (available.sum(axis=1) > 1)[:, None]
    taken, met = counts.sum(axis=0), counts.sum(axis=1) @ available
    if (never := (taken == 0) & (met > 0)).any():
        return f"nobody who had a choice took {_listed(options, never)}"
    if (always := np.isclose(taken, met, rtol=1e-12) & (met > 0)).any():
        return f"everyone who could took {_listed(options, always)}"
    return "some options are never taken while certain others are available"


def _listed(names: Sequence[str], is_named: np.ndarray) -> str:
    named = [repr(name) for name, is_in in zip(names, is_named) if is_in]
    more = [f"{len(named) - _NAMES_SHOWN} more"] * (len(named) > _NAMES_SHOWN)
    return " and ".join(named[:_NAMES_SHOWN] + more)
