"""A scenario: a game, the principals who play it, and how often."""

import dataclasses
import re
from collections.abc import Iterable, Mapping

from incentiva.core.errors import IncentivaError
from incentiva.core.names import one_of
from incentiva.core.parts import Spec, located
from incentiva.core.validation import checked_seed, whole
from incentiva.primitives.streams import child_seed
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.assembly import AnyGame, assemble_new
from incentiva.simulation.population_loop import PopulationLoop
from incentiva.simulation.single import Run, play

MAX_RUNS = 10_000_000
# Names go into tables, where a leading = or @ would be read as a formula.
_NAME = re.compile(r"\w[\w .,=+()-]*")


@dataclasses.dataclass
class Scenario:
    """
    Args:
        principals: For each name, a built-in's name, a class, or `{"type": either, **settings}`.
        seed: Run r has a seed derived from this and r, the same for every principal.
    """

    game: AnyGame
    principals: Mapping[str, Spec]
    horizon: int
    runs: int = 100
    seed: int = 0
    title: str = ""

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
                    f"spaces and . , = + - _ ( ), unlike {name!r}"
                )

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
        with located(f"principals.{principal}"):
            return assemble_new(
                self.principals[principal], self.game, self.horizon, self.run_seed(run), traced
            )

    def trace(self, principal: str, run: int = 0) -> Run:
        """One of the scenario's runs, with every round kept."""
        return play(self.loop(one_of("principal", principal, self.principals), run, True), self.horizon)
