"""Agents: they choose an option, given the payments."""

from typing import Any

from incentiva.agents.changing import Changing
from incentiva.agents.erratic import Erratic
from incentiva.agents.greedy import Greedy
from incentiva.agents.learning import Learning
from incentiva.agents.own import OwnAgentSeat
from incentiva.agents.populations import Curve, Fitted, Logit, MixedLogit
from incentiva.agents.strategic import Strategic
from incentiva.compilation import is_builtin
from incentiva.parts import Registry, Spec, build_seeded, require_methods
from incentiva.preferences import Preferences
from incentiva.streams import Lane

__all__ = ["Changing", "Curve", "Erratic", "Fitted", "Greedy", "Learning", "Logit", "MixedLogit", "Strategic"]

AGENTS: Registry = {
    "greedy": Greedy,
    "erratic": Erratic,
    "changing": Changing,
    "learning": Learning,
    "strategic": Strategic,
}


def seat_agent(spec: Spec, preferences: Preferences, seed: int, **facts: Any) -> Any:
    """The agent that `spec` names, ready for the simulator."""
    agent = build_seeded("agent", spec, AGENTS, seed, Lane.AGENT, preferences=preferences, **facts)
    if is_builtin(type(agent)):
        return agent
    require_methods("agent", agent, "choose")
    return OwnAgentSeat(agent, preferences)
