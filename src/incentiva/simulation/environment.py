"""Any game as a Gymnasium environment."""

import collections
import math
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from incentiva.core.contracts import Floats
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import MAX_MAGNITUDE, checked_seed, floats, positive, whole
from incentiva.simulation.assembly import AnyGame
from incentiva.simulation.delay import Lateness, outcomes_due
from incentiva.simulation.game import BaseGame
from incentiva.simulation.population_game import PopulationGame
from incentiva.simulation.stepping import AgentSteps, PopulationSteps, Situation

try:
    import gymnasium
    from gymnasium import spaces
    from gymnasium.envs.registration import EnvSpec
except ImportError:
    raise IncentivaError('Environment needs Gymnasium: pip install "incentiva[gym]"') from None

Observation = dict[str, np.ndarray | np.int64]
#: Gymnasium's own type for `info` and `options`.
Info = dict[str, Any]
# The default limit covers the prices in this many first rounds of a game with menus.
_MENUS_SAMPLED = 100
# A column of text is observed as a flag for each of its commonest values.
_MOST_FLAGS = 50


class Environment(gymnasium.Env[Observation, Floats]):
    """A step is a round. Its action is the payments, and its reward is the principal's, net of payment.

    `reset(seed=s)` starts the run that `simulate(..., seed=s)` plays. Where outcomes come late or in batches, a
    step's reward is that of the outcomes that have just come back, which `info["outcomes"]` lists.

    Args:
        horizon: The episode is truncated after this many rounds.
        max_payment: The top of the action space. By default a population's own; or 1, or more if prices need it.
    """

    def __init__(self, game: AnyGame, horizon: int, *, max_payment: float | None = None) -> None:
        if not isinstance(game, AnyGame):
            raise IncentivaError(f"an Environment needs a game, not {type(game).__name__}")
        self.game, self.horizon = game, whole("horizon", horizon)
        self.lateness = game.lateness if isinstance(game, BaseGame) else Lateness(0, game.batch)
        self.max_payment = (
            self._default_limit() if max_payment is None else positive("max_payment", max_payment)
        )
        self._flags = _commonest_texts(game) if isinstance(game, PopulationGame) else {}
        sample = self._new_steps(0).begin()
        self.options = len(sample.available)
        # Gymnasium wants a flat action to lie within [0, 1], so payments in larger units stand in a column.
        shape = (self.options,) if self.max_payment <= 1 else (self.options, 1)
        self.action_space = spaces.Box(0, self.max_payment, shape, np.float64)
        self._choice = self.options
        parts: dict[str, spaces.Space] = {
            name: spaces.Box(-MAX_MAGNITUDE, MAX_MAGNITUDE, value.shape, np.float64)
            for name, value in self._observe(sample).items()
        }
        parts |= {"choice": spaces.Discrete(self.options + 1), "available": spaces.MultiBinary(self.options)}
        self.observation_space = cast(spaces.Space[Observation], spaces.Dict(parts))
        arguments = {"game": game, "horizon": horizon, "max_payment": max_payment}
        self.spec = EnvSpec("incentiva/Game-v0", f"{__name__}:Environment", kwargs=arguments)
        self._played = self.horizon

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        seed = None if seed is None else checked_seed(seed)
        super().reset(seed=seed)
        self._steps = self._new_steps(checked_seed(self.np_random.integers(2**63) if seed is None else seed))
        self._played, self._choice = 0, self.options
        self._waiting: collections.deque[dict[str, float]] = collections.deque()
        self._situation = self._steps.begin()
        return self._observe(self._situation), self._about_person()

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, Info]:
        if self._played == self.horizon:
            raise IncentivaError("no episode is under way: call reset()")
        outcome = self._steps.settle(self._payments(action))
        self._waiting.append({"round": self._played} | outcome._asdict())
        self._played += 1
        still_open = self._played - outcomes_due(self._played, *self.lateness, self.horizon)
        outcomes = [self._waiting.popleft() for _ in range(len(self._waiting) - still_open)]
        info: Info = {"outcomes": outcomes} | self._steps.totals
        if outcomes:
            info |= outcomes[-1]
            self._choice = info["choice"]
        if self._played < self.horizon:
            self._situation = self._steps.begin()
        reward = math.fsum(each["reward"] - each["paid"] for each in outcomes)
        is_over = self._played == self.horizon
        return self._observe(self._situation), reward, False, is_over, info | self._about_person()

    def _new_steps(self, seed: int) -> AgentSteps | PopulationSteps:
        if isinstance(self.game, PopulationGame):
            return PopulationSteps(self.game, self.horizon, seed)
        return AgentSteps(self.game, self.horizon, seed)

    def _default_limit(self) -> float:
        if isinstance(self.game, PopulationGame):
            return self.game.max_payment
        steps = AgentSteps(self.game, self.horizon, 0)
        tastes = steps.world.agent.acted_on
        if "dim" not in self.game.shape:
            return max(1.0, *(float(np.ptp(weights)) for weights in tastes))
        menus = (steps.begin().menu for _ in range(min(_MENUS_SAMPLED, self.horizon)))
        longest = max(np.linalg.norm(menu, axis=1).max() for menu in menus)
        return max(1.0, float(2 * longest * np.linalg.norm(tastes, axis=1).max()))

    def _payments(self, action: ArrayLike) -> Floats:
        """One for each option. A short menu's may leave out the unused places."""
        try:
            is_column = np.shape(action)[1:] == (1,)
        except ValueError:  # Rows of different lengths, which `floats` reports.
            is_column = False
        given = floats("action", np.ravel(action) if is_column else action)
        available = self._situation.available
        if not np.flatnonzero(available)[-1] < len(given) <= self.options or given.min() < 0:
            raise IncentivaError(f"an action is a payment of 0 or more on each of the {self.options} options")
        payments = np.zeros(self.options)
        payments[: len(given)] = given
        return payments * available

    def _observe(self, situation: Situation) -> Observation:
        seen: Observation = {
            "choice": np.int64(self._choice),
            "available": situation.available.astype(np.int8),
        }
        if situation.menu.size:
            seen["menu"] = situation.menu.copy()
        if situation.person:
            cells = [_as_numbers(cell, self._flags.get(name)) for name, cell in situation.person.items()]
            seen["person"] = np.concatenate(cells, dtype=np.float64)
        return seen

    def _about_person(self) -> Info:
        cells = {name: None if cell != cell else cell for name, cell in self._situation.person.items()}
        return {"person": cells} if cells else {}


def _commonest_texts(game: PopulationGame) -> dict[str, list[object]]:
    """For each column of the customers that is not of numbers."""
    if not game.features:
        return {}
    population = game.typical.population
    table = {
        name: np.asarray(cells) for name, cells in population.table(np.arange(population.menus.size)).items()
    }
    return {
        name: sorted(
            (text for text, _ in collections.Counter(cells.tolist()).most_common(_MOST_FLAGS)), key=str
        )
        for name, cells in table.items()
        if cells.dtype.kind not in "biufM"
    }


def _as_numbers(cell: object, texts: list[object] | None) -> list[float]:
    """Flags for a text. Otherwise the number (a date's is its day), and whether it is blank."""
    if texts is not None:
        return [cell == text for text in texts]
    value = cell.toordinal() if hasattr(cell, "toordinal") else cell
    return [value, 0.0] if isinstance(value, int | float) and abs(value) <= MAX_MAGNITUDE else [0.0, 1.0]
