"""The examples of each stage of teaching, and those held out from all stages."""

from dataclasses import dataclass

from knowgraft.errors import KnowgraftError
from knowgraft.evaluation.splits import fold_of
from knowgraft.reasoning.examples import Data, Example, Hops, paths_of, read_examples


@dataclass(frozen=True)
class Curriculum:
    stages: list[tuple[list[Example], list[Example]]]  # each one's train and dev
    test: list[Example]
    left_out: int  # training examples whose subject or context is in dev or test

    @classmethod
    def read(cls, data: Data, hops: Hops | None, then: Data, dev: Data | None, test: Data | None) -> Curriculum:
        parts = [_split(data, hops, dev, test), *(_split(path, None, dev, test) for path in paths_of(then))]
        own_test = {(each.place, each.hops, each.hypothesis): each for _, _, some in parts for each in some}
        tested = read_examples(test, "test") if test else list(own_test.values())
        held_out = {each.group for some in (tested, *(own for _, own, _ in parts)) for each in some}
        stages = [([each for each in taught if each.group not in held_out], own) for taught, own, _ in parts]
        if not all(taught and own for taught, own in stages) or not tested:
            raise KnowgraftError(
                "Too few examples with different subjects or contexts to train on some and hold out others. "
                "Give more, or `dev` and `test` with other subjects."
            )
        return cls(stages, tested, sum(len(part[0]) for part in parts) - sum(len(stage[0]) for stage in stages))

    @property
    def hops(self) -> list[list[int]]:
        return [sorted({each.hops for each in taught}) for taught, _ in self.stages]

    def __str__(self) -> str:
        return ", then ".join(f"{','.join(map(str, each))}-hop" for each in self.hops)


def _split(data: Data, hops: Hops | None, dev: Data | None, test: Data | None) -> tuple[list[Example], ...]:
    """Train, dev and test: a folder's own, or else tenths of the subjects or contexts. Test keeps every depth."""
    taught = read_examples(data, "train", hops)
    depths = {each.hops for each in taught}

    def part(name: str, tenth: int) -> list[Example]:
        if all((path / f"{name}.jsonl").is_file() for path in paths_of(data)):
            return read_examples(data, name)
        every = taught if hops is None else read_examples(data, "train")
        return [example for example in every if fold_of(example.group, 10) == tenth]

    own_dev = read_examples(dev, "dev") if dev else part("dev", 0)
    return taught, [each for each in own_dev if each.hops in depths] or own_dev, [] if test else part("test", 1)
