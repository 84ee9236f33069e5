"""`compare` on simulated recipes, whose truth is known, and on the results of each command."""

import json

import numpy as np
import pytest
from helpers import animal_facts
from scipy import stats
from speakers import PEOPLE, PLACES

import knowgraft
from knowgraft import KnowgraftError, compare
from knowgraft.evaluation import (
    DIFFERENCE_BOUNDS,
    Bootstrap,
    bootstrap_interval,
    estimate,
    variances_between_seeds,
)
from knowgraft.result import Result

UNITS, COMPARISONS, TERNARIES = 40, 9, 400
FACTS = [(name, "born in", PLACES[at % 4], "[X] was born in [Y].") for at, name in enumerate(PEOPLE)]


class Saved(Result):
    def __init__(self, record):
        self.record = record

    def to_dict(self):
        return self.record

    def tables(self):
        return []


def taught(random, difficulty, seeds, spread, gain=0.0):
    """A result of `teach hierarchy`. A seed moves all its scores, by `spread` points, and each a little more."""
    luck = random.normal(0, spread, (seeds, 1, 1)) + random.normal(0, spread / 2, (seeds, 1, COMPARISONS))
    hits = random.binomial(TERNARIES, np.clip(difficulty + luck + gain, 0, 100) / 100).tolist()
    model = {"model": "m", "revision": str(random.random()), "unit_hits": hits[0]}
    data = {"digest": "d", "resampled": "trees", "unit_totals": [[TERNARIES] * COMPARISONS] * UNITS}
    runs = [{"unit_hits": own} for own in hits]
    return Saved(
        {"format_version": 1, "command": "teach hierarchy", "data": data, "results": [model] * 2, "runs": runs}
    )


def simulated_verdicts(trials, seeds, spread, gain=0.0):
    random = np.random.default_rng(0)
    for _ in range(trials):
        difficulty = random.normal(80, 5, (UNITS, COMPARISONS))
        results = [taught(random, difficulty, seeds[0], spread), taught(random, difficulty, seeds[1], spread, gain)]
        yield compare(results).comparisons[0].verdicts


@pytest.fixture
def without_dominance(monkeypatch):
    """It has no part in a verdict, and takes much of the time."""
    monkeypatch.setattr("knowgraft.comparison.compare.MIN_SEEDS_FOR_DOMINANCE", 100)


@pytest.mark.parametrize("spread", [0.33, 2])
@pytest.mark.parametrize("seeds", [(2, 2), (3, 3), (5, 5), (1, 3), (2, 5)])
def test_identical_recipes_are_seldom_called_different_on_any_score(seeds, spread, without_dominance):
    def share_wrong(trials):
        return np.mean([set(each.values()) != {"cannot tell"} for each in simulated_verdicts(trials, seeds, spread)])

    # A true share of 5% passes 7% in one run of 300 trials in twenty, so a longer run settles that case.
    assert share_wrong(300) <= 0.07 or share_wrong(1500) <= 0.07


@pytest.mark.parametrize(("seeds", "gain"), [(2, 4), (3, 1.5), (5, 1)])
def test_a_real_difference_is_found(seeds, gain, without_dominance):
    found = [verdicts["All"] == "better" for verdicts in simulated_verdicts(100, (seeds, seeds), 0.33, gain)]
    assert np.mean(found) >= 0.8


def test_one_seed_a_side_gives_no_verdict_on_recipes():
    random, difficulty = np.random.default_rng(0), np.full((UNITS, COMPARISONS), 70)
    result = compare([taught(random, difficulty, 1, 0), taught(random, difficulty, 1, 0, gain=5)])
    (row,) = result.comparisons
    assert row.intervals["All"][0] > 4 and set(row.verdicts.values()) == {"cannot tell"}
    assert "luckier seed" in result.notices[0] and json.loads(result.to_json())


def test_seeds_alone_give_welchs_test():
    first, second = np.array([82.7, 83.4, 82.8]), np.array([81.0, 82.5, 82.2])
    found = estimate(first.mean() - second.mean(), variances_between_seeds(first, second), 100, DIFFERENCE_BOUNDS)
    expected = stats.ttest_ind(first, second, equal_var=False)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize("hits", [0, 12])
def test_no_hit_or_no_miss_has_the_exact_interval(hits):
    resampled = 100 * Bootstrap(range(12)).resampled(np.arange(12) < hits) / 12
    exact = stats.binomtest(hits, 12).proportion_ci()
    assert bootstrap_interval(resampled, 12) == pytest.approx((100 * exact.low, 100 * exact.high))


def test_a_few_rows_that_agree_prove_nothing():
    found = estimate(100, [], 3, DIFFERENCE_BOUNDS)
    assert found.p == pytest.approx(stats.binomtest(3, 3).pvalue) and found.interval[0] < 0


def test_facts_that_are_all_missed_have_an_interval_and_few_choices_no_p_at_10(speaker, tmp_path):
    asked = knowgraft.probe_facts(FACTS, speaker(), answers="closed", details=tmp_path / "d")
    assert "P@10" not in repr(asked) and "MRR" in repr(asked)
    result = knowgraft.probe_facts(FACTS[:12], speaker(), answers="open")
    assert "P@10" in repr(result) and result.results[0].scores["P@1"] == 0
    assert result.results[0].intervals["P@1"] == pytest.approx((0, 26.5), abs=0.1)


def without_jackknife(result):
    record = result.to_dict()
    for model in record["results"]:
        del model["jackknife"]
    return Saved(record)


def test_facts_give_the_paired_t_test(speaker, tmp_path):
    results, reciprocal_ranks = [], []
    for name, model in (("a", speaker()), ("b", speaker("gpt2", "bpe"))):
        results.append(knowgraft.probe_facts(FACTS, model, answers="closed", details=tmp_path / name))
        reciprocal_ranks.append([100 / json.loads(line)["rank"] for line in (tmp_path / name).read_text().splitlines()])
    (row,) = compare(results).comparisons
    expected = stats.ttest_rel(*reciprocal_ranks[::-1]).confidence_interval()
    assert list(row.scores) == ["P@1", "MRR"] and row.intervals["MRR"] == pytest.approx(tuple(expected), abs=1e-3)
    unpaired = compare([without_jackknife(results[0]), results[1]])
    assert unpaired.comparisons[0].differences == row.differences and "unpaired" in unpaired.notices[0]
    with pytest.raises(KnowgraftError, match="measure different things"):
        compare([results[0], taught(np.random.default_rng(0), np.zeros((UNITS, COMPARISONS)), 1, 0)])


def test_facts_asked_over_other_words_are_refused(speaker):
    results = [knowgraft.probe_facts(FACTS, speaker(), vocabulary=words) for words in (PLACES, [*PLACES, *PEOPLE])]
    with pytest.raises(KnowgraftError, match="different answers to choose from"):
        compare(results)


def test_hypernymy(tiny, everyday, write):
    pairs = [(everyday.names[child], everyday.names[parent], "True") for child, parent in everyday.edges]
    pairs += [(word, above, "False") for (word, _, _), (_, above, _) in zip(pairs, pairs[::-1], strict=True)]
    result = knowgraft.probe_hypernymy(write("p.csv", [("word1", "word2", "label"), *pairs]), ["random", tiny()])
    (row,) = compare(result).comparisons
    first, second = (model.scores["detection"] for model in result.results)
    low, high = row.intervals["detection"]
    assert -30 < low < second - first < high < 30 and row.differences["detection"] == pytest.approx(second - first)
    with pytest.raises(KnowgraftError, match="Run it again"):
        compare(without_jackknife(result))


def test_reasoning(tiny, write, tmp_path):
    data = tmp_path / "data"
    knowgraft.generate_reasoning(write("g.csv", animal_facts()), data, hops=1, size=120)
    teaching = knowgraft.teach_reasoning(data, tiny(), tmp_path / "m", epochs=0.2, seeds=2)
    probe = knowgraft.probe_reasoning(data, tmp_path / "m")
    comparison = compare([probe, teaching])
    (row,) = comparison.comparisons
    assert "unpaired" not in " ".join(comparison.notices)
    assert row.seeds == 2 and row.verdicts["All"] == "cannot tell"
    assert row.differences["All"] == pytest.approx(teaching.after["All"] - probe.results[0].scores["All"])


def test_transfer(speaker):
    rows = [{"text": f"{name} likes birds", "mention": name, "labels": place} for name, _, place, _ in FACTS]
    short, long = (
        knowgraft.transfer("typing", rows[:12], speaker(), test=rows[12:], epochs=epochs, seeds=2) for epochs in (1, 3)
    )
    (row,) = compare([short, long]).comparisons
    assert row.seeds == 2 and row.verdicts == {"micro-F1": "cannot tell"}
    assert row.differences["micro-F1"] == pytest.approx(long.results[0].score - short.results[0].score)
    assert compare([without_jackknife(short), long]).comparisons[0].differences == row.differences
    one_seed = knowgraft.transfer("typing", rows, [speaker(), speaker(spread=0.1)], epochs=1)
    assert one_seed.results[1].against_first.verdict == "cannot tell from one seed"
