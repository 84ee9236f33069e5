"""How a concept of one taxonomy relates to one of another, in SKOS's terms."""

from dataclasses import dataclass

EXACT = "skos:exactMatch"
CLOSE = "skos:closeMatch"
BROAD = "skos:broadMatch"  # the object is the broader one
NARROW = "skos:narrowMatch"
RELATED = "skos:relatedMatch"
INVERSES = {BROAD: NARROW, NARROW: BROAD}


@dataclass(frozen=True, slots=True)
class Mapping:
    subject_id: str
    subject_label: str
    predicate_id: str
    object_id: str
    object_label: str
    confidence: float
    evidence: str


@dataclass(frozen=True, slots=True)
class KnownPair:
    subject: int  # in the source
    object: int  # in the target
    predicate: str  # empty where the file does not say
    holds: bool  # False for a pair that is known to be wrong
    place: str
