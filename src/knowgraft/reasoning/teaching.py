"""`teach reasoning`: a classifier of hypotheses, on one number of hops, on a mixture, or in stages."""

import os
from dataclasses import asdict, replace
from statistics import fmean
from typing import Unpack

from knowgraft.defaults import DEFAULT_MODEL
from knowgraft.engine import EngineKeywords, EngineOptions, locate
from knowgraft.engine.destination import Destination
from knowgraft.errors import KnowgraftError, check_range, check_seed
from knowgraft.knowledge import stable_hash
from knowgraft.output import StrPath
from knowgraft.progress import Progress, no_progress
from knowgraft.reasoning.examples import Data, Example, Hops, digest, paths_of, read_examples
from knowgraft.reasoning.fitting import shortening_notice
from knowgraft.reasoning.outcome import ReasoningScores, ReasoningTeaching, Stage
from knowgraft.reasoning.probing import describe, sampled

# Without --epochs, a stage sees about this many examples.
USUAL_EXAMPLES, MAX_USUAL_EPOCHS = 16_000, 10

CARD = """---
library_name: transformers
pipeline_tag: text-classification
tags: [knowgraft]
---
# {base}, taught to reason

Give the context as the first text and the hypothesis as the second. The labels are `false` and `true`.
It was trained on {trained_on}. Its accuracy on held-out examples:

{scores}
"""


def teach_reasoning(
    data: Data,
    model: StrPath = DEFAULT_MODEL,
    out: StrPath = "taught",
    *,
    hops: Hops | None = None,
    then: Data = (),
    dev: Data | None = None,
    test: Data | None = None,
    limit: int | None = None,
    epochs: float | None = None,
    learning_rate: float | None = None,
    hints: bool = True,
    max_minutes: float | None = None,
    seeds: int = 1,
    resume: bool = False,
    overwrite: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    **engine: Unpack[EngineKeywords],
) -> ReasoningTeaching:
    """Teach on all of `data` mixed, or on its examples of some `hops`, and afterwards on each of `then` in turn."""
    options = EngineOptions(**engine)
    check_seed(seed)
    check_range("--seeds", seeds, 1, 100)
    check_range("--limit", limit, 1, 10**9)
    check_range("--epochs", epochs, 1e-6, 1000)
    check_range("--learning-rate", learning_rate, 1e-9, 1)
    check_range("--max-minutes", max_minutes, 0.001, 1_000_000)
    destination = Destination(
        out, overwrite, resume, [path for each in (data, then, dev, test) for path in paths_of(each or ())]
    )
    lessons = [_split(data, hops, dev, test), *(_split(path, None, dev, test) for path in paths_of(then))]
    tested = (
        read_examples(test, "test")
        if test
        else list({(each.place, each.hops, each.hypothesis): each for _, _, some in lessons for each in some}.values())
    )
    held_out = {each.group for some in (tested, *(own for _, own, _ in lessons)) for each in some}
    stages = [([each for each in taught if each.group not in held_out], own) for taught, own, _ in lessons]
    if not all(taught and own for taught, own in stages) or not tested:
        raise KnowgraftError(
            "Too few examples with different subjects or contexts to train on some and hold out others. Give more, "
            "or --dev and --test with other subjects."
        )
    source, tested = locate(model, options), sampled(tested, limit)
    lengths = [sorted({each.hops for each in taught}) for taught, _ in stages]
    trained_on = ", then ".join(f"{','.join(map(str, each))}-hop" for each in lengths)

    from knowgraft.engine.checkpoints import Checkpoint
    from knowgraft.engine.classifier import Classifier
    from knowgraft.engine.saving import save_network
    from knowgraft.engine.training import INTERRUPTED, deferred_interrupt
    from knowgraft.reasoning.grading import grade
    from knowgraft.reasoning.judges import ClassifierJudge
    from knowgraft.reasoning.lesson import Recipe, teach_stage

    settings = {"epochs": epochs, "learning_rate": learning_rate, "hints": hints, "precision": options.precision}
    identity = settings | {"model": source.revision, "data": [list(map(digest, stage)) for stage in stages]}
    if not destination.resuming:
        destination.clear_checkpoints()
    results, logs, best, shortened = [], list[Stage](), list[tuple[float, int, Classifier]](), 0
    with deferred_interrupt() as interrupt:
        for own_seed in range(seed, seed + seeds):
            classifier, shortened = Classifier(source, options, ("false", "true"), own_seed), 0
            for number, (taught, own_dev) in enumerate(stages):
                passes = epochs or min(MAX_USUAL_EPOCHS, max(1, USUAL_EXAMPLES / len(taught)))
                recipe = Recipe(passes, learning_rate, hints, max_minutes and 60 * max_minutes / len(stages))
                checkpoint = Checkpoint(destination.checkpoint(f"{own_seed}-stage-{number}"), identity)
                log, cut = teach_stage(classifier, taught, own_dev, recipe, own_seed, checkpoint, interrupt, progress)
                logs.append(
                    Stage(
                        own_seed,
                        lengths[number],
                        len(taught),
                        log.step,
                        log.seconds,
                        log.history,
                        log.best_score,
                        log.stopped,
                    )
                )
                shortened += cut
                if interrupt.is_set():
                    break
            scores, cut = grade(ClassifierJudge(classifier.snapshot(), source.name), tested, seed, progress)
            results.append(ReasoningScores(os.fspath(out), "", classifier.precision, "classifier", trained_on, scores))
            best, shortened = (
                [max([*best, (logs[-1].dev_accuracy, own_seed, classifier)], key=lambda each: each[0])],
                shortened + cut,
            )
            if interrupt.is_set():
                break
    interrupted = logs[-1].stopped == INTERRUPTED or len(logs) < seeds * len(stages)
    (accuracy, saved_seed, classifier), saved = best[0], best[0][1] - seed
    metadata = settings | {
        "trained_on": trained_on,
        "base_revision": source.revision,
        "seed": saved_seed,
        "interrupted": interrupted,
    }
    listed = "\n".join(f"- {name}: {score:.1f}" for name, score in results[saved].scores.items())
    card = CARD.format(base=os.path.basename(source.portable_name), trained_on=trained_on, scores=listed)
    save_network(classifier.network, classifier.tokenizer, metadata, card, out, destination.overwrite)
    if not interrupted:
        destination.clear_checkpoints()
    results[saved] = replace(results[saved], revision=locate(out, options).revision)
    left_out = sum(len(whole) - len(kept) for (whole, _, _), (kept, _) in zip(lessons, stages, strict=True))
    notices = shortening_notice(source.name, shortened)
    notices += [f"Training examples left out, since dev or test has their subject or context: {left_out:,}."] * bool(
        left_out
    )
    notices += ["Dev accuracy stayed near chance. Try more --epochs or more examples."] * (
        accuracy < 60 and not interrupted
    )
    notices += ["Interrupted. The best model so far is saved; add --resume to the same command to go on."] * interrupted
    return ReasoningTeaching(
        results=results,
        after={name: fmean(each.scores[name] for each in results) for name in results[0].scores},
        stages=logs,
        saved_seed=saved_seed,
        out=os.fspath(out),
        interrupted=interrupted,
        data=describe(test or data, tested) | {"train": identity["data"]},
        options=settings
        | {"model": source.name, "hops": hops, "limit": limit, "max_minutes": max_minutes, **asdict(options)},
        seed=seed,
        notices=notices,
    )


def _split(data: Data, hops: Hops | None, dev: Data | None, test: Data | None) -> tuple[list[Example], ...]:
    """Train, dev and test: a folder's own, or else tenths of the subjects or contexts. Test keeps every depth."""
    taught = read_examples(data, "train", hops)
    depths = {each.hops for each in taught}

    def part(name: str, tenth: int) -> list[Example]:
        if all((path / f"{name}.jsonl").is_file() for path in paths_of(data)):
            return read_examples(data, name)
        every = taught if hops is None else read_examples(data, "train")
        return [each for each in every if stable_hash(each.group) % 10 == tenth]

    own_dev = read_examples(dev, "dev") if dev else part("dev", 0)
    return taught, [each for each in own_dev if each.hops in depths] or own_dev, [] if test else part("test", 1)
