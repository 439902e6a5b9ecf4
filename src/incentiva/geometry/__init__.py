"""What is known of one agent's preferences: a ball, cut by half-spaces."""

from incentiva.geometry.knowledge import KnowledgeSet
from incentiva.geometry.projected_volume import ProjectedVolume
from incentiva.geometry.search import BinarySearch

__all__ = ["BinarySearch", "KnowledgeSet", "ProjectedVolume"]
