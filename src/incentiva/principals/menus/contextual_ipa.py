"""Contextual IPA (Algorithm 2): search while a price is uncertain, else pay for a bandit's choice."""

from incentiva.bandits import linear_bandit
from incentiva.compilation.arrays import scratch
from incentiva.compilation.linalg import difference, dot, longest_row
from incentiva.core.contracts import SEVERAL, Bid, Floats, LinearBandit
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_DIM, checked_seed, number, positive, whole
from incentiva.geometry import KnowledgeSet, ProjectedVolume
from incentiva.geometry.pairs import widest_pair
from incentiva.geometry.projected_volume import paper_thinness
from incentiva.primitives.rounding import rounding_of_sum
from incentiva.primitives.streams import Purpose, Stream
from incentiva.principals.menus.base import KnowingPrincipal, write_prices
from incentiva.principals.menus.policy import KnowingPolicy

# As a share of the largest value on a menu, floating point certifies no width below this.
_FINEST = 1e-11
# In units of agent_bound·‖a‖. No price exceeds 2, so with this on two actions the agent takes one of them.
_SEARCH_PAYMENT = 3


class ContextualIPAPolicy(KnowingPolicy):
    def __init__(self, dim: int, horizon: int, agent_bound: float, bandit: LinearBandit, rng: Stream) -> None:
        super().__init__(KnowledgeSet(dim, agent_bound, rng))
        self.bandit = bandit
        self.horizon = horizon
        self.agent_bound = agent_bound
        self.search = ProjectedVolume(self.knowledge, agent_bound * paper_thinness(dim, horizon))
        self.longest_action = 0.0

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        longest = longest_row(menu)
        self.longest_action = max(self.longest_action, longest)
        # The paper's 2/T, in the user's units. Actions that are all zero have no units.
        scale = min(self.longest_action, 1.0) if self.longest_action else 1.0
        margin = self.agent_bound * max(2 * scale / self.horizon, _FINEST * longest)
        self.knowledge.certify()
        first, second = widest_pair(self.knowledge.ellipsoid, menu, margin)
        if first < 0:
            prices = scratch(len(menu))
            write_prices(prices, self.knowledge.cloud.centre, menu)
            wanted = self.bandit.select(menu, prices)
            return Bid(wanted, prices[wanted] + margin, False)

        # The two are equally good under the estimate, so the agent's choice cuts through it.
        base = _SEARCH_PAYMENT * self.agent_bound * longest
        lead = dot(self.search.estimate, difference(menu[first], menu[second]))
        for option in range(len(menu)):
            payments[option] = 0.0
        payments[first], payments[second] = base + max(-lead, 0.0), base + max(lead, 0.0)
        return Bid(SEVERAL, 0.0, True)

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        if not bid.searching:
            self.bandit.update(menu[choice], reward)
            if choice != bid.option:
                self.contradictions += 1
                self._rule_out(menu, bid.option, bid.amount, choice, 0.0)
        elif payments[choice] == 0:
            self.contradictions += 1  # No point of the ball explains this, so it says nothing about the set.
        else:
            for other in range(len(menu)):
                if other != choice and payments[other] > 0:
                    self.contradictions += not self._rule_out(
                        menu, other, payments[other], choice, payments[choice]
                    )

    def _rule_out(self, menu: Floats, declined: int, forgone: float, choice: int, paid: float) -> bool:
        """Cut off the preferences under which `declined` would have won. If that is all, start again."""
        rounding = rounding_of_sum(menu.shape[1]) * (paid + forgone)
        if self.search.cut(difference(menu[declined], menu[choice]), paid - forgone + rounding):
            return True
        self.search.reset()
        return False


class ContextualIPA(KnowingPrincipal):
    """The paper's principal for menus of feature vectors.

    Args:
        dim: The number of features, d.
        horizon: The number of rounds, T. There are no offers after it.
        bandit: A name ("cw-oful", "oful", "linear-thompson"), a class, or a ready bandit, which is copied.
        agent_bound: An upper bound on the norm of the agent's preferences, ‖s‖.
        noise: The scale of the rewards' noise.
    """

    def __init__(
        self,
        dim: int,
        horizon: int,
        *,
        bandit: Spec = "cw-oful",
        agent_bound: float = 1.0,
        noise: float = 1.0,
        seed: int | None = None,
    ) -> None:
        dim, horizon, seed = whole("dim", dim, 1, MAX_DIM), whole("horizon", horizon), checked_seed(seed)
        bound, noise = positive("agent_bound", agent_bound), number("noise", noise, low=0)
        learner = linear_bandit(bandit, dim, seed, horizon=horizon, noise=noise, reward_bound=bound)
        policy = ContextualIPAPolicy(dim, horizon, bound, learner, Stream(seed, Purpose.GEOMETRY))
        super().__init__(policy, horizon, dim, bound)
