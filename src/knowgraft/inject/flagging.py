"""`flag`: the mentions in a text that a model taught by `replace` finds most likely to be false."""

from dataclasses import asdict, dataclass
from typing import Any, Unpack

from knowgraft.engine import EngineKeywords, EngineOptions, locate
from knowgraft.errors import KnowgraftError
from knowgraft.formats.corpora import TextLike
from knowgraft.formats.facts import FactsLike
from knowgraft.inject.material import from_text
from knowgraft.output import StrPath
from knowgraft.progress import Progress, no_progress
from knowgraft.result import ROWS_SHOWN, Result, Table

PASSAGES_AT_A_TIME = 1000


@dataclass(frozen=True)
class Flag:
    place: str
    mention: str
    entity: str
    false: float  # the model's probability that it is
    passage: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Flags(Result):
    command = "flag"
    mentions: list[Flag]  # the most suspect first
    model: str
    revision: str
    precision: str
    options: dict[str, Any]

    def main_table(self) -> Table:
        rows = [(each.mention, each.false, each.place, each.passage) for each in self.mentions]
        return Table(
            "Mentions, the most suspect first", ("mention", "chance of being false", "place", "passage"), rows, 2
        )

    def tables(self) -> list[Table]:
        return [self.main_table().first(ROWS_SHOWN)]


def flag(
    text: TextLike,
    model: StrPath,
    *,
    graph: FactsLike = None,
    entities: Any = None,
    progress: Progress = no_progress,
    **engine: Unpack[EngineKeywords],
) -> Flags:
    """The graph only finds the mentions, in text that is not linked yet. The verdicts are the model's."""
    source = locate(model, options := EngineOptions(**engine))
    if source.metadata.get("method") != "replace":
        raise KnowgraftError(
            f"{source.name} has no replacement head. Give a model that `teach facts --method replace` wrote."
        )
    material = from_text(text, graph, entities, None, None, None)
    if not material.knowledge:
        raise KnowgraftError(f"Nothing in {material.name} links to an entity. Give --graph, or text that is linked.")

    from knowgraft.engine.language.learner import Learner
    from knowgraft.engine.saving import load_head
    from knowgraft.inject.lessons import examples_of
    from knowgraft.inject.replacing import Judge, chances

    load_head(judge := Judge(learner := Learner(source, options)), source)
    passages, flags = sorted(material.passages, key=lambda passage: len(passage.text)), []
    for start in range(0, len(passages), PASSAGES_AT_A_TIME):
        examples = examples_of(learner, material, some := passages[start : start + PASSAGES_AT_A_TIME])
        found = iter(
            chances(learner, judge, [(each, [span for own, span in each.mentions if own.entity]) for each in examples])
        )
        for passage, example in zip(some, examples, strict=True):
            mentions = (mention for mention, _ in example.mentions if mention.entity)
            flags += [
                Flag(passage.place, passage.surface(each), each.entity, 1 - next(found), passage.text)
                for each in mentions
            ]
        progress("Judging", start + len(some), len(passages))
    unread = sum(bool(each.entity) for passage in passages for each in passage.mentions) - len(flags)
    return Flags(
        mentions=sorted(flags, key=lambda each: -each.false),
        model=source.name,
        revision=source.revision,
        precision=learner.precision,
        options=asdict(options),
        notices=material.notices + [f"{unread:,} mentions lie past the model's length limit."] * bool(unread),
    )
