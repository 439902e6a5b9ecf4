"""A bandit written outside the package. Remove `inc.Compiled` and it runs as plain Python."""

import numpy as np

import incentiva as inc


class ExploreThenCommit(inc.Compiled):
    def __init__(self, arms: int, tries: int = 50) -> None:
        self.totals = np.zeros(arms)
        self.exploring_rounds = arms * tries
        self.rounds = 0

    def select(self) -> int:
        if self.rounds < self.exploring_rounds:
            return self.rounds % len(self.totals)
        return int(np.argmax(self.totals))

    def update(self, arm: int, reward: float) -> None:
        if self.rounds < self.exploring_rounds:
            self.totals[arm] += reward
        self.rounds += 1
