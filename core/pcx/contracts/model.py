"""The model contract: what a network offers to interpreters, and what training needs of it."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from pcx.base.errors import PcxError
from pcx.base.precision import plain_float32, plain_weights
from pcx.contracts.blocks import BlockInputs
from pcx.contracts.card import ModelCard, Task
from pcx.contracts.dataset import Dataset
from pcx.contracts.kernel import Kernel
from pcx.contracts.normalization import Normalization
from pcx.contracts.recipe import Recipe
from pcx.contracts.signals import ANSWERS
from pcx.plugins import options


@dataclass(frozen=True)
class HeldFilters:
    """Which of a layer's filters are taken out, and what they give instead."""

    removed: Tensor
    """(C,)."""
    values: Tensor
    """(C,), or (B, 1, C) for other values in each cloud."""

    def applied_to(self, features: Tensor) -> Tensor:
        return torch.where(self.removed, self.values, features)


class Model(nn.Module):
    """A network that can be interpreted."""

    card: ModelCard
    offers: Set[str]
    """The names of its signals, and `decoder` if it has `decode`."""
    layers: Mapping[str, int]
    """The channels of each layer in `features`."""
    description: str = ""
    """The choices that a reader of its results must know, in a sentence."""
    fewest_points: int = 1
    """The smallest cloud that it can take."""
    default_data: str | None = None
    """The built-in data set that suits it, if that is not the usual one."""
    default_layer: str | None = None
    """For the methods that read one layer. None stands for the last, and "" for none at all."""
    keeps_sizes: bool = False
    """Whether it takes clouds of different sizes, by way of the field `padding`."""
    pooled_layers: Sequence[str] | None = None
    """The layers whose maximum over points it takes. None if it does not say."""
    is_random: bool = False
    """Whether it gives other answers under another seed, even in evaluation mode."""
    gives_rows: bool = False
    """Whether `signals` takes the need `layers`. Any model may put a `Layer` among `features`."""
    keeps_float64: bool = False
    """Whether it casts its input to float64 weights. Otherwise it is interpreted in float32."""
    block_inputs: BlockInputs | None = None
    """Makes its inputs from a block, in place of the card's rules for the origin and the fields."""
    remedies: Mapping[str, str] = {}
    """For a signal that is not offered: how to get a model that offers it."""

    @property
    def answer(self) -> str | None:
        """The signal that its task ends in."""
        return next((name for name in ANSWERS if name in self.offers), None)

    @property
    def main_layer(self) -> str | None:
        """The layer that methods read unless the user names one. None if no layer will do."""
        if self.default_layer is None:
            return next(reversed(list(self.layers)), None)
        return self.default_layer or None

    def signals(self, points: Tensor, needs: Set[str]) -> Mapping[str, Any]:
        """At least the needed signals for (B, N, 3) points and their fields, from one pass."""
        raise NotImplementedError

    def decode(self, latent: Tensor) -> Tensor:
        """(B, L) codes → (B, M, 3) points, in a model that offers `decoder`."""
        raise NotImplementedError

    def check_shape(self, points: Tensor) -> None:
        """Raise unless these are (B, N, 3) points, with the card's fields after them."""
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

    @contextmanager
    def drawing(self, seed: int) -> Iterator[None]:
        """Inside, a model that `is_random` makes its random choices by this seed."""
        yield

    def with_padding(self) -> "Model":
        """For a model that `keeps_sizes`: the same, with `padding` as its last field."""
        raise NotImplementedError

    def for_data(self, data: Dataset) -> "Model":
        """The model to run on this data, whose labels may settle what its outputs are."""
        return self


@dataclass(frozen=True)
class Preset:
    """A size of network together with the way to train it."""

    recipe: Recipe
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ImportedWeights:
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
    variants: ClassVar[Mapping[Task, type["Trainable"]]] = {}
    """The classes that stand in for it when it is trained for `segmentation` or `regression`."""
    takes_fields: ClassVar[bool] = False
    """Whether it sizes its input by `card.fields`."""
    adjustable: ClassVar[Set[str]] = frozenset()
    """The options that may still change after training."""

    def __init__(self, card: ModelCard, options: Any, kernel: Kernel | None) -> None:
        super().__init__()
        task = "classification" if self.classifies else None
        self.card = card.replace(task=card.task or task)

    def loss(self, points: Tensor, labels: Tensor | None) -> Tensor:
        """The number to minimise on one batch.

        A segmenter's labels are (B, N), with −1 for points that are ignored. A regressor's are the
        (B, K) targets, with NaN where one is missing.
        """
        raise NotImplementedError

    @contextmanager
    def thinned(self, points: Tensor, kept: int) -> Iterator[Tensor]:
        """Gives what `loss` gets when a step may pay for only the first `kept` shuffled points."""
        yield points[:, :kept]

    def evaluate(self, points: Tensor, labels: Tensor | None) -> Mapping[str, Tensor]:
        """Figures for each object, whose means are reported after training. NaN is left out."""
        if labels is None or self.answer not in ("scores", "segmentation"):
            return {"loss": self.loss(points, labels).expand(len(points))}
        hits = self.signals(points, {self.answer})[self.answer].argmax(-1) == labels
        return {"accuracy": hits if hits.ndim == 1 else hits.sum(1) / (labels >= 0).sum(1)}

    def initialize(self, data: Dataset) -> None:
        """Set starting weights that depend on the prepared training data."""

    @classmethod
    def normalization(cls, data: Dataset) -> Normalization:
        """How to normalise clouds, given the training data in its own coordinates."""
        return Normalization(kind="unit_sphere")

    @classmethod
    def demonstration(cls, kernel: str | None) -> Path | None:
        """A bundled checkpoint to use when the user names none."""
        return None

    @classmethod
    def convert(cls, tensors: Mapping[str, Tensor]) -> ImportedWeights | None:
        """Read a state dict that other software saved, or return None if it is not recognised."""
        return None


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode in full precision, without gradients. All is put back afterwards.

    Args:
        model: Any torch module.

    Returns:
        A context manager.

    Example:
        >>> with pcx.evaluating(net := torch.nn.Dropout()):
        ...     net.training
        False
    """
    keep_float64 = not isinstance(model, Model) or model.keeps_float64
    flags = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        with plain_float32(), plain_weights(model, keep_float64=keep_float64), torch.no_grad():
            yield
    finally:
        for module, flag in flags:
            module.training = flag
