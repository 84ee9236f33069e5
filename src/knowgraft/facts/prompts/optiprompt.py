"""OptiPrompt (Zhong, Friedman and Chen 2021): a template's word vectors are trained, and the model is not.

Unlike the paper, the vectors always start from the manual template's words, and causal models and encoder-decoders are
probed too.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from knowgraft.facts.answers import ClosedAnswers, RankedAnswers
from knowgraft.facts.replies import replies_to
from knowgraft.knowledge.facts import Fact, Facts
from knowgraft.models.lm import LanguageModel, Part
from knowgraft.runtime.ordering import drawn_order
from knowgraft.training.config import TrainingConfig, TrainingDefaults
from knowgraft.training.loop import train
from knowgraft.training.schedule import Schedule

MAX_DEV = 100
# The rate is a share of the size of the model's word vectors, which differs a hundredfold between families.
DEFAULTS = TrainingDefaults(batch_size=16, learning_rate=0.1, width_power=0, epochs=8, min_steps=30, max_steps=240)


def learn_soft_prompt(
    facts: Sequence[Fact], template: str, model: LanguageModel, answers: RankedAnswers, known: Facts, seed: int
) -> Tensor:
    """A tenth of the facts choose the best step, which may be the untouched template."""
    held = min(len(facts) // 10, MAX_DEV)
    dev = facts[:held]
    texts = answers.encode([(fact, template) for fact in facts[held:]])
    answer_first = template.find("[Y]") < template.find("[X]")
    part: Part = "rest" if model.kind == "causal" and answer_first else "answer"
    plan = TrainingConfig().plan(DEFAULTS, len(texts), model.width)
    steps = plan.steps
    size = plan.batch_size
    order = drawn_order(len(texts), steps * size, np.random.default_rng(seed))
    shifts = model.new_soft_prompt()

    def loss_at(step: int) -> Tensor:
        with model.soft_prompt(shifts):
            return model.loss([texts[index] for index in order[step * size : (step + 1) * size]], part)

    def merit() -> float:
        return float(np.mean(1 / np.array(soft_ranks(dev, template, shifts, model, answers, known))))

    schedule = Schedule(steps, evaluations=2)
    train([([shifts], plan.learning_rate * model.vector_scale)], loss_at, merit if dev else None, schedule)
    return shifts.detach()


def soft_ranks(
    facts: Sequence[Fact], template: str, shifts: Tensor, model: LanguageModel, answers: RankedAnswers, known: Facts
) -> list[int]:
    # Trained vectors are no words, so a statement's other tokens have no probability to add.
    scorer = ClosedAnswers(model, answer_only=True) if isinstance(answers, ClosedAnswers) else answers
    with model.soft_prompt(shifts):
        replies = replies_to([replace(fact, templates=(template,)) for fact in facts], model, scorer, known)
    return [reply.rank for (reply,) in replies]
