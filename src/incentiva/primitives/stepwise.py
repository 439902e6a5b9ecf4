"""The base of bandits and policies, for those that have no short cut through a streak of equal rounds."""

from typing import Any

from incentiva.compilation import Compiled, inline
from incentiva.core.contracts import RewardFeed


class Stepwise(Compiled):
    @inline
    def repeat(self, offered: Any, feed: RewardFeed, limit: int) -> int:
        return 0
