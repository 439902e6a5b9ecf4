"""Learn what to pay, on which option, so that someone else chooses what is good for you."""

import importlib.util
from typing import Any

from incentiva.io import forking as _forking  # noqa: F401 (it must be listening before any fork)

__version__ = "0.1.0"

# Names load on first use, so that `import incentiva` does not wait for NumPy and Numba.
_MODULES = {"agents": "agents", "bandits": "bandits", "bounds": "simulation.bounds", "geometry": "geometry"}
_NAMES = {
    "ABTest": "principals.population.baselines",
    "AdaptiveContextualIPA": "principals.menus.adaptive_contextual_ipa",
    "AdaptiveIPA": "principals.arms.adaptive_ipa",
    "Campaign": "api.campaign",
    "Compiled": "compilation",
    "ConformanceError": "core.errors",
    "ContextualGame": "simulation.game",
    "ContextualIPA": "principals.menus.contextual_ipa",
    "ContextualOracle": "principals.menus.contextual_oracle",
    "ContradictionWarning": "core.errors",
    "Environment": "simulation.environment",
    "EpsilonGreedy": "principals.arms.epsilon_greedy",
    "Fit": "fitting.fit",
    "FixedOffer": "principals.population.baselines",
    "Game": "simulation.game",
    "GridThompson": "principals.population.baselines",
    "IPA": "principals.arms.ipa",
    "IncentivaError": "core.errors",
    "NoOffer": "principals.population.baselines",
    "Offer": "principals.offer",
    "Oracle": "principals.arms.oracle",
    "PopulationGame": "simulation.population_loop",
    "PopulationPrincipal": "principals.population.learner",
    "PrintedContextualIPA": "principals.menus.printed_contextual_ipa",
    "Results": "studies.results",
    "Scenario": "studies.scenario",
    "Stream": "primitives.streams",
    "best_fixed_offer": "simulation.fixed_offer",
    "check_agent": "simulation.conformance",
    "check_bandit": "simulation.conformance",
    "check_linear_bandit": "simulation.conformance",
    "check_principal": "simulation.conformance",
    "evaluate": "api.evaluation",
    "fit": "fitting.history",
    "latex_table": "reports.paper",
    "load_fit": "fitting.fit",
    "load_scenario": "studies.study",
    "load_results": "studies.folder",
    "plan": "api.planning",
    "plot": "reports.paper",
    "report": "api.study",
    "run": "api.study",
    "save_figure": "reports.paper",
    "scenario_text": "studies.catalogue",
    "scenarios": "studies.catalogue",
    "simulate": "simulation.single",
}
# `Environment` needs an extra, which `import *` and `help` must work without.
__all__ = [
    *_MODULES,
    *(name for name in _NAMES if name != "Environment" or importlib.util.find_spec("gymnasium")),
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        value: Any = importlib.import_module(f"incentiva.{_MODULES[name]}")
    elif name in _NAMES:
        value = getattr(importlib.import_module(f"incentiva.{_NAMES[name]}"), name)
    else:
        raise AttributeError(f"module 'incentiva' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
