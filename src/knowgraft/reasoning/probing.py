"""`probe reasoning`: how well models follow chains of each length."""

import random
from collections.abc import Sequence
from dataclasses import asdict, astuple
from functools import partial
from typing import Any, Unpack

from knowgraft.engine import EngineKeywords, EngineOptions, ModelSource, listed_models, locate
from knowgraft.engine.cache import key_of, remembered_json
from knowgraft.errors import KnowgraftError, check_range, check_seed
from knowgraft.output import StrPath
from knowgraft.progress import Progress, no_progress
from knowgraft.reasoning.examples import Data, Example, Hops, digest, paths_of, read_examples
from knowgraft.reasoning.fitting import shortening_notice
from knowgraft.reasoning.outcome import HopScores, ReasoningProbe, ReasoningScores
from knowgraft.reasoning.variations import with_nonce_words


def probe_reasoning(
    data: Data,
    model: StrPath | Sequence[StrPath],
    *,
    hops: Hops | None = None,
    limit: int | None = None,
    nonce: bool = False,
    shots: int = 0,
    shots_from: Data | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
    **engine: Unpack[EngineKeywords],
) -> ReasoningProbe:
    """Score classifiers, NLI models and causal models on files of examples, or on the test split of folders."""
    options = EngineOptions(**engine)
    check_seed(seed)
    check_range("--shots", shots, 0, 64)
    check_range("--limit", limit, 1, 10**9)
    draw = random.Random(seed)
    examples = sampled(read_examples(data, "test", hops), limit)
    shown = _shots(data, shots_from, shots, examples, draw)
    described = describe(data, examples)
    if nonce:
        examples, shown = ([with_nonce_words(each, draw) for each in some] for some in (examples, shown))
    sources = [locate(name, options) for name in listed_models(model)]

    def judged(source: ModelSource) -> tuple[str, str, list[tuple[Any, ...]], int]:
        from knowgraft.reasoning.grading import grade
        from knowgraft.reasoning.judges import judge_of

        judge = judge_of(source, options, shown)
        scores, shortened = grade(judge, examples, seed, progress)
        return judge.precision, judge.kind, list(map(astuple, scores)), shortened

    results, notices = [], []
    wordings = [say.templates for say in dict.fromkeys(each.say for each in examples) if say]
    asked = key_of(
        [(each.label, each.hops, each.hypothesis, each.context, each.names) for each in examples],
        wordings,
        digest(shown),
    )
    for source in sources:
        precision, kind, rows, shortened = remembered_json(
            partial(judged, source), options, source.revision, asked, seed
        )
        scores = [
            HopScores(depth, count, accuracy, tuple(interval), *rest)
            for depth, count, accuracy, interval, *rest in rows
        ]
        results.append(
            ReasoningScores(source.name, source.revision, precision, kind, source.metadata.get("trained_on"), scores)
        )
        notices += shortening_notice(source.name, shortened)
    settings = {"hops": hops, "limit": limit, "nonce": nonce, "shots": shots, **asdict(options)}
    return ReasoningProbe(results=results, data=described, options=settings, seed=seed, notices=notices)


def sampled(examples: list[Example], limit: int | None) -> list[Example]:
    """At most `limit` of each number of hops, and the same ones whatever the seed."""
    if limit is None:
        return examples
    by_hops: dict[int, list[Example]] = {}
    for each in random.Random(0).sample(examples, len(examples)):
        by_hops.setdefault(each.hops, []).append(each)
    return [each for hops in sorted(by_hops) for each in by_hops[hops][:limit]]


def describe(data: Data, examples: Sequence[Example]) -> dict[str, Any]:
    return {"source": ", ".join(map(str, paths_of(data))), "examples": len(examples), "digest": digest(examples)}


def _shots(
    data: Data, source: Data | None, count: int, tested: Sequence[Example], draw: random.Random
) -> list[Example]:
    """As many true as false, and none about a subject or a context that is tested."""
    if not count:
        return []
    if source is None and not all(path.is_dir() for path in paths_of(data)):
        raise KnowgraftError(
            "--shots come from a folder's train.jsonl. Give a folder, or name a file with --shots-from."
        )
    groups = {each.group for each in tested}
    others = [each for each in read_examples(source or data, "train") if each.group not in groups]
    sides = [[each for each in others if each.label == label] for label in (True, False)]
    if min(map(len, sides)) < -(-count // 2):
        raise KnowgraftError(f"There are too few examples, apart from the tested ones, for {count} shots. Use fewer.")
    chosen = draw.sample(sides[0], count // 2) + draw.sample(sides[1], count - count // 2)
    return draw.sample(chosen, count)
