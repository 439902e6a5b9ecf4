"""Adaptive Contextual IPA: pay about the estimated price of the wanted action, and let every reply cut."""

import math

import numpy as np

from incentiva.bandits import linear_bandit
from incentiva.compilation import inline
from incentiva.compilation.linalg import apply, difference, extent, largest, longest_row
from incentiva.core.contracts import SEVERAL, Bid, Floats, LinearBandit
from incentiva.core.parts import Spec
from incentiva.core.validation import MAX_DIM, checked_seed, number, positive, whole
from incentiva.geometry import KnowledgeSet
from incentiva.geometry.pairs import menu_width
from incentiva.primitives.bids import payment_on
from incentiva.primitives.streams import Purpose, Stream
from incentiva.principals.menus.base import KnowingPrincipal, prices_under
from incentiva.principals.menus.belief import Belief
from incentiva.principals.menus.policy import KnowingPolicy
from incentiva.principals.menus.tracker import HOPELESS_LEAD, Tracker
from incentiva.principals.policy import PROMPT_AUDIT, audit_interval, next_side_audit, rounds_left

# An agent who is still learning may stray a little beyond the bound.
_HEADROOM = 1.25
# As a share of the largest value on a menu: enough to break a tie, and too little to matter.
_TIE_BREAK = 1e-11
# As the same share, differences this small are rounding errors, and a choice between them says nothing, unless
# it goes against the estimate by many times as much.
_ROUNDING = 1e-13
_CLEAR_OF_ROUNDING = 10
# With features in mixed units the bound allows absurd values, so they count as at most this many ceilings.
_MOST_CEILINGS = 1e6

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

# A cut is believed up to this far beyond `sure`.
_PLAUSIBLE_MARGIN = 1.5

# Features in large units make the bound allow absurd prices, so payments have a ceiling. It starts at this
# share of `agent_bound`, keeps up with a share of the range of the rewards, and grows when it is refused.
_FIRST_CEILING = 1e-4
_CEILING_SHARE = 0.5
_CEILING_GROWTH = 3
# No offer could test a doubt of more than this many ceilings, and noisy replies would inflate it without end.
_WIDEST_DOUBT = 2

# An action whose price is overestimated would never be wanted, and so never be probed. So in one round of this
# many, the bandit is told prices that are this many deviations lower.
_HOPEFUL_EVERY, _HOPE = 16, 2

# A probe teaches little unless the doubt is this many times the agent's temperature.
_WORTH_PROBING = 1.5
# One margin alone could not tell a high temperature from a high price, so margins alternate by this many
# temperatures. That adds a few percent to their cost.
_DITHER = 0.7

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


class AdaptiveContextualPolicy(KnowingPolicy):
    """Offers follow `belief`. It mirrors the knowledge set until a reply contradicts that, and then takes over."""

    def __init__(self, dim: int, horizon: int, agent_bound: float, bandit: LinearBandit, rng: Stream) -> None:
        super().__init__(KnowledgeSet(dim, _HEADROOM * agent_bound, rng))
        self.bandit = bandit
        self.horizon = horizon
        self.agent_bound = agent_bound
        self.belief = Belief(self.knowledge.cloud.centre, self.knowledge.cloud.frame)
        self.tracker = Tracker(self.belief)
        self.ceiling = _FIRST_CEILING * agent_bound
        self.least_reward, self.most_reward = math.inf, -math.inf
        # This many standard deviations cover the whole set in few dimensions, and all but a sliver in many.
        self.sure = min(math.sqrt(dim * (dim + 2)) + _SURE_MARGIN, _SUREST)
        self.rounds = 0
        #: For how many rounds what is learned now is expected to stay true.
        self.trust = float(horizon)
        self.low_audit_due = self.side_audit_due = _SETTLING_ROUNDS_PER_DIM * dim

    def propose(self, menu: Floats, payments: Floats) -> Bid:
        prices = prices_under(self.belief.centre, menu)
        wanted = self._select(menu, prices)
        amount, too_little, is_probe = self._price(menu, prices, wanted)
        tie_break = _TIE_BREAK * self._largest_value(menu)
        amount += tie_break
        if is_probe or amount >= self.ceiling:
            return Bid(wanted, min(amount, self.ceiling), True)
        if self.rounds >= self.low_audit_due and too_little > 0:
            # An overpaid agent never complains, so now and then the offer is too low.
            gap = min(_LOW_AUDIT_GAP * self.rounds, audit_interval(self.horizon, self.rounds))
            self.low_audit_due = self.rounds + gap
            return Bid(wanted, too_little, True)
        if self.tracker.allowance > 0:
            return Bid(wanted, amount + self.tracker.generosity(self._scale(extent(menu))), True)
        if self.rounds < self.side_audit_due:
            return Bid(wanted, amount, False)
        # Every other action is offered too little, or else what would leave the principal as well off. That is free.
        self.side_audit_due = next_side_audit(self.horizon, self.rounds)
        for other in range(len(menu)):
            doubt = self._doubt(self.belief.deviation(menu[other], menu[wanted]))
            premium = prices[other] - prices[wanted] - tie_break
            worth = self.bandit.mean(menu[other]) - self.bandit.mean(menu[wanted])
            payments[other] = min(max(amount + min(max(worth, premium - doubt), premium), 0.0), self.ceiling)
        payments[wanted] = amount
        return Bid(SEVERAL, 0.0, False)

    def learn(self, menu: Floats, payments: Floats, bid: Bid, choice: int, reward: float) -> None:
        self.bandit.update(menu[choice], reward)
        self.rounds += 1
        self.trust = min(self.trust * (1 + self.rounds**-_TRUST_DECAY), _MOST_TRUST)
        if choice != bid.option and bid.amount >= self.ceiling:
            self.ceiling *= _CEILING_GROWTH
        self.least_reward, self.most_reward = min(self.least_reward, reward), max(self.most_reward, reward)
        self.ceiling = max(self.ceiling, _CEILING_SHARE * (self.most_reward - self.least_reward))
        if self.contradictions:
            self._track(menu, payments, bid, choice)
        elif not self._cut(menu, payments, bid, choice):
            self.contradictions, self.sure = 1, _SUREST
            self._repeat_audit(bid, choice)

    def width(self, menu: Floats) -> float:
        if not self.contradictions:
            self.knowledge.certify()
            return menu_width(self.knowledge.ellipsoid, menu)
        widest = 0.0
        for option in range(len(menu)):
            widest = max(widest, self.belief.deviation(menu[option], menu[0]))
        return 2 * self.sure * widest

    @inline
    def _largest_value(self, menu: Floats) -> float:
        return min(self.agent_bound * longest_row(menu), _MOST_CEILINGS * self.ceiling)

    @inline
    def _scale(self, size: float) -> float:
        """About half the range of the agent's values on a menu whose `extent` is `size`."""
        return min(self.agent_bound * size / 2, self.ceiling)

    @inline
    def _doubt(self, deviation: float) -> float:
        """How far behind an option must be, for the agent surely not to take it."""
        return self.sure * deviation + HOPELESS_LEAD * self.belief.temperature

    def _select(self, menu: Floats, prices: Floats) -> int:
        """The bandit's choice. No price is believed to be above the ceiling before that has been refused."""
        is_hopeful = self.rounds % _HOPEFUL_EVERY == _HOPEFUL_EVERY - 1
        if not is_hopeful and largest(prices) <= self.ceiling:
            return self.bandit.select(menu, prices)
        told, free = prices.copy(), 0
        while prices[free] > 0:
            free += 1
        for option in range(len(told)):
            if is_hopeful:
                told[option] -= _HOPE * self.belief.deviation(menu[option], menu[free])
            told[option] = min(max(told[option], 0.0), self.ceiling)
        return self.bandit.select(menu, told)

    def _price(self, menu: Floats, prices: Floats, wanted: int) -> tuple[float, float, bool]:
        """A payment that beats every rival with fitting caution, one that is surely too little, and whether
        the first is a probe, which the agent may well refuse.
        """
        belief, size = self.belief, extent(menu)
        scale, temperature = self._scale(size), belief.temperature
        # Two actions are at most 2·extent apart, so no dearer option can be a rival.
        reach = self._doubt(belief.spread() * 2 * size)
        # A cut pays back for as long as it stays true and no cheaper one comes.
        rounds_ahead = min(self.trust, self.rounds + 1, rounds_left(self.horizon, self.rounds))
        leverage = _CUT_SAVING * rounds_ahead / len(belief.centre)
        net = self.bandit.mean(menu[wanted]) - prices[wanted]
        amount, too_little, is_probe = 0.0, 0.0, False
        for other in range(len(menu)):
            if other == wanted or prices[other] > reach:
                continue
            lead, deviation = prices[wanted] - prices[other], belief.deviation(menu[other], menu[wanted])
            loss = max(net - self.bandit.mean(menu[other]), 0.0) + _LEAST_LOSS * scale
            probes = loss < leverage * deviation and deviation > _WORTH_PROBING * temperature
            margin = _PROBE * deviation
            if not probes:
                # z = √(2·log(loss / (√(2π)·deviation))) minimises z·deviation + loss·P(refusal).
                odds = loss / (_ROOT_TWO_PI * deviation) if deviation > 0 else np.inf
                margin = deviation * min(math.sqrt(2 * math.log(max(odds, 1.0))), self.sure)
                if temperature > 0 and loss > 0:
                    margin = math.hypot(margin, self._noise_margin(loss))
            if lead + margin > amount:
                amount, is_probe = lead + margin, probes
            too_little = max(too_little, lead - self._doubt(deviation))
        return amount, too_little, is_probe

    def _noise_margin(self, loss: float) -> float:
        """The margin that balances its own cost against refusals that lose `loss`."""
        temperature = self.belief.temperature
        odds = max(loss / temperature, 1.0)
        # Against logit noise, the best margin z·temperature has exp(z) + z + 1 = odds.
        best = math.log(max(odds - 1 - math.log(odds), 1.0))
        return temperature * max(best + _DITHER * (1 if self.rounds % 2 else -1), 0.0)

    def _cut(self, menu: Floats, payments: Floats, bid: Bid, choice: int) -> bool:
        """Cut the knowledge set by a reply. Returns whether the reply is consistent with it."""
        for cuts in range(_CUTS_A_REPLY):
            declined, distance = self._most_telling(menu, payments, bid, choice)
            if distance > _USEFUL_CUT:
                break
            if distance < -_SURPRISE:
                self._repeat_audit(bid, choice)
            lead = payment_on(choice, bid, payments) - payment_on(declined, bid, payments)
            plausible = -distance < self.sure + _PLAUSIBLE_MARGIN
            if not (plausible and self.knowledge.cut(difference(menu[declined], menu[choice]), lead)):
                return cuts > 0
            self.belief.adopt(self.knowledge.cloud.centre, self.knowledge.cloud.frame)
        return True

    def _most_telling(self, menu: Floats, payments: Floats, bid: Bid, choice: int) -> tuple[int, float]:
        """The declined option that cuts deepest, and its cut's distance from the centroid in deviations."""
        values = apply(menu, self.belief.centre)
        taken = values[choice] + payment_on(choice, bid, payments)
        reach = _USEFUL_CUT * self.belief.spread() * 2 * extent(menu)
        declined, nearest = choice, np.inf
        for other in range(len(menu)):
            lead = taken - values[other] - payment_on(other, bid, payments)
            if other != choice and lead <= reach:
                deviation = self.belief.deviation(menu[other], menu[choice])
                noise = _ROUNDING * self._largest_value(menu)
                is_telling = deviation > noise or lead < -_CLEAR_OF_ROUNDING * noise
                if is_telling and lead / max(deviation, noise) < nearest:
                    declined, nearest = other, lead / max(deviation, noise)
        return declined, nearest

    def _track(self, menu: Floats, payments: Floats, bid: Bid, choice: int) -> None:
        """Learn from an agent who is not always greedy on the same preferences."""
        scale = self._scale(extent(menu))
        if scale == 0:
            return
        limit = _WIDEST_DOUBT * self.ceiling
        if self.belief.spread() * 2 * extent(menu) > limit:
            for other in range(len(menu)):
                if self.belief.deviation(menu[other], menu[choice]) > limit:
                    self.belief.restrain(difference(menu[other], menu[choice]), limit)
        if self.tracker.hear(menu, payments, bid, choice, scale, self.rounds):
            self.contradictions += 1
            self._repeat_audit(bid, choice)
        # Choices that are all but random would raise the temperature without end.
        self.belief.temperature = min(self.belief.temperature, self.ceiling)
        if self.tracker.failed_at == self.rounds:
            if self.tracker.had_held:
                self.trust = min(self.trust, self.rounds) / _TRUST_LOST
            self.low_audit_due = min(self.low_audit_due, self.rounds + PROMPT_AUDIT)
            self.side_audit_due = min(self.side_audit_due, self.rounds + PROMPT_AUDIT)

    def _repeat_audit(self, bid: Bid, choice: int) -> None:
        if bid.option == SEVERAL:
            self.side_audit_due = self.rounds
        elif bid.option == choice:
            self.low_audit_due = self.rounds


class AdaptiveContextualIPA(KnowingPrincipal):
    """The principal to use for one repeated agent and menus of feature vectors.

    Args:
        dim: The number of features.
        horizon: How many rounds are expected. The principal carries on after them.
        agent_bound: An upper bound on the norm of the agent's preferences. A loose one costs little.
        noise: The scale of the rewards' noise. The default bandit estimates it if it is not given.
        bandit: As for `ContextualIPA`.
    """

    stops_at_horizon = False
    model_version = 2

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

    @property
    def agent_estimate(self) -> Floats:
        """The estimate of the agent's preferences, ŝ."""
        return self.policy.belief.centre.copy()

    @property
    def half_spaces(self) -> tuple[Floats, Floats]:
        """(normals, offsets): the preferences lie where normals @ s ≤ offsets.

        After a contradiction, this is a box that probably holds them.
        """
        if not self.contradictions:
            return super().half_spaces
        axes, deviations, _ = np.linalg.svd(self.policy.belief.frame)
        normals = np.vstack([axes.T, -axes.T])
        return normals, normals @ self.agent_estimate + self.policy.sure * np.tile(deviations, 2)
