"""One run of one principal."""

import copy
from dataclasses import dataclass

import numpy as np

from incentiva.compilation import is_compilable
from incentiva.core.contracts import Floats, Ints
from incentiva.core.errors import IncentivaError
from incentiva.core.validation import checked_seed, whole
from incentiva.principals.single_agent import AgentPrincipal
from incentiva.simulation.agent_loop import AgentLoop
from incentiva.simulation.assembly import AnyGame, assemble, plays_as_built
from incentiva.simulation.fixed_offer import best_offer_in
from incentiva.simulation.measures import MEASURES, TRACED
from incentiva.simulation.population_loop import PopulationLoop

_CHECKPOINTS = 100
#: The loop's own measures, and the one that is worked out from them.
REPORTED = (*MEASURES, "fixed_offer_regret")


@dataclass(frozen=True)
class Trace:
    """Every round of a run. `regret` and `action_regret` are running totals."""

    options: Ints
    choice: Ints
    reward: Floats
    paid: Floats
    searching: np.ndarray
    regret: Floats
    action_regret: Floats
    payments: Floats

    def __repr__(self) -> str:
        return f"Trace({len(self.choice):,} rounds of {', '.join(vars(self))})"


@dataclass(frozen=True)
class Run:
    """The outcome of a run. Each name in `curves` is also an attribute that gives its final value."""

    rounds: Ints
    curves: dict[str, Floats]
    trace: Trace | None = None

    def __repr__(self) -> str:
        return f"Run({self.rounds[-1]:,} rounds, regret={self.regret:.6g}, traced={self.trace is not None})"

    def __getattr__(self, measure: str) -> float:
        if measure not in vars(self).get("curves", ()):
            raise AttributeError(f"a run has no {measure!r}")
        return float(self.curves[measure][-1])


def checkpoints(horizon: int) -> Ints:
    """The rounds at which curves are kept: evenly spread, with more of them early on."""
    even = np.linspace(horizon / _CHECKPOINTS, horizon, _CHECKPOINTS)
    early = np.geomspace(1, max(horizon / 20, 1), _CHECKPOINTS // 4)
    return np.unique(np.concatenate([even, early]).round().clip(1, horizon).astype(np.int64))


def fill_fixed_offer_regret(loop: AgentLoop | PopulationLoop, marks: Ints, totals: Floats) -> None:
    """Fill the last column of what is `REPORTED`, for one run or many, once the loop has filled the rest."""
    best = best_offer_in(loop) if isinstance(loop, AgentLoop) else None
    utility = totals[..., MEASURES.index("principal_utility")]
    totals[..., -1] = marks * (best.utility if best else np.nan) - utility


def play(loop: AgentLoop | PopulationLoop, rounds: int) -> Run:
    marks = checkpoints(rounds)
    totals = np.zeros((len(marks), len(REPORTED)))
    loop.play_through(marks, totals)
    fill_fixed_offer_regret(loop, marks, totals)
    trace = None
    if len(loop.trace):
        columns: dict[str, np.ndarray] = dict(zip(TRACED, loop.trace.T))
        for name, kind in (("options", np.int64), ("choice", np.int64), ("searching", np.bool_)):
            columns[name] = columns[name].astype(kind)
        for name in ("regret", "action_regret"):
            columns[name] = columns[name].cumsum()
        trace = Trace(**columns, payments=loop.trace[:, len(TRACED) :][:, : columns["options"].max()])
    return Run(marks, dict(zip(REPORTED, totals.T)), trace)


def simulate(
    principal: object,
    game: AnyGame,
    *,
    rounds: int | None = None,
    seed: int | None = None,
    trace: bool = False,
) -> Run:
    """Let `principal` play `game`. It keeps what it learns, as if through `offer` and `observe`.

    Args:
        rounds: How many rounds to play. By default, all that are left of the principal's `horizon`.
        seed: Seeds the agent and the rewards. The principal has its own.
        trace: Also keep every round's payments, choice and reward.
    """
    if rounds is None:
        if not hasattr(principal, "horizon"):
            raise IncentivaError("give `rounds`: this principal has no `horizon`")
        played = principal.rounds if isinstance(principal, AgentPrincipal) else 0
        rounds = max(principal.horizon - played, 1)
    rounds = whole("rounds", rounds)
    loop = assemble(principal, game, rounds, checked_seed(seed), trace)
    built_in = principal if isinstance(principal, AgentPrincipal) and plays_as_built(principal) else None
    before = vars(copy.deepcopy(built_in)) if built_in and is_compilable(built_in.policy) else None
    try:
        run = play(loop, rounds)
    except IncentivaError:
        if before:
            vars(principal).update(before)
        raise
    if isinstance(loop, AgentLoop) and built_in:
        built_in.rounds += rounds
    return run
