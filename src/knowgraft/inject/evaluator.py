"""What a model recalls of groups of facts, and its perplexity: measured before teaching and after."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from knowgraft.errors import KnowgraftError
from knowgraft.facts import ClozeDataset, FactMetrics, Values, measures, replies_to, shuffle_key
from knowgraft.formats.facts import read_facts
from knowgraft.inject.results import RecallChange
from knowgraft.knowledge.facts import Fact, Facts
from knowgraft.knowledge.general_text import general_sentences
from knowgraft.knowledge.verbaliser import Statement
from knowgraft.models.lm import LanguageModel, LMInfo
from knowgraft.progress import Progress

GENERAL_FACTS = Path(__file__).with_name("general_facts.csv")
# A closed question costs as much as its choices together.
CHOICES = 10
CLOSED_COST = 5
MAX_TEMPLATES = 2


def general_facts() -> Facts:
    return read_facts(GENERAL_FACTS)


@dataclass
class Measured:
    hits: dict[str, Values]
    perplexity: float


class BeforeAfterEvaluator:
    def __init__(
        self, groups: Mapping[str, tuple[Sequence[Fact], Facts]], reader: LMInfo, limit: int, seed: int
    ) -> None:
        """A group is the facts to ask, and all that count as right. One that cannot be asked is left out."""
        self.datasets = dict[str, ClozeDataset]()
        self.notices = list[str]()
        self._seed = seed
        for name, (facts, known) in groups.items():
            some = [
                replace(fact, templates=fact.templates[:MAX_TEMPLATES])
                for fact in sorted(facts, key=shuffle_key)[:limit]
            ]
            try:
                if some:
                    dataset = ClozeDataset(some, replace(known, protocol=""), [reader], "auto", None, "answer", CHOICES)
                    dataset.asked = dataset.asked if dataset.is_open else dataset.asked[: max(1, limit // CLOSED_COST)]
                    self.datasets[name] = dataset
            except KnowgraftError as error:
                self.notices.append(f"The {name} are not measured. {str(error).rsplit('. ', 1)[0]}.")

    def hits(self, group: str, model: LanguageModel, progress: Progress) -> Values:
        dataset = self.datasets[group]
        replies = replies_to(dataset.asked, model, dataset.answers[0], dataset.known, progress)
        return measures([[reply.rank for reply in own] for own in replies], 1)["P@1"]

    def measure(self, model: LanguageModel, progress: Progress, without: str | None = None) -> Measured:
        hits = {group: self.hits(group, model, progress) for group in self.datasets if group != without}
        texts = model.text.encode(list(map(Statement, general_sentences(measured=True))))
        scores = model.score([text for text in texts if len(text.tokens) <= model.limit], progress=progress)
        return Measured(hits, float(np.exp(-np.concatenate(scores).mean())))

    def changes(self, before: Measured, after: Measured) -> list[RecallChange]:
        found = []
        for name, dataset in self.datasets.items():
            if name not in after.hits:
                continue
            metrics = FactMetrics(dataset, self._seed)
            old = before.hits[name]
            new = after.hits[name]
            found.append(
                RecallChange(
                    name,
                    len(old),
                    dataset.describe(),
                    metrics.mean(old),
                    metrics.mean(new),
                    metrics.difference_interval(new - old),
                )
            )
        return found
