"""An agent who extracts the information rent (the paper's section 7)."""

from numpy.typing import ArrayLike

from incentiva.agents.base import other_weights
from incentiva.agents.greedy import Greedy
from incentiva.core.contracts import Floats
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Stream


class Strategic(Greedy):
    """Greedy on the false preferences `pretends`. The agent's utility is counted with the true ones."""

    def __init__(
        self, preferences: Preferences, rng: Stream, pretends: ArrayLike, ties: str = "against"
    ) -> None:
        super().__init__(preferences, rng, ties)
        self.benchmark = Preferences(
            other_weights("pretends", pretends, preferences), len(preferences.values)
        )

    def meet(self, menu: Floats) -> None:
        self.preferences.meet(menu)
        self.benchmark.meet(menu)
