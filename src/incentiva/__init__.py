"""Learn what to pay, on which option, so that someone else chooses what is good for you."""

import importlib
from typing import Any

from incentiva import forking as _forking  # noqa: F401 (it must be listening before any fork)

__version__ = "0.1.0"

# Names load on first use, so that `import incentiva` does not wait for NumPy and Numba.
_MODULES = {"agents": "agents", "bandits": "bandits", "bounds": "simulation.bounds", "geometry": "geometry"}
_NAMES = {
    "ABTest": "principals.baselines",
    "AdaptiveContextualIPA": "principals.adaptive_contextual_ipa",
    "AdaptiveIPA": "principals.adaptive_ipa",
    "Campaign": "api.campaign",
    "Compiled": "compilation",
    "ConformanceError": "errors",
    "ContextualGame": "simulation.game",
    "ContextualIPA": "principals.contextual_ipa",
    "ContextualOracle": "principals.contextual_oracle",
    "ContradictionWarning": "errors",
    "EpsilonGreedy": "principals.epsilon_greedy",
    "Fit": "choice.fitting",
    "FixedOffer": "principals.baselines",
    "Game": "simulation.game",
    "GridThompson": "principals.baselines",
    "IPA": "principals.ipa",
    "IncentivaError": "errors",
    "NoOffer": "principals.baselines",
    "Offer": "principals.offer",
    "Oracle": "principals.oracle",
    "PopulationGame": "simulation.crowd",
    "PopulationPrincipal": "principals.population",
    "Results": "studies.results",
    "Scenario": "studies.scenario",
    "Stream": "streams",
    "check_agent": "simulation.conformance",
    "check_bandit": "simulation.conformance",
    "check_linear_bandit": "simulation.conformance",
    "check_principal": "simulation.conformance",
    "fit": "choice.history",
    "load_fit": "choice.fitting",
    "load_scenario": "studies.study",
    "load_results": "studies.folder",
    "report": "api.study",
    "run": "api.study",
    "scenario_text": "studies.catalogue",
    "scenarios": "studies.catalogue",
    "simulate": "simulation.single",
}
__all__ = [*_MODULES, *_NAMES]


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
