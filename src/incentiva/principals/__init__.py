"""Principals: one algorithm a file. None but the oracle sees the agent's parameters."""

from incentiva.core.parts import Registry
from incentiva.principals.arms.adaptive_ipa import AdaptiveIPA
from incentiva.principals.arms.epsilon_greedy import EpsilonGreedy
from incentiva.principals.arms.ipa import IPA
from incentiva.principals.arms.oracle import Oracle
from incentiva.principals.menus.adaptive_contextual_ipa import AdaptiveContextualIPA
from incentiva.principals.menus.contextual_ipa import ContextualIPA
from incentiva.principals.menus.contextual_oracle import ContextualOracle
from incentiva.principals.population.baselines import ABTest, FixedOffer, GridThompson, NoOffer
from incentiva.principals.population.learner import PopulationPrincipal

PRINCIPALS: Registry = {
    "ipa": IPA,
    "oracle": Oracle,
    "epsilon-greedy": EpsilonGreedy,
    "adaptive-ipa": AdaptiveIPA,
    "adaptive-contextual-ipa": AdaptiveContextualIPA,
    "contextual-ipa": ContextualIPA,
    "contextual-oracle": ContextualOracle,
    "population": PopulationPrincipal,
    "no-offer": NoOffer,
    "fixed-offer": FixedOffer,
    "ab-test": ABTest,
    "grid": GridThompson,
}
