"""Score each model in turn on one dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from knowgraft.cache import key_of, remembered_json
from knowgraft.facts.answers import RankedAnswers
from knowgraft.facts.dataset import ClozeDataset, common_words
from knowgraft.facts.details import detail_lines
from knowgraft.facts.metrics import FactMetrics, Values
from knowgraft.facts.prompts.learn import Prompts
from knowgraft.facts.replies import Marks, marks_of, measures, replies_of
from knowgraft.facts.results import FactScores
from knowgraft.facts.uhn import helpful_names
from knowgraft.models import ModelOptions, ModelSource
from knowgraft.models.lm import LanguageModel
from knowgraft.progress import Progress


@dataclass
class FactEvaluator:
    dataset: ClozeDataset
    prompts: Prompts | None
    k: int
    options: ModelOptions
    seed: int
    progress: Progress
    details: list[str] | None  # the lines of the details file are added to it
    helpful: Sequence[str] | None = None
    _hits: list[Values] = field(default_factory=list)
    _first_revision: str = ""

    def __post_init__(self) -> None:
        dataset = self.dataset
        self.figures = FactMetrics(self.dataset, self.seed)
        self._asked = key_of(dataset.asked, dataset.known.digest, dataset.words, dataset.protocol, dataset.answer_only)

    def filter_names(self, source: ModelSource, nouns: Mapping[str, str]) -> None:
        """One model decides for all, so that they are compared on the same facts."""

        def judged() -> list[str]:
            model = LanguageModel(source, self.options)
            words = self.dataset.words or common_words([model], None)
            return helpful_names(self.dataset.asked, nouns, model, words, self.progress)

        self.helpful = remembered_json(judged, self.options, "names", source.revision, self._asked, nouns)

    def mark(self, source: ModelSource, loaded: LanguageModel | None = None) -> FactScores:
        """Call it for the models in the dataset's order."""
        dataset = self.dataset
        figures = self.figures
        answers = self.dataset.answers[len(self._hits)]
        prompts = self.prompts
        learned = None
        if prompts and isinstance(answers, RankedAnswers):
            learned = prompts.learn(LanguageModel(source, self.options, True), answers, self.seed, self.progress)
        model = cache(lambda: loaded or LanguageModel(source, self.options))

        with_scores = self.details is not None and dataset.protocol == "closed"

        def asked() -> tuple[str, list[Marks]]:
            marks = marks_of(dataset.asked, model(), answers, dataset.known, self.progress, with_scores)
            return model().precision, marks

        # A model with a memory is asked afresh, since the memory may have changed.
        identity = source.revision, self._asked, answers.reader.prompter.identity, with_scores
        precision, marks = asked() if loaded else remembered_json(asked, self.options, "facts", *identity)
        replies = replies_of(dataset.asked, marks, answers, dataset.known)
        ranks = [[reply.rank for reply in own] for own in replies]
        measured = measures(ranks, self.k)
        wording = figures.wording(replies)
        methods = {}
        if dataset.is_free:  # one answer has no ranks
            measured = {"P@1": measured["P@1"]}
        if prompts and learned and isinstance(answers, RankedAnswers):
            tried = prompts.ranks(learned, ranks, model(), answers, self.progress)
            by_method = {"manual": measured} | {name: measures(own, self.k) for name, own in tried.items()}
            methods = figures.methods(by_method, prompts.controls())
            for name in methods:
                weights = {relation: own[name] for relation, own in learned.weights.items() if name in own}
                methods[name] = replace(methods[name], weights=weights)
        if self.details is not None:
            self.details += detail_lines(dataset, model, answers, replies, self.helpful)
        self._hits.append(measured["P@1"])
        difference = self._hits[-1] - self._hits[0]
        self._first_revision = self._first_revision or source.revision
        same_model = source.revision == self._first_revision
        return FactScores(
            model=source.name,
            revision=source.revision,
            kind=answers.reader.kind,
            form=", ".join(dataset.forms(answers.reader)),
            precision=precision,
            scores=figures.scores(measured),
            intervals={name: figures.interval(values) for name, values in measured.items()},
            over_facts={name: float(values.mean()) for name, values in measured.items()},
            difference=figures.mean(difference),
            difference_interval=figures.difference_interval(difference, same_model) if len(self._hits) > 1 else None,
            jackknife=figures.jackknife(measured),
            by_relation=figures.parts(measured, figures.places),
            by_kind=figures.parts(measured, figures.kinds()),
            by_subset=figures.parts(measured, figures.subsets(self.helpful)),
            consistency=sum(each.consistency for each in wording) / len(wording) if wording else None,
            wording=wording,
            prompts=methods,
            _wrong=[(*row, None if dataset.is_free else rank) for *row, rank in figures.wrong(replies)],
        )
