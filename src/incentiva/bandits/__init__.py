"""Bandits: they learn the principal's rewards, and know nothing of the agent."""

from typing import Any

from incentiva.bandits.kl_ucb import KLUCB
from incentiva.bandits.moss import MOSS
from incentiva.bandits.own import BlackBox, OwnPricedBandit
from incentiva.bandits.thompson import Thompson
from incentiva.bandits.ucb import UCB
from incentiva.compilation import is_builtin
from incentiva.errors import IncentivaError
from incentiva.parts import Registry, Spec, build_seeded, require_methods
from incentiva.streams import Lane

__all__ = ["KLUCB", "MOSS", "UCB", "Thompson"]

BANDITS: Registry = {"ucb": UCB, "thompson": Thompson, "kl-ucb": KLUCB, "moss": MOSS}


def priced_bandit(spec: Spec, arms: int, horizon: int, noise: float, seed: int) -> Any:
    """The bandit that `spec` names, behind the `PricedBandit` contract."""
    bandit = build_seeded("bandit", spec, BANDITS, seed, Lane.BANDIT, arms=arms, horizon=horizon, noise=noise)
    require_methods("bandit for fixed arms", bandit, "select", "update")
    if getattr(bandit, "arms", arms) != arms and isinstance(bandit.arms, int):
        raise IncentivaError(f"the bandit has {bandit.arms} arms, but the principal has {arms}")
    if is_builtin(type(bandit)):
        return bandit
    return (OwnPricedBandit if hasattr(bandit, "set_price") else BlackBox)(bandit, arms)
