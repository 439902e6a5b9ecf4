"""What the policies that keep a knowledge set share."""

from incentiva.core.contracts import Floats
from incentiva.geometry import KnowledgeSet
from incentiva.geometry.pairs import menu_width
from incentiva.principals.policy import BasePolicy


class KnowingPolicy(BasePolicy):
    def __init__(self, knowledge: KnowledgeSet) -> None:
        super().__init__()
        self.knowledge = knowledge

    def width(self, menu: Floats) -> float:
        self.knowledge.certify()
        return menu_width(self.knowledge.ellipsoid, menu)
