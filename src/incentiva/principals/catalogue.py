"""The principals that scenarios and campaigns can name, and the settings that each takes."""

from collections.abc import Mapping
from typing import Any, ClassVar

from incentiva.core.parts import Registry, Spec, build, resolve
from incentiva.core.settings import Count, Declared, NotNegative, Positive, Seed, Share, Unchecked
from incentiva.principals.arms.adaptive_ipa import AdaptiveIPA
from incentiva.principals.arms.epsilon_greedy import EpsilonGreedy
from incentiva.principals.arms.ipa import IPA
from incentiva.principals.arms.oracle import Oracle
from incentiva.principals.menus.adaptive_contextual_ipa import AdaptiveContextualIPA
from incentiva.principals.menus.contextual_ipa import ContextualIPA
from incentiva.principals.menus.contextual_oracle import ContextualOracle
from incentiva.principals.menus.printed_contextual_ipa import PrintedContextualIPA
from incentiva.principals.population.baselines import ABTest, FixedOffer, GridThompson, NoOffer
from incentiva.principals.population.learner import PopulationPrincipal


class PrincipalSettings(Declared):
    """A game or a campaign fills in those that it knows, such as `horizon`, unless they are set."""

    #: The paper assumes that the scale of the noise is known. Principals that estimate it are not told.
    is_told_the_noise: ClassVar[bool] = False
    horizon: Count


class _WithBandit(PrincipalSettings):
    is_told_the_noise = True
    bandit: Unchecked = None
    noise: NotNegative | None = None
    seed: Seed | None = None


class _IPA(_WithBandit):
    arms: Count
    max_payment: Positive | None = None


class _AdaptiveIPA(_IPA):
    is_told_the_noise = False


class _Oracle(_WithBandit):
    agent_rewards: Unchecked


class _EpsilonGreedy(PrincipalSettings):
    arms: Count
    m: Positive | None = None
    alpha: Positive | None = None
    max_payment: Positive | None = None
    seed: Seed | None = None


class _ContextualIPA(_WithBandit):
    dim: Count
    agent_bound: Positive | None = None


class _AdaptiveContextualIPA(_ContextualIPA):
    is_told_the_noise = False


class _ContextualOracle(_Oracle):
    agent_bound: Positive | None = None


class _NoOffer(PrincipalSettings):
    arms: Count
    dim: Unchecked = None
    features: Unchecked = None
    values: Unchecked = None


class _Paying(_NoOffer):
    max_payment: Positive
    budget: NotNegative | None = None


class _FixedOffer(_Paying):
    payments: Unchecked


class _OnAGrid(_Paying):
    levels: Count | None = None
    offers: Unchecked = None
    step: Positive | None = None
    amounts: Unchecked = None
    payable: Unchecked = None


class _Grid(_OnAGrid):
    seed: Seed | None = None


class _ABTest(_OnAGrid):
    test_share: Share | None = None


class _Population(_Paying):
    step: Positive | None = None
    amounts: Unchecked = None
    overspend_risk: NotNegative = 0.0
    least_probability: float | None = None
    payable: Unchecked = None
    noise: NotNegative | None = None
    start: Unchecked = None
    dates: Unchecked = None
    seed: Seed | None = None


_CATALOGUE: dict[str, tuple[type, type[PrincipalSettings]]] = {
    "ipa": (IPA, _IPA),
    "oracle": (Oracle, _Oracle),
    "epsilon-greedy": (EpsilonGreedy, _EpsilonGreedy),
    "adaptive-ipa": (AdaptiveIPA, _AdaptiveIPA),
    "adaptive-contextual-ipa": (AdaptiveContextualIPA, _AdaptiveContextualIPA),
    "contextual-ipa": (ContextualIPA, _ContextualIPA),
    "printed-contextual-ipa": (PrintedContextualIPA, _ContextualIPA),
    "contextual-oracle": (ContextualOracle, _ContextualOracle),
    "population": (PopulationPrincipal, _Population),
    "no-offer": (NoOffer, _NoOffer),
    "fixed-offer": (FixedOffer, _FixedOffer),
    "ab-test": (ABTest, _ABTest),
    "grid": (GridThompson, _Grid),
}
PRINCIPALS: Registry = {name: kind for name, (kind, _) in _CATALOGUE.items()}
SETTINGS: Mapping[object, type[PrincipalSettings]] = dict(_CATALOGUE.values())


def is_told_the_noise(kind: type) -> bool:
    """A user's class is, unless it derives from a built-in one that is not."""
    return next((SETTINGS[base].is_told_the_noise for base in kind.__mro__ if base in SETTINGS), True)


def make_principal(spec: Spec, **facts: object) -> Any:
    """A built-in principal, or an object of a user's class, which gets the `facts` that its constructor names."""
    kind, settings = resolve("principal", spec, PRINCIPALS)
    if not (isinstance(kind, type) and kind in SETTINGS):
        return build("principal", spec, PRINCIPALS, **facts)
    declared = SETTINGS[kind]
    told = {key: fact for key, fact in facts.items() if key in declared.model_fields and fact is not None}
    return kind(**declared.read(told | settings, "principal").given())
