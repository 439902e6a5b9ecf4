"""What a simulation reports. The order of a record's fields is that of the columns in which it is stored."""

from typing import NamedTuple

from incentiva.core.contracts import Floats, Ints

#: One number, or a column of them.
Amount = float | Floats | Ints


class Measures(NamedTuple):
    """A run so far. All but the last three are running totals of mean rewards. NaN means "does not apply"."""

    #: What the best offers would have earned the principal, less what the principal's own did.
    regret: Amount
    #: The same, had each chosen option been paid exactly its price.
    action_regret: Amount
    #: These three add up to `regret`.
    search_regret: Amount
    wrong_choice_regret: Amount
    overpayment_regret: Amount
    search_rounds: Amount
    paid: Amount
    principal_utility: Amount
    agent_utility: Amount
    welfare: Amount
    contradictions: Amount
    #: How uncertain the least known price is now.
    width: Amount
    #: For a population, regret as a percentage of what the best offers earn.
    loss_percent: Amount
    #: The same, as a percentage of what they gain over no offer.
    missed_percent: Amount


class TracedRound(NamedTuple):
    """The first columns of a trace. One payment for each option follows them."""

    options: Amount
    choice: Amount
    reward: Amount
    paid: Amount
    searching: Amount
    regret: Amount
    action_regret: Amount


MEASURES = Measures._fields
TRACED = TracedRound._fields
#: The column of regret among the measures.
REGRET = MEASURES.index("regret")
