"""Adaptive Contextual IPA: pay about the estimated price of the wanted action, and let every reply cut."""

import math

import numpy as np

from incentiva.bandits import linear_bandit
from incentiva.compilation.linalg import apply, difference, dot, extent, longest_row
from incentiva.core.contracts import SEVERAL, Bid, Floats, LinearBandit
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_DIM, checked_seed, number, positive, whole
from incentiva.geometry import KnowledgeSet
from incentiva.primitives.bids import payment_on
from incentiva.primitives.streams import Purpose, Stream
from incentiva.principals.menus.base import KnowingPrincipal, prices_under
from incentiva.principals.menus.change_detector import ChangeDetector
from incentiva.principals.menus.policy import KnowingPolicy
from incentiva.principals.policy import PROMPT_AUDIT, audit_interval, next_side_audit, rounds_left

# An agent who is still learning may stray a little beyond the bound.
_HEADROOM = 1.25
# As a share of the largest value on a menu: enough to break a tie, and too little to matter.
_TIE_BREAK = 1e-10
# As the same share, differences this small are rounding errors, and a choice between them says nothing, unless
# it goes against the estimate by many times as much.
_ROUNDING = 1e-13
_CLEAR_OF_ROUNDING = 10

# Distances below are in standard deviations of the knowledge set.
# A convex set lies within √(d·(d + 2)) of its centroid, and a margin allows for the cloud's error. In many
# dimensions all but a sliver lies far closer.
_SURE_MARGIN = 0.5
_SUREST = 4.5
# A cut further than this from the centroid is not worth its computation.
_USEFUL_CUT = 1.5
# A reply rules on every declined option, but the few deepest cuts say nearly all of it.
_CUTS_A_REPLY = 3
# An audit whose cut is this far past the centroid has found something, and is repeated at once.
_SURPRISE = 1

# A probe is this far above the estimated price, because a refusal costs more than a little overpayment.
_PROBE = 0.25
# A cut saves about this many deviations over d in each round ahead, on all the menus that it bears on.
_CUT_SAVING = 10
# What a refusal would lose is uncertain, so this share of the menu's range of values is added to it.
_LEAST_LOSS = 0.02
# √(2π), roughly. A margin of z costs as much as the refusals it prevents where loss·φ(z) = deviation.
_ROOT_TWO_PI = 2.5

# A cut is believed up to this far beyond `sure`. The more the agent slips, the less surprise it takes for a slip
# to be the likelier explanation, so the limit falls with the slip rate, down to a floor.
_PLAUSIBLE_MARGIN = 1.5
_PLAUSIBLE_PER_SLIP_RATE = 30
_ALWAYS_PLAUSIBLE = 2.5
# A choice counts as a slip only if it is this many times `sure` out, and forgoes this share of the range of values.
_WILD_DISTANCE = 3
_WILD_LOSS = 0.05

# The first audits wait this many rounds a dimension, until the set is small enough to have missed something.
_SETTLING_ROUNDS_PER_DIM = 20
# Audits that cost a refusal come at gaps of this many times the rounds so far, up to `audit_interval`.
_LOW_AUDIT_GAP = 3
# Trust grows by the share t^-0.7 in round t: faster than t itself, so that a calm agent wins it back. The cap
# keeps it finite.
_TRUST_DECAY = 0.7
_MOST_TRUST = 1e15
# Beliefs that fail again and again, after a time, are those of an agent who drifts. Trust is divided by this.
_TRUST_LOST = 4
# About how many rounds it takes to learn again after a loosening. One that fails sooner was too narrow, so the
# next is up to _LOOSENING_GROWTH times as wide.
_RELEARNING_ROUNDS_PER_DIM, _RELEARNING_ROUNDS = 10, 20
_LOOSENING_GROWTH = 4


class AdaptiveContextualPolicy(KnowingPolicy):
    def __init__(self, dim: int, horizon: int, agent_bound: float, bandit: LinearBandit, rng: Stream) -> None:
        super().__init__(KnowledgeSet(dim, _HEADROOM * agent_bound, rng))
        self.bandit = bandit
        self.horizon = horizon
        self.agent_bound = agent_bound
        self.detector = ChangeDetector()
        # This many standard deviations cover the whole set in few dimensions, and all but a sliver in many.
        self.sure = min(math.sqrt(dim * (dim + 2)) + _SURE_MARGIN, _SUREST)
        self.rounds = 0
        #: For how many rounds what is learned now is expected to stay true.
        self.trust = float(horizon)
        self.low_audit_due = self.side_audit_due = _SETTLING_ROUNDS_PER_DIM * dim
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
            # An overpaid agent never complains, so now and then the offer is too low.
            gap = min(_LOW_AUDIT_GAP * self.rounds, audit_interval(self.horizon, self.rounds))
            self.low_audit_due = self.rounds + gap
            return Bid(wanted, too_little, True)
        if self.rounds < self.side_audit_due:
            return Bid(wanted, amount, False)
        # Every other action is offered too little, or else what would leave the principal as well off. That is free.
        self.side_audit_due = next_side_audit(self.horizon, self.rounds)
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
        self.trust = min(self.trust * (1 + self.rounds**-_TRUST_DECAY), _MOST_TRUST)
        scale = self.agent_bound * extent(menu) / 2
        for cuts in range(_CUTS_A_REPLY):
            declined, distance = self._most_telling(menu, payments, bid, choice)
            if distance > _USEFUL_CUT:
                break
            if distance < -_SURPRISE and bid.option == SEVERAL:
                self.side_audit_due = self.rounds
            elif distance < -_SURPRISE and bid.option == choice:
                self.low_audit_due = self.rounds
            limit = self.sure + _PLAUSIBLE_MARGIN - _PLAUSIBLE_PER_SLIP_RATE * self.detector.slip_rate()
            plausible = -distance < max(limit, _ALWAYS_PLAUSIBLE)
            lead = payment_on(choice, bid, payments) - payment_on(declined, bid, payments)
            direction = difference(menu[declined], menu[choice])
            if not (plausible and self.knowledge.cut(direction, lead)):
                if cuts > 0:
                    break
                forgone = dot(self.knowledge.cloud.centre, direction) - lead
                is_wild = -distance > _WILD_DISTANCE * self.sure and forgone > _WILD_LOSS * scale
                self._doubt(direction, is_wild)
                return
        self.detector.hear_agreement(bid.amount > 2 * self._tie_break(menu))

    def _tie_break(self, menu: Floats) -> float:
        return _TIE_BREAK * self.agent_bound * longest_row(menu)

    def _price(self, menu: Floats, prices: Floats, wanted: int, scale: float) -> tuple[float, float, bool]:
        """A payment that beats every rival with fitting caution, one that is surely too little, and whether
        the first is a probe, which the agent may well refuse.
        """
        cloud = self.knowledge.cloud
        # Two actions are at most 2·extent = 4·scale / agent_bound apart, so no dearer option can be a rival.
        reach = self.sure * cloud.spread() * 4 * scale / self.agent_bound
        # A cut pays back for as long as it stays true and no cheaper one comes.
        rounds_ahead = min(self.trust, self.rounds + 1, rounds_left(self.horizon, self.rounds))
        leverage = _CUT_SAVING * rounds_ahead / len(cloud.centre)
        amount, too_little, is_probe = 0.0, 0.0, False
        for other in range(len(menu)):
            if other == wanted or prices[other] > reach:
                continue
            lead, deviation = (
                prices[wanted] - prices[other],
                cloud.deviation(difference(menu[other], menu[wanted])),
            )
            gain = self.bandit.mean(menu[wanted]) - prices[wanted] - self.bandit.mean(menu[other])
            loss = max(gain, 0.0) + _LEAST_LOSS * scale
            probes = loss < leverage * deviation
            caution = _PROBE
            if not probes:
                # z = √(2·log(loss / (√(2π)·deviation))) minimises z·deviation + loss·P(refusal).
                odds = loss / (_ROOT_TWO_PI * deviation) if deviation > 0 else np.inf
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
                noise = _ROUNDING * self.agent_bound * longest
                is_telling = deviation > noise or lead < -_CLEAR_OF_ROUNDING * noise
                if is_telling and lead / max(deviation, noise) < nearest:
                    declined, nearest = other, lead / max(deviation, noise)
        return declined, nearest

    def _doubt(self, direction: Floats, is_wild: bool) -> None:
        self.contradictions += 1
        if self.detector.hear_contradiction(is_wild):
            dim, length = len(direction), math.sqrt(dot(direction, direction))
            calm = (self.rounds - self.loosened_at) / (_RELEARNING_ROUNDS_PER_DIM * dim + _RELEARNING_ROUNDS)
            least = self.sure * self.knowledge.cloud.deviation(direction) / length if length else 0.0
            grown = _LOOSENING_GROWTH * self.loosening / (1 + calm**2)
            self.loosening = min(max(least, grown), self.agent_bound)
            self.loosened_at = self.rounds
            self.knowledge.loosen(self.loosening)
            if calm > 1:
                self.trust = min(self.trust, self.rounds) / _TRUST_LOST
            self.low_audit_due = min(self.low_audit_due, self.rounds + PROMPT_AUDIT)
            self.side_audit_due = min(self.side_audit_due, self.rounds + PROMPT_AUDIT)


class AdaptiveContextualIPA(KnowingPrincipal):
    """The principal to use for one repeated agent and menus of feature vectors.

    Args:
        dim: The number of features.
        horizon: How many rounds are expected. The principal carries on after them.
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
