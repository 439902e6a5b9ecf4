"""Arms kept in order of their scores."""

import numpy as np

from incentiva.compilation import Compiled, inline, rarely_runs


class Ranking(Compiled):
    """A tournament tree. All scores start infinite, and the lowest arm wins a tie.

    A new score costs O(log K), or O(1) when it leaves the leader ahead of the runner-up.
    """

    def __init__(self, arms: int) -> None:
        self.leaves = 1 << (arms - 1).bit_length()
        # Node n has children 2n and 2n + 1, and holds the best score below it and that score's arm.
        self.scores = np.full(2 * self.leaves, -np.inf)
        self.winners = np.zeros(2 * self.leaves, np.int64)
        width = 1
        while width <= self.leaves:
            first_arms = np.arange(width) * (self.leaves // width)
            self.winners[width : 2 * width] = first_arms
            self.scores[width : 2 * width][first_arms < arms] = np.inf
            width *= 2
        self.leader = 0
        self.leader_score = np.inf
        self.runner_up_score = np.inf

    @inline
    def set_score(self, arm: int, score: float) -> None:
        if arm == self.leader and score > self.runner_up_score:
            # The tree is told later, when it matters.
            self.leader_score = score
        else:
            self._reorder(arm, score)

    def _reorder(self, arm: int, score: float) -> None:
        rarely_runs()
        if arm != self.leader:
            self._replay(self.leader, self.leader_score)
        self._replay(arm, score)
        self.leader, self.leader_score = self.winners[1], self.scores[1]
        runner_up = -np.inf
        node = np.uint64(self.leaves + self.leader)
        while node > 1:
            runner_up = max(runner_up, self.scores[node ^ np.uint64(1)])
            node >>= np.uint64(1)
        self.runner_up_score = runner_up

    @inline
    def _replay(self, arm: int, score: float) -> None:
        """Play the matches from an arm's leaf to the root again."""
        one = np.uint64(1)
        node = np.uint64(self.leaves + arm)
        self.scores[node] = score
        while node > one:
            rival_score, rival = self.scores[node ^ one], self.winners[node ^ one]
            beaten = (rival_score > score) | ((rival_score == score) & (rival < arm))
            arm = rival if beaten else arm
            score = max(score, rival_score)
            node >>= one
            self.scores[node], self.winners[node] = score, arm
