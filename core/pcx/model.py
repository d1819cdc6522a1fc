"""The model contract: what a network offers to interpreters, and what training needs of it."""

from collections.abc import Iterator, Mapping, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pcx import options
from pcx.card import ModelCard
from pcx.data.normalization import Normalization
from pcx.errors import PcxError
from pcx.kernel import Kernel
from pcx.training.recipe import Recipe

if TYPE_CHECKING:
    from pcx.data.dataset import Dataset

SIGNALS = {
    "features": "per-point features",
    "scores": "class scores",
    "point_scores": "per-point class scores",
    "latent": "a latent code",
    "reconstruction": "a reconstruction",
}
OFFERS = SIGNALS | {"decoder": "a decoder"}


@dataclass(frozen=True, kw_only=True)
class Signals:
    """What one pass gives, channels last. Reading a signal that was not asked for is an error."""

    values: Mapping[str, Any]

    def _get(self, name: str) -> Any:
        if name not in self.values:
            raise PcxError(f"The signal {name!r} was read but not asked for. Add it to `needs`.")
        return self.values[name]

    @property
    def features(self) -> Mapping[str, Tensor]:
        """(B, N, C) for each layer, in order."""
        return dict(self._get("features"))

    @property
    def scores(self) -> Tensor:
        """(B, classes), before any softmax."""
        return torch.as_tensor(self._get("scores"))

    @property
    def point_scores(self) -> Tensor:
        """(B, N, classes). Their mean over points is a class score (Zhao, eq. 9)."""
        return torch.as_tensor(self._get("point_scores"))

    @property
    def latent(self) -> Tensor:
        """(B, L): an autoencoder's code, or a classifier's global feature."""
        return torch.as_tensor(self._get("latent"))

    @property
    def reconstruction(self) -> Tensor:
        """(B, M, 3)."""
        return torch.as_tensor(self._get("reconstruction"))


@dataclass(frozen=True)
class HeldFilters:
    """Which of a layer's filters are taken out, and what they give instead. Both are (C,)."""

    removed: Tensor
    values: Tensor

    def applied_to(self, features: Tensor) -> Tensor:
        return torch.where(self.removed, self.values, features)


class Model(nn.Module):
    """A network that can be interpreted."""

    card: ModelCard
    offers: Set[str]
    """Names from `OFFERS`."""
    layers: Mapping[str, int]
    """The channels of each layer in `features`."""
    description: str = ""
    """The choices that a reader of its results must know, in a sentence."""
    fewest_points: int = 1
    """The smallest cloud that it can take."""
    default_data: str = "shapes"
    """The built-in data set that the commands use when the user names none."""
    remedies: Mapping[str, str] = {}
    """For a signal that is not offered: how to get a model that offers it."""

    def signals(self, points: Tensor, needs: Set[str]) -> Mapping[str, Any]:
        """At least the needed signals for (B, N, 3) points, by name, from one pass."""
        raise NotImplementedError

    def decode(self, latent: Tensor) -> Tensor:
        """(B, L) codes → (B, M, 3) points, in a model that offers `decoder`."""
        raise NotImplementedError

    def check_shape(self, points: Tensor) -> None:
        """Raise unless these are (B, N, 3) points, with the card's extra channels after them."""
        channels = 3 + self.card.extra_channels
        if points.ndim != 3 or points.shape[2] != channels:
            raise PcxError(f"Points must be shaped (B, N, {channels}), not {tuple(points.shape)}.")

    def layer_module(self, layer: str) -> nn.Module:
        """The module that holds a layer's weights."""
        return self.get_submodule(layer)

    @contextmanager
    def pruned(self, held: Mapping[str, HeldFilters]) -> Iterator[None]:
        """Inside, some filters of each named layer give a constant in place of their features."""
        with ExitStack() as stack:
            for layer, filters in held.items():
                hook = self.layer_module(layer).register_forward_hook
                stack.enter_context(hook(lambda _, __, out, own=filters: own.applied_to(out)))
            yield

    def check_predictions(self, data: "Dataset", predicted: NDArray[np.int64]) -> None:
        """Raise if its predictions on the prepared data show that it is being fed wrongly."""


@dataclass(frozen=True)
class Preset:
    """A size of network together with the way to train it."""

    recipe: Recipe
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Foreign:
    """Weights from other software, renamed for a pcx model, and what is known about them."""

    card: ModelCard
    tensors: Mapping[str, Tensor]


class Trainable(Model):
    """A model plugin: a network that pcx can build, train, save and load."""

    Options: ClassVar[type[options.Options]] = options.Options
    presets: ClassVar[Mapping[str, Preset]] = {"quick": Preset(Recipe())}
    default_kernel: ClassVar[str | None] = None
    """None if it takes no kernel."""
    classifies: ClassVar[bool] = True
    adjustable: ClassVar[Set[str]] = frozenset()
    """The options that may still change after training."""

    def __init__(self, card: ModelCard, options: Any, kernel: Kernel | None) -> None:
        super().__init__()
        self.card = card

    def loss(self, points: Tensor, labels: Tensor | None) -> Tensor:
        """The number to minimise on one batch."""
        raise NotImplementedError

    @contextmanager
    def thinned(self, points: Tensor, kept: int) -> Iterator[Tensor]:
        """Gives what `loss` gets when a step may pay for only the first `kept` shuffled points."""
        yield points[:, :kept]

    def evaluate(self, points: Tensor, labels: Tensor | None) -> Mapping[str, Tensor]:
        """Figures for each object, whose means are reported after training."""
        if labels is None or "scores" not in self.offers:
            return {"loss": self.loss(points, labels).expand(len(points))}
        return {"accuracy": self.signals(points, {"scores"})["scores"].argmax(1) == labels}

    def initialize(self, data: "Dataset") -> None:
        """Set starting weights that depend on the prepared training data."""

    @classmethod
    def normalization(cls, data: "Dataset") -> Normalization:
        """How to normalise clouds, given the training data in its own coordinates."""
        return Normalization(kind="unit_sphere")

    @classmethod
    def demonstration(cls, kernel: str | None) -> Path | None:
        """A bundled checkpoint to use when the user names none."""
        return None

    @classmethod
    def convert(cls, tensors: Mapping[str, Tensor]) -> Foreign | None:
        """Read a state dict that other software saved, or return None if it is not recognised."""
        return None


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Each module's own flag is put back afterwards."""
    flags = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, flag in flags:
            module.training = flag
