"""Bandits: they learn the principal's rewards, and know nothing of the agent."""

from incentiva.bandits.auto_moss import AutoMOSS
from incentiva.bandits.auto_oful import AutoOFUL
from incentiva.bandits.kl_ucb import KLUCB
from incentiva.bandits.linear_thompson import LinearThompson
from incentiva.bandits.moss import MOSS
from incentiva.bandits.oful import CWOFUL, OFUL
from incentiva.bandits.own import BlackBox, OwnLinearBandit, OwnPricedBandit
from incentiva.bandits.retaught import Retaught
from incentiva.bandits.river import RiverPolicy
from incentiva.bandits.thompson import Thompson
from incentiva.bandits.ucb import UCB
from incentiva.core.contracts import LinearBandit, PricedBandit
from incentiva.core.errors import IncentivaError
from incentiva.core.parts import Registry, Spec, is_builtin, parameters, require_methods
from incentiva.primitives.streams import Purpose, Stream, build_seeded

__all__ = ["CWOFUL", "KLUCB", "MOSS", "OFUL", "UCB", "AutoMOSS", "AutoOFUL", "LinearThompson", "Thompson"]

BANDITS: Registry = {"ucb": UCB, "thompson": Thompson, "kl-ucb": KLUCB, "moss": MOSS, "auto-moss": AutoMOSS}
LINEAR_BANDITS: Registry = {
    "cw-oful": CWOFUL,
    "oful": OFUL,
    "linear-thompson": LinearThompson,
    "auto-oful": AutoOFUL,
}


def priced_bandit(spec: Spec, arms: int, seed: int, **facts: object) -> PricedBandit:
    """The bandit that `spec` names, behind the `PricedBandit` contract."""
    bandit = build_seeded("bandit", spec, BANDITS, seed, Purpose.BANDIT, arms=arms, **facts)
    if hasattr(bandit, "pull") and not hasattr(bandit, "select"):
        rng, max_payment = Stream(seed, Purpose.BANDIT), facts.get("reward_bound", 1.0)
        return BlackBox(RiverPolicy(bandit, arms, rng, max_payment), arms)
    require_methods("bandit for fixed arms", bandit, "select", "update")
    if parameters(bandit.select):
        raise IncentivaError(
            f"{type(bandit).__name__} is no bandit for fixed arms: its select() takes arguments"
        )
    if getattr(bandit, "arms", arms) != arms and isinstance(bandit.arms, int):
        raise IncentivaError(f"the bandit has {bandit.arms} arms, but the principal has {arms}")
    if is_builtin(type(bandit)):
        return bandit
    return (OwnPricedBandit if hasattr(bandit, "set_price") else BlackBox)(bandit, arms)


def repriced_bandit(spec: Spec, arms: int, seed: int, **facts: object) -> PricedBandit:
    """As `priced_bandit`, for a principal that keeps revising its prices."""
    bandit = priced_bandit(spec, arms, seed, **facts)
    return Retaught(bandit.inner, arms) if type(bandit) is BlackBox else bandit


def linear_bandit(spec: Spec, dim: int, seed: int, **facts: object) -> LinearBandit:
    """The bandit that `spec` names, behind the `LinearBandit` contract."""
    bandit = build_seeded("linear bandit", spec, LINEAR_BANDITS, seed, Purpose.BANDIT, dim=dim, **facts)
    require_methods("linear bandit", bandit, "select", "update")
    if not parameters(bandit.select):
        raise IncentivaError(f"{type(bandit).__name__} is no linear bandit: it needs select(actions, prices)")
    if not is_builtin(type(bandit)):
        return OwnLinearBandit(bandit, dim)
    if bandit.dim != dim:
        raise IncentivaError(f"the bandit has dim = {bandit.dim}, but the principal has {dim}")
    return bandit
