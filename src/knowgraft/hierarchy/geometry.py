"""Geometries: the distance that is taught, and the heads that give "is a" a direction."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from knowgraft.engine import ModelSource
from knowgraft.errors import check_choice
from knowgraft.hierarchy.properties import ANCESTOR, PARENT

Vectors = NDArray[np.float32]


class Geometry(nn.Module):
    """Plain cosine. It has no head, and its is-a score has no direction."""

    distance = "cosine"

    def __init__(self, dimensions: int) -> None:
        super().__init__()

    def calibrate(self, vectors: Tensor) -> None:
        """Fit the head's input to the untouched model's vectors."""

    def distances(self, vectors: Tensor) -> Tensor:
        """Between all pairs."""
        units = functional.normalize(vectors)
        return 1 - units @ units.T

    def direction_loss(self, vectors: Tensor, kinds: Tensor) -> Tensor:
        return vectors.new_zeros(())

    def is_a(self, children: Tensor, parents: Tensor) -> Tensor:
        return functional.cosine_similarity(children, parents)

    def points(self, vectors: Tensor) -> Tensor:
        """What `distance` is measured between."""
        return vectors

    @torch.no_grad()
    def probed(self, vectors: Vectors) -> Vectors:
        return self.points(self._tensor(vectors)).cpu().numpy()

    @torch.no_grad()
    def score(self, children: Vectors, parents: Vectors) -> Vectors:
        return self.is_a(self._tensor(children), self._tensor(parents)).cpu().numpy()

    def _tensor(self, vectors: Vectors) -> Tensor:
        return torch.from_numpy(vectors).to(next((weight.device for weight in self.parameters()), "cpu"))


class _Head(Geometry):
    centre: Tensor
    spread: Tensor
    outputs = 1

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        self.linear = nn.Linear(dimensions, self.outputs)
        self.register_buffer("centre", torch.zeros(dimensions))
        self.register_buffer("spread", torch.ones(()))

    def calibrate(self, vectors: Tensor) -> None:
        units = functional.normalize(vectors)
        self.centre = units.mean(dim=0)
        self.spread = (units - self.centre).norm(dim=1).mean().clamp(min=1e-3)

    def read(self, vectors: Tensor) -> Tensor:
        outputs: Tensor = self.linear((functional.normalize(vectors) - self.centre) / self.spread)
        return outputs


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def _is_above(kinds: Tensor) -> Tensor:
    return (kinds == PARENT) | (kinds == ANCESTOR)


class Poincare(_Head):
    """The Poincare ball. A text's vector gives its direction, and the head gives its distance from the origin."""

    distance = "poincare"
    # Past a radius of about 7, float32 cannot tell points near the rim apart.
    MIN_RADIUS, RADIUS_RANGE, GAIN = 1.0, 6.0, 2.0
    CENTRIPETAL_WEIGHT, CENTRIPETAL_SHARPNESS = 0.2, 5.0

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        # With one radius for all, it starts by ranking exactly as cosine does.
        for weight in self.linear.parameters():
            nn.init.zeros_(weight)

    def radii(self, vectors: Tensor) -> Tensor:
        return self.MIN_RADIUS + self.RADIUS_RANGE * torch.sigmoid(self.GAIN * self.read(vectors)[:, 0])

    def points(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors) * torch.tanh(self.radii(vectors) / 2)[:, None]

    @staticmethod
    def _apart(left: Tensor, right: Tensor, cosine_distance: Tensor) -> Tensor:
        """The hyperbolic law of cosines."""
        return torch.acosh((torch.cosh(left - right) + left.sinh() * right.sinh() * cosine_distance).clamp(min=1.0001))

    def distances(self, vectors: Tensor) -> Tensor:
        radii = self.radii(vectors)
        return self._apart(radii[:, None], radii, super().distances(vectors))

    def direction_loss(self, vectors: Tensor, kinds: Tensor) -> Tensor:
        """Parents lie nearer the origin than their children."""
        radii = self.radii(vectors)
        outward = functional.softplus(self.CENTRIPETAL_SHARPNESS * (radii - radii[:, None]))
        return self.CENTRIPETAL_WEIGHT * _mean_where(outward, _is_above(kinds))

    def is_a(self, children: Tensor, parents: Tensor) -> Tensor:
        child, parent = self.radii(children), self.radii(parents)
        return child - parent - self._apart(child, parent, 1 - super().is_a(children, parents))


class Order(_Head):
    """Order embeddings (Vendrov et al. 2016): a child is at least its parent in every coordinate."""

    outputs = 256
    GAIN, MARGIN, WEIGHT = 2.0, 1.0, 0.5

    def _violation(self, children: Tensor, parents: Tensor) -> Tensor:
        return functional.relu(self.GAIN * (parents - children)).square().sum(dim=-1)

    def direction_loss(self, vectors: Tensor, kinds: Tensor) -> Tensor:
        coordinates = self.read(vectors)
        violation = self._violation(coordinates[:, None], coordinates)
        above = _is_above(kinds)
        not_above = (kinds > ANCESTOR) | above.T
        missed = functional.relu(self.MARGIN - violation)
        return self.WEIGHT * (_mean_where(violation, above) + _mean_where(missed, not_above))

    def is_a(self, children: Tensor, parents: Tensor) -> Tensor:
        return -self._violation(self.read(children), self.read(parents))


GEOMETRIES: dict[str, type[Geometry]] = {"cosine": Geometry, "poincare": Poincare, "order": Order}


def load_geometry(source: ModelSource, name: str, dimensions: int) -> Geometry:
    check_choice(f"The geometry of {source.name}", name, GEOMETRIES)
    geometry = GEOMETRIES[name](dimensions)
    if geometry.state_dict():
        from knowgraft.engine.saving import load_head

        load_head(geometry, source)
    return geometry
