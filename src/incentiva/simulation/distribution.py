"""A user's distribution of games."""

import numpy as np

from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Spec, build, located
from incentiva.primitives.streams import Purpose, child_seed
from incentiva.simulation.assembly import AnyGame


class DrawnGames:
    """A function that returns a run's game. It may ask for `rng`, a NumPy generator, and for settings of its own."""

    is_random = True

    def __init__(self, function: Spec) -> None:
        self.function = function

    def draw(self, seed: int) -> AnyGame:
        # A branch of its own, apart from the draws that the game then makes for "random" rewards.
        rng = np.random.default_rng([child_seed(seed, Purpose.GAME), 1])
        with located("game"):
            game = build("distribution of games", self.function, {}, rng=rng)
            if not isinstance(game, AnyGame):
                raise IncentivaError(f"the function must return a game, not {type(game).__name__}")
        return game

    def __repr__(self) -> str:
        return "DrawnGames()"
