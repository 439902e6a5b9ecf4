"""How much to add to a payment, so that rounding cannot turn the agent's choice."""

from incentiva.compilation import inline, kernel

#: A generous bound on the relative error of one operation: several times the spacing of floats.
ROUNDING = 1e-15
#: Breaks a tie between values of exactly 0, which have no relative error.
LEAST_PAYMENT = 1e-300
# After its sum, a value has a payment added and is compared with another.
_FURTHER_OPERATIONS = 4


@kernel
@inline
def rounding_of_sum(terms: int) -> float:
    """A bound on the relative error of a value with this many terms, in whatever order they are added."""
    return ROUNDING * (terms + _FURTHER_OPERATIONS)
