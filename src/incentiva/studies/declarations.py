"""The keys of a scenario file. Those of each principal are in `principals/catalogue.py`."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from incentiva.core.errors import IncentivaError
from incentiva.core.settings import Count, Declared, NotNegative, Positive, Seed, Text, Unchecked, checked_by
from incentiva.simulation.game import ContextualGame, Game
from incentiva.simulation.population_game import PopulationGame


def section(name: str, value: object) -> dict[str, object]:
    if not isinstance(value, Mapping):
        raise IncentivaError(f"{name}: expected a table, such as [game] or [principals.ipa], not {value!r}")
    return dict(value)


class ScenarioFile(Declared):
    game: Unchecked
    principals: Annotated[dict[str, object], checked_by(section)]
    horizon: Count
    runs: Count | None = None
    seed: Seed | None = None
    title: Text | None = None
    measures: Unchecked = None
    benchmark: Unchecked = None
    run_curves: bool | None = None


class GameSettings(Declared):
    makes: ClassVar[type]
    noise: Unchecked = None


class _OneAgent(GameSettings):
    agent_rewards: Unchecked
    principal_rewards: Unchecked
    rewards: Unchecked = None
    agent: Unchecked = None
    ties: Text | None = None
    drift: Unchecked = None
    delay: Unchecked = None
    batch: Count | None = None


class ArmGameSettings(_OneAgent):
    makes = Game
    arms: Count | None = None


class ContextualGameSettings(_OneAgent):
    makes = ContextualGame
    dim: Count | None = None
    menus: Unchecked = None
    max_options: Count | None = None


class PopulationGameSettings(GameSettings):
    makes = PopulationGame
    population: Unchecked
    values: Unchecked
    max_payment: Positive
    batch: Count | None = None
    step: Positive | None = None
    amounts: Unchecked = None
    payable: Unchecked = None
    budget: NotNegative | None = None
    known_values: bool | None = None


GAMES: dict[str, type[GameSettings]] = {
    "arms": ArmGameSettings,
    "contextual": ContextualGameSettings,
    "population": PopulationGameSettings,
}
