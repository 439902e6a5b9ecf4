"""Adaptive Contextual IPA: pay about the estimated price of the wanted action, and let every reply cut."""

import math

import numpy as np

from incentiva.bandits import linear_bandit
from incentiva.compilation.linalg import apply, difference, dot, extent, longest_row
from incentiva.core.contracts import SEVERAL, Bid, Floats, LinearBandit
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_DIM, checked_seed, number, positive, whole
from incentiva.geometry import KnowledgeSet
from incentiva.geometry.pairs import menu_width
from incentiva.primitives.bids import payment_on
from incentiva.primitives.streams import Purpose, Stream
from incentiva.principals.menus.base import KnowingPrincipal, prices_under
from incentiva.principals.menus.change_detector import ChangeDetector
from incentiva.principals.policy import BasePolicy, audit_interval

# An agent who is still learning may stray a little beyond the bound.
_HEADROOM = 1.25
_TIE_BREAK = 1e-10
# A cut further than this many standard deviations from the centroid is not worth its computation.
_USEFUL_CUT = 1.5
_CUTS_A_REPLY = 3
# A probe is this many standard deviations above the estimated price.
_PROBE = 0.25


class AdaptiveContextualPolicy(BasePolicy):
    def __init__(self, dim: int, horizon: int, agent_bound: float, bandit: LinearBandit, rng: Stream) -> None:
        super().__init__()
        self.bandit = bandit
        self.horizon = horizon
        self.agent_bound = agent_bound
        self.knowledge = KnowledgeSet(dim, _HEADROOM * agent_bound, rng)
        self.detector = ChangeDetector()
        # This many standard deviations cover the whole set in few dimensions, and all but a sliver in many.
        self.sure = min(math.sqrt(dim * (dim + 2)) + 0.5, 4.5)
        self.rounds = 0
        #: For how many rounds what is learned now is expected to stay true.
        self.trust = float(horizon)
        self.low_audit_due = self.side_audit_due = 20 * dim
        self.loosening, self.loosened_at = 0.0, 0

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        prices = prices_under(self.knowledge.cloud.centre, menu)
        wanted = self.bandit.select(menu, prices)
        scale = self.agent_bound * extent(menu) / 2
        amount, too_little, is_probe = self._price(menu, prices, wanted, scale)
        tie_break = self._tie_break(menu)
        amount += tie_break
        if is_probe:
            return Bid(wanted, amount, True)
        if self.rounds >= self.low_audit_due and too_little > 0:
            # An overpaid agent never complains, so now and then he is offered too little.
            self.low_audit_due = self.rounds + min(3 * self.rounds, audit_interval(self.horizon, self.rounds))
            return Bid(wanted, too_little, True)
        if self.rounds < self.side_audit_due:
            return Bid(wanted, amount, False)
        # Every other action is offered too little, or else what would leave her as well off. That is free.
        self.side_audit_due = (
            self.rounds + 1 + min(self.rounds, audit_interval(self.horizon, self.rounds) // 2)
        )
        for other in range(len(menu)):
            doubt = self.sure * self.knowledge.cloud.deviation(difference(menu[other], menu[wanted]))
            premium = prices[other] - prices[wanted] - tie_break
            worth = self.bandit.mean(menu[other]) - self.bandit.mean(menu[wanted])
            payments[other] = max(amount + min(max(worth, premium - doubt), premium), 0.0)
        payments[wanted] = amount
        return Bid(SEVERAL, 0.0, False)

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.bandit.update(menu[choice], reward)
        self.rounds += 1
        self.trust = min(self.trust * (1 + self.rounds**-0.7), 1e15)
        scale = self.agent_bound * extent(menu) / 2
        for cuts in range(_CUTS_A_REPLY):
            declined, distance = self._most_telling(menu, payments, bid, choice)
            if distance > _USEFUL_CUT:
                break
            # An audit that found something is repeated at once.
            if distance < -1 and bid.option == SEVERAL:
                self.side_audit_due = self.rounds
            elif distance < -1 and bid.option == choice:
                self.low_audit_due = self.rounds
            # The more he slips, the less surprise it takes for a slip to be the likelier explanation.
            plausible = -distance < max(self.sure + 1.5 - 30 * self.detector.slip_rate(), 2.5)
            lead = payment_on(choice, bid, payments) - payment_on(declined, bid, payments)
            direction = difference(menu[declined], menu[choice])
            if not (plausible and self.knowledge.cut(direction, lead)):
                if cuts > 0:
                    break
                # Only a choice that is far out, in money too, is evidence that he slips.
                forgone = dot(self.knowledge.cloud.centre, direction) - lead
                self._doubt(direction, -distance > 3 * self.sure and forgone > 0.05 * scale)
                return
        self.detector.hear_agreement(bid.amount > 2 * self._tie_break(menu))

    def width(self, menu: Floats) -> float:
        self.knowledge.certify()
        return menu_width(self.knowledge.ellipsoid, menu)

    def _tie_break(self, menu: Floats) -> float:
        return _TIE_BREAK * self.agent_bound * longest_row(menu)

    def _price(self, menu: Floats, prices: Floats, wanted: int, scale: float) -> tuple[float, float, bool]:
        """A payment that beats every rival with fitting caution, one that is surely too little, and whether
        the first is a probe, which he may well refuse.
        """
        cloud = self.knowledge.cloud
        reach = self.sure * cloud.spread() * 4 * scale / self.agent_bound
        # A cut saves about 1/d of the overpayment, for as long as it stays true and no cheaper one comes.
        rounds_ahead = min(self.trust, self.rounds + 1, max(self.horizon - self.rounds, self.rounds / 4))
        leverage = 10 * rounds_ahead / len(cloud.centre)
        amount, too_little, is_probe = 0.0, 0.0, False
        for other in range(len(menu)):
            if other == wanted or prices[other] > reach:
                continue
            lead, deviation = (
                prices[wanted] - prices[other],
                cloud.deviation(difference(menu[other], menu[wanted])),
            )
            gain = self.bandit.mean(menu[wanted]) - prices[wanted] - self.bandit.mean(menu[other])
            # What a refusal would lose is uncertain, so it is never taken to be nil.
            loss = max(gain, 0.0) + 0.02 * scale
            probes = loss < leverage * deviation
            caution = _PROBE
            if not probes:
                # Here a little more money costs as much as the refusals that it prevents.
                odds = loss / (2.5 * deviation) if deviation > 0 else np.inf
                caution = min(math.sqrt(2 * math.log(max(odds, 1.0))), self.sure)
            if lead + caution * deviation > amount:
                amount, is_probe = lead + caution * deviation, probes
            too_little = max(too_little, lead - self.sure * deviation)
        return amount, too_little, is_probe

    def _most_telling(self, menu: Floats, payments: Floats, bid: Bid, choice: int) -> tuple[int, float]:
        """The declined option that cuts deepest, and its cut's distance from the centroid in deviations."""
        cloud = self.knowledge.cloud
        values, longest = apply(menu, cloud.centre), longest_row(menu)
        taken, reach = (
            values[choice] + payment_on(choice, bid, payments),
            _USEFUL_CUT * cloud.spread() * 2 * extent(menu),
        )
        declined, nearest = choice, np.inf
        for other in range(len(menu)):
            lead = taken - values[other] - payment_on(other, bid, payments)
            if other != choice and lead <= reach:
                deviation = cloud.deviation(difference(menu[other], menu[choice]))
                # Among differences as small as rounding errors, a choice says nothing.
                noise = 1e-13 * self.agent_bound * longest
                if (deviation > noise or lead < -10 * noise) and lead / max(deviation, noise) < nearest:
                    declined, nearest = other, lead / max(deviation, noise)
        return declined, nearest

    def _doubt(self, direction: Floats, is_wild: bool) -> None:
        self.contradictions += 1
        if self.detector.hear_contradiction(is_wild):
            dim, length = len(direction), math.sqrt(dot(direction, direction))
            # If the last loosening has only just failed, this one is several times as wide.
            calm = (self.rounds - self.loosened_at) / (10 * dim + 20)
            least = self.sure * self.knowledge.cloud.deviation(direction) / length if length else 0.0
            self.loosening = min(max(least, 4 * self.loosening / (1 + calm**2)), self.agent_bound)
            self.loosened_at = self.rounds
            self.knowledge.loosen(self.loosening)
            if calm > 1:
                # Beliefs that fail again and again, after a time, are those of an agent who drifts.
                self.trust = min(self.trust, self.rounds) / 4
            self.low_audit_due = min(self.low_audit_due, self.rounds + 20)
            self.side_audit_due = min(self.side_audit_due, self.rounds + 20)


class AdaptiveContextualIPA(KnowingPrincipal):
    """The principal to use for one repeated agent and menus of feature vectors.

    Args:
        dim: The number of features.
        horizon: How many rounds are expected. She carries on after them.
        agent_bound: An upper bound on the norm of the agent's preferences.
        noise: The scale of the rewards' noise. The default bandit estimates it if it is not given.
        bandit: As for `ContextualIPA`.
    """

    stops_at_horizon = False

    def __init__(
        self,
        dim: int,
        horizon: int,
        *,
        agent_bound: float = 1.0,
        noise: float | None = None,
        bandit: Spec = "auto-oful",
        seed: int | None = None,
    ) -> None:
        dim, horizon, seed = whole("dim", dim, 1, MAX_DIM), whole("horizon", horizon), checked_seed(seed)
        bound = positive("agent_bound", agent_bound)
        noise = None if noise is None else number("noise", noise, low=0)
        learner = linear_bandit(bandit, dim, seed, horizon=horizon, noise=noise, reward_bound=bound)
        policy = AdaptiveContextualPolicy(dim, horizon, bound, learner, Stream(seed, Purpose.GEOMETRY))
        super().__init__(policy, horizon, dim, bound)
