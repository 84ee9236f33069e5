"""Knowledge as immutable objects."""

from knowgraft.knowledge.algorithms import Indices, stable_hash
from knowgraft.knowledge.graph import IS_A, Graph
from knowgraft.knowledge.taxonomy import Concept, Omission, Origin, Taxonomy

__all__ = ["IS_A", "Concept", "Graph", "Indices", "Omission", "Origin", "Taxonomy", "stable_hash"]
