"""The offer that a principal hands out, and that its outcome must name."""

import numpy as np

from incentiva.core.contracts import Floats


class Offer:
    """Payments on the options of one round. Hand it back to `observe` with the outcome."""

    # Principals fill these in directly: a constructor would add a fifth to the cost of a round.
    __slots__ = ("_bid", "_menu", "_options", "_principal", "_round", "_several")
    _bid: tuple[int, float, bool]
    _menu: Floats | None
    _options: int
    _principal: int
    _round: int
    _several: Floats | None

    @property
    def payments(self) -> Floats:
        """One payment for each option, in a new array. Only the chosen option's is paid."""
        if self._several is not None:
            return self._several.copy()
        payments = np.zeros(self._options)
        payments[self._bid[0]] = self._bid[1]
        return payments

    @property
    def round(self) -> int:
        """How many offers its principal had made before it."""
        return self._round

    @property
    def searching(self) -> bool:
        """Whether it was made to learn about the agent, who may well refuse it."""
        return self._bid[2]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Offer)
            and (self._principal, self._round, self._bid) == (other._principal, other._round, other._bid)
            and np.array_equal(self.payments, other.payments)
        )

    def __hash__(self) -> int:
        return hash((self._principal, self._round))

    def __repr__(self) -> str:
        return f"Offer(round={self._round}, payments={self.payments}, searching={self.searching})"
