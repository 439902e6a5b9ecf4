"""A scenario: a game, the principals who play it, and how often."""

import dataclasses
import re
import reprlib
from collections.abc import Iterable, Mapping

from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.parts import Spec, is_factory, located
from incentiva.core.validation import checked_seed, whole
from incentiva.primitives.streams import child_seed
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.assembly import MAX_TRACE_CELLS, AnyGame, assemble_new
from incentiva.simulation.distribution import DrawnGames
from incentiva.simulation.game import BaseGame
from incentiva.simulation.population_loop import PopulationLoop
from incentiva.simulation.single import REPORTED, Run, checkpoints, play
from incentiva.studies.own_measures import (
    BENCHMARK_REGRET,
    check_functions,
    function_of,
    need_a_trace,
    own_curves,
)

MAX_RUNS = 10_000_000
# Names go into tables, where a leading = or @ would be read as a formula.
# One with a dollar sign may also hold what formulas need.
_NAME = re.compile(r"\w[\w .,=+()-]*|(?=.*\$)[\w$][\w .,=+()$\\{}\[\]^*/'|<>%!;-]*")


@dataclasses.dataclass
class Scenario:
    """
    Args:
        game: A game, or a function that draws one for each run from `rng`, a NumPy generator.
        principals: For each name, a built-in's name, a class, or `{"type": either, **settings}`.
        seed: Run r has a seed derived from this and r, the same for every principal.
        measures: For each name, a function of any of `trace`, `run`, `game`, `horizon` and `seed`. It returns
            the run's final value, or the value so far in each round.
        benchmark: Such a function that returns what your benchmark earns a round, or in each round. The measure
            `benchmark_regret` is against it.
        run_curves: Whether results keep every run's curves, beside their means.
    """

    game: AnyGame | DrawnGames
    principals: Mapping[str, Spec]
    horizon: int
    runs: int = 100
    seed: int = 0
    title: str = ""
    measures: Mapping[str, Spec] = dataclasses.field(default_factory=dict)
    benchmark: Spec = None
    run_curves: bool = False

    def __post_init__(self) -> None:
        self.horizon = whole("horizon", self.horizon)
        self.runs = whole("runs", self.runs, 1, MAX_RUNS)
        self.seed = checked_seed(self.seed)
        self.title = str(self.title)
        if not isinstance(self.principals, Mapping) or not self.principals:
            raise IncentivaError("a scenario needs at least one named principal, such as [principals.ipa]")
        for name in self.principals:
            if not isinstance(name, str) or not _NAME.fullmatch(name):
                raise IncentivaError(
                    f"a principal's name must start with a letter or a digit, and hold only those, "
                    f"spaces, . , = + - _ ( ) and $formulas$, unlike {name!r}"
                )
        if is_factory(function_of(self.game)):
            self.game = DrawnGames(self.game)
        if not isinstance(self.game, AnyGame | DrawnGames):
            raise IncentivaError(
                f"game must be a game, or a function that draws one, not {type(self.game).__name__}"
            )
        check_functions(self.measures, self.benchmark)
        if self.run_curves:
            curves = self.runs * len(self.principals) * len(self.measure_names)
            if curves * len(checkpoints(self.horizon)) > MAX_TRACE_CELLS:
                raise IncentivaError(
                    f"run_curves would keep more than {MAX_TRACE_CELLS:,} numbers: use fewer runs"
                )

    def __repr__(self) -> str:
        names = reprlib.repr(list(self.principals))
        return f"Scenario({self.game!r}, {names}, horizon={self.horizon}, runs={self.runs}, seed={self.seed})"

    @property
    def measure_names(self) -> list[str]:
        return [*REPORTED, *[BENCHMARK_REGRET] * (self.benchmark is not None), *self.measures]

    @property
    def has_own_measures(self) -> bool:
        return len(self.measure_names) > len(REPORTED)

    def game_of(self, run: int) -> AnyGame:
        """The game of run number `run`, with nothing left to draw."""
        seed = self.run_seed(run)
        game = self.game.draw(seed) if isinstance(self.game, DrawnGames) else self.game
        return game.of_run(seed) if isinstance(game, BaseGame) and game.is_random else game

    def changed(self, principals: Iterable[str] | None = None, **fields: object) -> "Scenario":
        """A copy with only the named principals, and with those of `fields` that are not None."""
        fields = {name: value for name, value in fields.items() if value is not None}
        if principals:
            wanted = [principals] if isinstance(principals, str) else principals
            names = [one_of("principal", name, self.principals) for name in wanted]
            fields["principals"] = {name: self.principals[name] for name in names}
        return dataclasses.replace(self, **fields)  # type: ignore[arg-type]

    def run_seed(self, run: int) -> int:
        """The seed that, given to a principal and to `simulate`, repeats run number `run`."""
        return child_seed(self.seed, whole("run", run, 0, MAX_RUNS))

    def loop(self, principal: str, run: int, traced: bool = False) -> AgentLoop | PopulationLoop:
        return self._loop(principal, self.game_of(run), run, traced)

    def _loop(self, principal: str, game: AnyGame, run: int, traced: bool) -> AgentLoop | PopulationLoop:
        with located(f"principals.{principal}"):
            return assemble_new(self.principals[principal], game, self.horizon, self.run_seed(run), traced)

    def play(self, principal: str, run: int = 0, traced: bool = False) -> Run:
        """One of the scenario's runs, with your own measures among its curves."""
        principal, game = one_of("principal", principal, self.principals), self.game_of(run)
        loop = self._loop(principal, game, run, traced or need_a_trace(self.measures, self.benchmark))
        with located(f"principals.{principal}"):
            played = play(loop, self.horizon)
        facts = {"game": game, "horizon": self.horizon, "seed": self.run_seed(run)}
        return dataclasses.replace(
            played, curves=played.curves | own_curves(played, self.measures, self.benchmark, **facts)
        )

    def trace(self, principal: str, run: int = 0) -> Run:
        """One of the scenario's runs, with every round kept."""
        return self.play(principal, run, traced=True)
