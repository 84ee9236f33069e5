"""AFLite (Sakaguchi et al. 2020): remove the examples that linear classifiers find easy."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from knowgraft.knowledge import Indices
from knowgraft.progress import Progress, no_progress

MAX_ITERATIONS = 60
TOLERANCE = 0.02


@dataclass(frozen=True)
class AFLiteConfig:
    classifiers: int
    samples: int
    remove: int
    threshold: float


def aflite(
    features: NDArray[np.float32], labels: Indices, settings: AFLiteConfig, seed: int, progress: Progress = no_progress
) -> Indices:
    """The rows that stay."""
    random = np.random.default_rng(seed)
    kept = np.arange(len(labels))
    while len(kept) > settings.samples:
        progress("Filtering", len(labels) - len(kept), len(labels) - settings.samples)
        chosen = np.array(
            [random.choice(len(kept), settings.samples, replace=False) for _ in range(settings.classifiers)]
        )
        unseen = np.ones((len(kept), settings.classifiers), bool)
        unseen[chosen, np.arange(settings.classifiers)[:, None]] = False
        right = predictions(features[kept], labels[kept], ~unseen) == labels[kept, None]
        ease = (right & unseen).sum(axis=1) / np.maximum(unseen.sum(axis=1), 1)
        # Many are always right. Taking those in file order would empty the top of the file.
        easiest = np.lexsort((random.random(len(kept)), -ease))[: settings.remove]
        easiest = easiest[ease[easiest] > settings.threshold]
        kept = np.delete(kept, easiest)
        if len(easiest) < settings.remove:
            break
    progress("Filtering", 1, 1)
    return kept


def predictions(features: NDArray[np.float32], labels: Indices, trains_on: NDArray[np.bool_]) -> Indices:
    """(rows, classifiers), from logistic regressions with scikit-learn's default penalty, all fitted at once.

    They share one curvature, nearly, since their samples are alike. In its coordinates a few steps converge.
    """
    every = torch.nn.functional.pad(torch.from_numpy(features - features.mean(axis=0)), (0, 1), value=1.0)
    used = np.flatnonzero(trains_on.any(axis=1))
    classes = int(labels.max()) + 1
    rows = every[torch.from_numpy(used)]
    weights = torch.from_numpy(trains_on[used]).float()[..., None]
    outputs = classes if classes > 2 else 1
    share = float(weights.mean())
    penalty = torch.diag(torch.tensor([1.0] * features.shape[1] + [0.0]))
    basis = torch.linalg.inv(torch.linalg.cholesky(0.15 * share * (rows.T @ rows).double() + penalty)).T.float()
    targets = torch.from_numpy(labels[used])
    wanted = (torch.nn.functional.one_hot(targets, classes)[:, -outputs:]).float()[:, None]
    fitted = torch.zeros(len(basis), trains_on.shape[1] * outputs)
    optimizer = torch.optim.LBFGS(
        [fitted], max_iter=MAX_ITERATIONS, history_size=6, tolerance_grad=TOLERANCE, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        coefficients = basis @ fitted
        logits = (rows @ coefficients).unflatten(1, (-1, outputs))
        pull = penalty.diag()[:, None] * coefficients
        total, likely = (
            (logits.logsumexp(2, True), logits.softmax(2))
            if classes > 2
            else (torch.nn.functional.softplus(logits), logits.sigmoid())
        )
        fitted.grad = basis.T @ (rows.T @ (weights * (likely - wanted)).flatten(1) + pull)
        value: Tensor = (weights * (total - (logits * wanted).sum(2, True))).sum(dtype=torch.float64) + (
            coefficients * pull
        ).sum(dtype=torch.float64) / 2
        return value

    optimizer.step(loss)
    logits = (every @ (basis @ fitted)).unflatten(1, (-1, outputs))
    classed: Indices = (logits.argmax(2) if classes > 2 else (logits[..., 0] > 0).long()).numpy()
    return classed
