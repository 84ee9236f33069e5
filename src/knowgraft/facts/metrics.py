"""From each fact's replies to a model's figures."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from knowgraft.evaluation import (
    DIFFERENCE_BOUNDS,
    NO_DIFFERENCE,
    SCORE_BOUNDS,
    Bootstrap,
    Interval,
    Jackknife,
    bootstrap_interval,
    jackknife_values,
    left_out_sums,
)
from knowgraft.facts import baselines
from knowgraft.facts.dataset import ClozeDataset
from knowgraft.facts.replies import Reply, agreement
from knowgraft.facts.results import PromptMethodScores, RelationScores, TemplateScores
from knowgraft.facts.uhn import STRING_MATCH
from knowgraft.knowledge import Indices, stable_hash
from knowgraft.knowledge.facts import KINDS, Relation
from knowgraft.knowledge.verbaliser import fill

Values = NDArray[np.float64]  # one for each asked fact


class FactMetrics:
    def __init__(self, dataset: ClozeDataset, seed: int) -> None:
        self.dataset = dataset
        self.facts = dataset.asked
        numbers = {name: index for index, name in enumerate(dict.fromkeys(fact.relation for fact in self.facts))}
        self._relations = np.array([numbers[fact.relation] for fact in self.facts])
        order = np.argsort(self._relations, kind="stable")
        self.places = dict(zip(numbers, np.split(order, np.cumsum(np.bincount(self._relations))[:-1]), strict=True))
        # Facts about one subject rise and fall together, so they are drawn together.
        self._subjects = np.array([stable_hash(fact.subject or fact.templates[0]) for fact in self.facts])
        self._bootstrap = Bootstrap(self._subjects, seed)
        self.everything = np.arange(len(self.facts))
        self.majority = baselines.majority(self.facts, dataset.known.having(self.facts), dataset.known)

    def mean(self, values: Values, places: Indices | None = None) -> float:
        chosen = self.everything if places is None else places
        counts = np.bincount(self._relations[chosen])
        return float((np.bincount(self._relations[chosen], values[chosen])[counts > 0] / counts[counts > 0]).mean())

    def interval(self, values: Values, places: Indices | None = None) -> Interval | None:
        return self._interval(values, self.everything if places is None else places, SCORE_BOUNDS)

    def difference_interval(self, differences: Values, same_model: bool = False) -> Interval | None:
        """Two models that agree on these facts may differ on others. A model and itself do not."""
        if same_model and not differences.any():
            return NO_DIFFERENCE.interval
        return self._interval(differences, self.everything, DIFFERENCE_BOUNDS)

    def _interval(self, values: Values, chosen: Indices, bounds: Interval) -> Interval | None:
        if len(set(self._bootstrap.units[chosen].tolist())) < 2:
            return None
        subjects = len(np.unique(self._subjects[chosen]))
        return bootstrap_interval(self._means(values, chosen, self._bootstrap.resampled), subjects, bounds)

    def jackknife(self, measures: Mapping[str, Values]) -> Jackknife:
        return {
            name: jackknife_values(self._means(values, self.everything, left_out_sums))
            for name, values in measures.items()
        }

    def _means(self, values: Values, chosen: Indices, draw: Callable[[Values], Values]) -> Values:
        """The mean over relations, in each of the samples that `draw` sums the units into."""
        columns = np.unique(self._relations[chosen], return_inverse=True)[1]
        sums = draw(self._bootstrap.by_unit_and_column(values[chosen], chosen, columns))
        counts = draw(self._bootstrap.by_unit_and_column(np.ones(len(chosen)), chosen, columns))
        with np.errstate(invalid="ignore"):
            return np.asarray((sums / np.maximum(counts, 1)).sum(axis=1) / (counts > 0).sum(axis=1))

    def trivial_scores(self, k: int) -> list[str]:
        """Those that any model has in full: P@k, where no question has more than k answers to choose from."""
        most = len(self.dataset.words) if self.dataset.is_open else max(len(fact.choices) for fact in self.facts)
        return [f"P@{k}"] if 1 < most <= k else []

    def scores(self, measures: Mapping[str, Values], places: Indices | None = None) -> dict[str, float]:
        return {name: self.mean(values, places) for name, values in measures.items()}

    def parts(self, measures: Mapping[str, Values], groups: Mapping[str, Indices]) -> list[RelationScores]:
        return [
            RelationScores(
                name,
                len(places),
                self.scores(measures, places),
                self.interval(measures["P@1"], places),
                self.mean(self.majority, places),
            )
            for name, places in groups.items()
            if len(places)
        ]

    def kinds(self) -> dict[str, Indices]:
        kinds = np.array([self.dataset.known.kind_of(name) for name in self.places])[self._relations]
        return {kind: np.flatnonzero(kinds == kind) for kind in KINDS}

    def subsets(self, helpful: Sequence[str] | None) -> dict[str, Indices]:
        """The parts of a benchmark, and what each of the name filters leaves of them."""
        about = self.dataset.known.relations
        collections = np.array([about.get(name, Relation()).collection for name in self.places])[self._relations]
        found = {}
        filters = np.array(helpful or [""] * len(self.facts))
        for name in map(str, dict.fromkeys(collections)):
            inside = collections == name
            lead = name and f"{name} "
            if name:
                found[name] = np.flatnonzero(inside)
            if helpful is not None:
                found[f"{lead}after string match"] = np.flatnonzero(inside & (filters != STRING_MATCH))
                found[f"{lead}UHN"] = np.flatnonzero(inside & (filters == ""))
        return found

    def wording(self, replies: Sequence[Sequence[Reply]]) -> list[TemplateScores]:
        found = []
        for name, places in self.places.items():
            if several := [replies[index] for index in places.tolist() if len(replies[index]) > 1]:
                hits: dict[str, list[bool]] = {}
                for reply in (reply for own in several for reply in own):
                    hits.setdefault(reply.template, []).append(reply.rank == 1)
                templates = {template: 100 * sum(own) / len(own) for template, own in hits.items()}
                always = 100 * sum(all(reply.rank == 1 for reply in own) for own in several) / len(several)
                found.append(TemplateScores(name, templates, sum(map(agreement, several)) / len(several), always))
        return found

    def methods(
        self, methods: Mapping[str, Mapping[str, Values]], controls: Mapping[str, Values]
    ) -> dict[str, PromptMethodScores]:
        hard = np.flatnonzero(sum(controls.values()) == 0)
        manual = methods["manual"]["P@1"]
        return {
            name: PromptMethodScores(
                self.scores(measures),
                self.mean(measures["P@1"] - manual),
                None if name == "manual" else self.difference_interval(measures["P@1"] - manual),
                self.mean(measures["P@1"], hard) if len(hard) and name in methods else None,
            )
            for name, measures in {**methods, **{name: {"P@1": hits} for name, hits in controls.items()}}.items()
        }

    def wrong(self, replies: Sequence[Sequence[Reply]]) -> list[tuple[str, str, str, str, int]]:
        """Each fact that was missed, under the first template that missed it."""
        missed = (
            (fact, next((each for each in own if each.rank > 1), None))
            for fact, own in zip(self.facts, replies, strict=True)
        )
        return [
            (fact.relation, fill(reply.template, fact.subject, "___").text, fact.object, reply.prediction, reply.rank)
            for fact, reply in missed
            if reply
        ]
