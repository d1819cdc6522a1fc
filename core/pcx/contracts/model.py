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
    """Which of a layer's filters `Model.pruned` takes out, and what they give instead.

    Attributes:
        removed: For each of the C filters, whether it is taken out.
        values: What each then gives. It is shaped (C,), or (B, 1, C) for other values in each
            cloud.

    Examples:
        >>> held = pcx.HeldFilters(torch.tensor([True, False]), torch.zeros(2))
        >>> held.applied_to(torch.ones(1, 1, 2))
        tensor([[[0., 1.]]])
    """

    removed: Tensor
    values: Tensor

    def applied_to(self, features: Tensor) -> Tensor:
        """Put the held values in place of the removed filters.

        Args:
            features: A layer's, with the channels last.

        Returns:
            The changed copy.
        """
        return torch.where(self.removed, self.values, features)


class Model(nn.Module):
    """A network that can be interpreted. `load_model`, `train` and `wrap` give one.

    Attributes:
        card: What the model is, and how data must be prepared for it.
        offers: The names of its signals, and `decoder` if it has `decode`.
        layers: The number of channels in each layer of `features`, by name and in order.
        description: The choices that a reader of its results must know, in a sentence.
        fewest_points: The smallest cloud that it can take.
        default_data: The built-in data set that suits it, if that is not the usual one.
        default_layer: The layer for the methods that read one. None stands for the last, and "" for
            none at all.
        keeps_sizes: Whether it takes clouds of different sizes, by way of the field `padding`.
        pooled_layers: The layers whose maximum over points it takes. None if it does not say.
        is_random: Whether it gives other answers under another seed, even in evaluation mode.
        gives_rows: Whether `signals` takes the need `layers`. Any model may put a `Layer` among
            `features`.
        keeps_float64: Whether it casts its input to float64 weights. Otherwise it is interpreted in
            float32.
        block_inputs: Makes its inputs from a block, in place of the card's rules for the origin and
            the fields.
        remedies: For a signal that is not offered: how to get a model that offers it.

    Examples:
        >>> model = pcx.load_model()
        >>> model.main_layer, model.answer
        ('conv5', 'scores')
    """

    card: ModelCard
    offers: Set[str]
    layers: Mapping[str, int]
    description: str = ""
    fewest_points: int = 1
    default_data: str | None = None
    default_layer: str | None = None
    keeps_sizes: bool = False
    pooled_layers: Sequence[str] | None = None
    is_random: bool = False
    gives_rows: bool = False
    keeps_float64: bool = False
    block_inputs: BlockInputs | None = None
    remedies: Mapping[str, str] = {}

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
        """Make one pass.

        Args:
            points: The inputs, shaped (B, N, C): x, y, z, and then the card's fields.
            needs: The names of the signals that are wanted.

        Returns:
            At least those signals, by name, with the channels last.
        """
        raise NotImplementedError

    def decode(self, latent: Tensor) -> Tensor:
        """Turn latent codes into clouds, in a model that offers `decoder`.

        Args:
            latent: The codes, shaped (B, L).

        Returns:
            The points, shaped (B, M, 3).
        """
        raise NotImplementedError

    def check_shape(self, points: Tensor) -> None:
        """Raise a `PcxError` unless the inputs have the shape that the model takes.

        Args:
            points: They must be shaped (B, N, C), with the card's fields after x, y and z.
        """
        channels = 3 + self.card.extra_channels
        if points.ndim != 3 or points.shape[2] != channels:
            raise PcxError(f"Points must be shaped (B, N, {channels}), not {tuple(points.shape)}.")

    def layer_module(self, layer: str) -> nn.Module:
        """Find the module that holds a layer's weights.

        Args:
            layer: A name in `layers`.

        Returns:
            The module.
        """
        return self.get_submodule(layer)

    @contextmanager
    def pruned(self, held: Mapping[str, HeldFilters]) -> Iterator[None]:
        """Inside a `with` block, make some filters give a constant in place of their features.

        Args:
            held: Those filters, by the name of their layer.

        Returns:
            A context manager.
        """
        with ExitStack() as stack:
            for layer, filters in held.items():
                hook = self.layer_module(layer).register_forward_hook
                stack.enter_context(hook(lambda _, __, out, own=filters: own.applied_to(out)))
            yield

    @contextmanager
    def drawing(self, seed: int) -> Iterator[None]:
        """Inside a `with` block, make a model that `is_random` choose by a given seed.

        Args:
            seed: The seed.

        Returns:
            A context manager.
        """
        yield

    def with_padding(self) -> "Model":
        """For a model that `keeps_sizes`: the same, with `padding` as its last field."""
        raise NotImplementedError

    def for_data(self, data: Dataset) -> "Model":
        """Let the data's labels settle what the outputs are, if the model does not know.

        Args:
            data: The data of the run.

        Returns:
            The model to run on it.
        """
        return self


@dataclass(frozen=True)
class Preset:
    """A size of network together with the way to train it.

    Attributes:
        recipe: How it is trained.
        options: Values for the model's `Options`.

    Examples:
        >>> pcx.Preset(pcx.Recipe(epochs=5), {"k": 10}).recipe.epochs
        5
    """

    recipe: Recipe
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ImportedWeights:
    """Weights from other software, as a model's `convert` returns them.

    Attributes:
        card: What is known about the model and its training data.
        tensors: The weights, under the names that the pcx model has for them.

    Examples:
        >>> card = pcx.ModelCard(model="mine", classes=2)
        >>> list(pcx.ImportedWeights(card, {"head.weight": torch.ones(2, 8)}).tensors)
        ['head.weight']
    """

    card: ModelCard
    tensors: Mapping[str, Tensor]


class Trainable(Model):
    """A model plugin: a network that pcx can build, train, save and load.

    A subclass sets `offers` and `layers`, and writes `signals` and `loss`.

    Args:
        card: The classes, the point count and the fields to build it for.
        options: An instance of its `Options` class.
        kernel: The kernel for its `pcx.nn.PointConvolution` layers, if it has a `default_kernel`.

    Attributes:
        Options: The class of its options.
        presets: Its sizes and recipes by name. `quick` is the default.
        default_kernel: The name of the kernel that it takes unless another is given. None if it
            takes no kernel.
        classifies: Whether it is trained on the objects' labels.
        variants: The classes that stand in for it when it is trained for `segmentation` or
            `regression`.
        takes_fields: Whether it sizes its input by `card.fields`.
        adjustable: The options that may still change after training.

    Examples:
        >>> class Linear(pcx.Trainable):
        ...     def __init__(self, card, options, kernel):
        ...         super().__init__(card, options, kernel)
        ...         self.offers, self.layers = {"scores"}, {}
        ...         self.head = torch.nn.Linear(3, card.classes)
        ...     def signals(self, points, needs):
        ...         return {"scores": self.head(points.amax(1))}
        ...     def loss(self, points, labels):
        ...         return torch.nn.functional.cross_entropy(self.head(points.amax(1)), labels)
        >>> pcx.train(Linear, "shapes", epochs=1, limit=20, points=64).card.classes
        10
    """

    Options: ClassVar[type[options.Options]] = options.Options
    presets: ClassVar[Mapping[str, Preset]] = {"quick": Preset(Recipe())}
    default_kernel: ClassVar[str | None] = None
    classifies: ClassVar[bool] = True
    variants: ClassVar[Mapping[Task, type["Trainable"]]] = {}
    takes_fields: ClassVar[bool] = False
    adjustable: ClassVar[Set[str]] = frozenset()

    def __init__(self, card: ModelCard, options: Any, kernel: Kernel | None) -> None:
        super().__init__()
        task = "classification" if self.classifies else None
        self.card = card.replace(task=card.task or task)

    def loss(self, points: Tensor, labels: Tensor | None) -> Tensor:
        """Compute the number to minimise on one batch.

        Args:
            points: The augmented inputs, shaped (B, N, C).
            labels: A classifier's are shaped (B,). A segmenter's are (B, N), with −1 for points
                that are ignored. A regressor's are the (B, K) targets, with NaN where one is
                missing.

        Returns:
            The loss, as a single number.
        """
        raise NotImplementedError

    @contextmanager
    def thinned(self, points: Tensor, kept: int) -> Iterator[Tensor]:
        """Prepare a training step that may pay for only some of each cloud's points.

        Args:
            points: The inputs, shaped (B, N, C), with their points shuffled.
            kept: How many of the first points the step may pay for.

        Returns:
            A context manager that gives what `loss` is then called with.
        """
        yield points[:, :kept]

    def evaluate(self, points: Tensor, labels: Tensor | None) -> Mapping[str, Tensor]:
        """Score one batch of held-out data.

        Args:
            points: The inputs, shaped (B, N, C).
            labels: The same as for `loss`.

        Returns:
            Figures by name, each with a value for each object. Their means, without any NaN, are
            reported after training.
        """
        if labels is None or self.answer not in ("scores", "segmentation"):
            return {"loss": self.loss(points, labels).expand(len(points))}
        hits = self.signals(points, {self.answer})[self.answer].argmax(-1) == labels
        return {"accuracy": hits if hits.ndim == 1 else hits.sum(1) / (labels >= 0).sum(1)}

    def initialize(self, data: Dataset) -> None:
        """Set starting weights that depend on the data.

        Args:
            data: The training data, prepared for the model.
        """

    @classmethod
    def normalization(cls, data: Dataset) -> Normalization:
        """Choose how clouds are centred and scaled for this model.

        Args:
            data: The training data, in its own coordinates.

        Returns:
            The normalisation, which is stored in the checkpoint.
        """
        return Normalization(kind="unit_sphere")

    @classmethod
    def demonstration(cls, kernel: str | None) -> Path | None:
        """Find a bundled checkpoint, for when the user names none.

        Args:
            kernel: The name of the kernel that is asked for.

        Returns:
            Its path, or None if there is none.
        """
        return None

    @classmethod
    def convert(cls, tensors: Mapping[str, Tensor]) -> ImportedWeights | None:
        """Read weights that other software saved.

        Args:
            tensors: The state dict.

        Returns:
            The weights for this model, or None if the layout is not recognised.
        """
        return None


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode in full precision, without gradients. All is put back afterwards.

    Args:
        model: Any torch module.

    Returns:
        A context manager.

    Examples:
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
