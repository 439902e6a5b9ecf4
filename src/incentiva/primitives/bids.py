"""Read a sparse offer."""

from incentiva.compilation import inline, kernel
from incentiva.core.contracts import SEVERAL, Bid, Floats


@kernel
@inline
def payment_on(option: int, bid: Bid, payments: Floats) -> float:
    if bid.option == option:
        return bid.amount
    return payments[option] if bid.option == SEVERAL else 0.0
