"""Agents: they choose an option, given the payments."""

from incentiva.agents.bandit import bandit_agent
from incentiva.agents.base import Agent
from incentiva.agents.changing import Changing
from incentiva.agents.customers import Customers
from incentiva.agents.erratic import Erratic
from incentiva.agents.greedy import Greedy
from incentiva.agents.learning import Learning
from incentiva.agents.mixture import Types
from incentiva.agents.own import DeclaringAgentAdapter, OwnAgentAdapter
from incentiva.agents.populations import Curve, Fitted, Logit, MixedLogit
from incentiva.agents.softmax import Softmax
from incentiva.agents.strategic import Strategic
from incentiva.core.parts import Registry, Spec, is_builtin, require_methods
from incentiva.primitives.preferences import Preferences
from incentiva.primitives.streams import Purpose, build_seeded

__all__ = [
    "Changing",
    "Curve",
    "Customers",
    "Erratic",
    "Fitted",
    "Greedy",
    "Learning",
    "Logit",
    "MixedLogit",
    "Softmax",
    "Strategic",
    "Types",
    "bandit_agent",
]

AGENTS: Registry = {
    "greedy": Greedy,
    "erratic": Erratic,
    "softmax": Softmax,
    "changing": Changing,
    "learning": Learning,
    "strategic": Strategic,
    "bandit": bandit_agent,
    "types": Types,
}
POPULATIONS: Registry = {
    "curve": Curve,
    "logit": Logit,
    "mixed-logit": MixedLogit,
    "fit": Fitted,
    "customers": Customers,
}


def build_agent(spec: Spec, preferences: Preferences, seed: int, **facts: object) -> Agent:
    """The agent that `spec` names, ready for the simulator."""
    facts["agent_rewards"] = preferences.weights.copy()
    agent = build_seeded("agent", spec, AGENTS, seed, Purpose.AGENT, preferences=preferences, **facts)
    if is_builtin(type(agent)):
        return agent
    require_methods("agent", agent, "choose")
    return (DeclaringAgentAdapter if hasattr(agent, "benchmark") else OwnAgentAdapter)(agent, preferences)
