"""The game loop and its accounts. Every simulation, compiled or not, runs `AgentLoop.play`."""

import numpy as np

from incentiva.compilation import Compiled, inline, is_compilable, linked_late, rarely_runs, without_gil
from incentiva.core.contracts import SEVERAL, Bid, Floats, Ints, Policy, RewardSource
from incentiva.primitives.bids import payment_on
from incentiva.primitives.preferences import write_worths
from incentiva.simulation.game import World
from incentiva.simulation.measures import TRACED, Measures, TracedRound


class ChosenOption(Compiled):
    """The option that the agent chose last, as a `RewardFeed`."""

    def __init__(self, rewards: RewardSource) -> None:
        self.rewards = rewards
        self.option = 0
        self.mean = 0.0

    @inline
    def next_reward(self) -> float:
        return self.rewards.draw(self.option, self.mean)


class AgentLoop(Compiled):
    """A policy at play in a world. `trace` has a row for each round, or none."""

    def __init__(self, world: World, policy: Policy, trace: Floats) -> None:
        self.menus, self.agent, self.principal_rewards = world.menus, world.agent, world.principal_rewards
        self.chosen = ChosenOption(world.rewards)
        self.policy = policy
        self.trace = trace
        self.all_compilable = all(map(is_compilable, (self.chosen, policy)))
        capacity = len(world.menus.menu)
        self.payments = np.zeros(capacity)
        self.means = np.zeros(capacity)
        # The most that the principal could earn this round, μ*.
        self.best_net = 0.0
        self.scored_version = -1
        self.round = self.until = 0
        self.options = 0
        # What one round like the last adds to each account.
        self.gap = self.excess = self.payment = self.agent_value = 0.0
        self.searching = False
        self.gaps = self.excesses = self.search_gaps = self.search_excesses = self.search_rounds = 0.0
        self.paid = self.principal_gross = self.agent_gross = 0.0

    @inline
    @linked_late
    def play(self) -> None:
        """Play on until `until` rounds have been played."""
        policy, payments, until = self.policy, self.payments, self.until
        tracing = len(self.trace) > 0
        menu = self.menus.menu
        # A steady agent answers the same bid in the same way, so a streak is booked once, at its end.
        steady = self.agent.is_steady and menu.shape[1] == 0
        takes_short_cuts = steady and not tracing and self.all_compilable
        last, streak_began = Bid(SEVERAL, 0.0, False), self.round
        now = self.round
        while now < until:
            if not steady or now == 0:
                self._begin_round()
                menu = self.menus.menu[: self.options]
            bid = policy.propose(menu, payments)
            if bid != last or not steady or bid.option == SEVERAL:
                self._hear_reply(len(menu), bid, now - streak_began)
                last, streak_began = bid, now
            reward = self.chosen.next_reward()
            if tracing:
                self._record(now, len(menu), bid, reward)
            policy.learn(menu, payments, bid, self.chosen.option, reward)
            now += 1
            if takes_short_cuts and self.chosen.option == bid.option:
                now += policy.repeat(bid, self.chosen, until - now)
        self._book(until - streak_began)
        self.round = until

    @without_gil
    def play_through(self, checkpoints: Ints, totals: Floats) -> None:
        """Play to each checkpoint in turn, and write the `Measures` there in a row of `totals`."""
        for index in range(len(checkpoints)):
            self.until = checkpoints[index]
            self.play()
            row, measures = totals[index], self._measures()
            for column in range(len(measures)):
                row[column] = measures[column]

    @inline
    def _measures(self) -> Measures:
        return Measures(
            regret=self.gaps + self.excesses,
            action_regret=self.gaps,
            search_regret=self.search_gaps + self.search_excesses,
            wrong_choice_regret=self.gaps - self.search_gaps,
            overpayment_regret=self.excesses - self.search_excesses,
            search_rounds=self.search_rounds,
            paid=self.paid,
            principal_utility=self.principal_gross - self.paid,
            agent_utility=self.agent_gross + self.paid,
            welfare=self.principal_gross + self.agent_gross,
            contradictions=float(self.policy.contradictions),
            width=self.policy.width(self.menus.menu[: self.options]),
            loss_percent=np.nan,
            missed_percent=np.nan,
        )

    def _begin_round(self) -> None:
        rarely_runs()
        self.options = self.menus.deal()
        menu = self.menus.menu[: self.options]
        self.agent.meet(menu)
        benchmark = self.agent.benchmark
        if benchmark.version != self.scored_version:
            # Lemmas 1 and 2: the best round pays the price of the option with the best mean net of price.
            write_worths(self.means, self.principal_rewards, menu)
            best = -np.inf
            for option in range(len(menu)):
                best = max(best, self.means[option] - benchmark.price(option))
            self.best_net, self.scored_version = best, benchmark.version

    def _hear_reply(self, options: int, bid: Bid, streak: int) -> None:
        rarely_runs()
        self._book(streak)
        choice = self.agent.choose(self.menus.menu[:options], self.payments, bid)
        price = self.agent.benchmark.price(choice)
        self.chosen.option, self.chosen.mean, self.searching = choice, self.means[choice], bid.searching
        self.payment = payment_on(choice, bid, self.payments)
        self.gap = self.best_net - (self.chosen.mean - price)
        self.excess = self.payment - price
        self.agent_value = self.agent.preferences.values[choice]

    @inline
    def _book(self, rounds: int) -> None:
        self.gaps += rounds * self.gap
        self.excesses += rounds * self.excess
        self.paid += rounds * self.payment
        self.principal_gross += rounds * self.chosen.mean
        self.agent_gross += rounds * self.agent_value
        if self.searching:
            self.search_gaps += rounds * self.gap
            self.search_excesses += rounds * self.excess
            self.search_rounds += rounds

    def _record(self, now: int, options: int, bid: Bid, reward: float) -> None:
        rarely_runs()
        row = self.trace[now]
        traced = TracedRound(
            options=float(options),
            choice=float(self.chosen.option),
            reward=reward,
            paid=self.payment,
            searching=1.0 if bid.searching else 0.0,
            regret=self.gap + self.excess,
            action_regret=self.gap,
        )
        for column, value in enumerate(traced):
            row[column] = value
        for option in range(options):
            row[len(TRACED) + option] = payment_on(option, bid, self.payments)
