"""Principals: one algorithm a file. None but the oracle sees the agent's parameters."""

from incentiva.parts import Registry
from incentiva.principals.adaptive_contextual_ipa import AdaptiveContextualIPA
from incentiva.principals.adaptive_ipa import AdaptiveIPA
from incentiva.principals.baselines import ABTest, FixedOffer, GridThompson, NoOffer
from incentiva.principals.contextual_ipa import ContextualIPA
from incentiva.principals.contextual_oracle import ContextualOracle
from incentiva.principals.epsilon_greedy import EpsilonGreedy
from incentiva.principals.ipa import IPA
from incentiva.principals.oracle import Oracle
from incentiva.principals.population import PopulationPrincipal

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
