"""The signals that one pass through a model can give."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from torch import Tensor

from pcx.base.errors import PcxError
from pcx.contracts.layer import Attention, Layer

SIGNALS = {
    "features": "per-point features",
    "scores": "class scores",
    "point_scores": "a class activation map",
    "segmentation": "a segmentation",
    "outputs": "predicted numbers",
    "point_outputs": "predicted numbers for each point",
    "latent": "a latent code",
    "reconstruction": "a reconstruction",
    "attention": "attention among points or patches",
}
OFFERS = SIGNALS | {"decoder": "a decoder"}
ANSWERS = ("segmentation", "point_outputs", "scores", "outputs", "reconstruction", "latent")
"""The first of these that a model offers is its answer, which explanations are about."""
PER_POINT_ANSWERS = ANSWERS[:2]


def map_arrays(change: Callable[[Any], Any], signal: Any) -> Any:
    """The signal, or a dict of signals, with `change` applied to each tensor or array in it."""
    if isinstance(signal, Mapping):
        return {name: map_arrays(change, own) for name, own in signal.items()}
    if isinstance(signal, Layer | Attention):
        members = {member.name: getattr(signal, member.name) for member in fields(signal)}
        return type(signal)(**map_arrays(change, members))
    return None if signal is None else change(signal)


@dataclass(frozen=True, kw_only=True)
class Signals:
    """What one pass through a model gives, with the channels last.

    Reading a signal that was not asked for is an error. A model may offer signals of its own, which
    are read as `signals["NAME"]`.

    Attributes:
        values: The signals by name.

    Examples:
        >>> run = pcx.testing.example_run()
        >>> run.signals(run.inputs([0]), {"features"}).features["conv1"].shape
        torch.Size([1, 128, 16])
    """

    values: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        if name not in self.values:
            raise PcxError(f"The signal {name!r} was read but not asked for. Add it to `needs`.")
        return self.values[name]

    def _tensor(self, name: str) -> Tensor:
        tensor: Tensor = self[name]
        return tensor

    @property
    def features(self) -> Mapping[str, Tensor]:
        """(B, N, C) for each layer, in order: each input point with the features that cover it."""
        return dict(self["features"])

    @property
    def layers(self) -> Mapping[str, Layer]:
        """Each layer's own rows, in order. A model that offers `features` also serves this need."""
        return dict(self["layers"])

    @property
    def scores(self) -> Tensor:
        """(B, classes), before any softmax or sigmoid."""
        return self._tensor("scores")

    @property
    def point_scores(self) -> Tensor:
        """(B, N, classes) of a classifier. Their mean over points is a score (Zhao, eq. 9)."""
        return self._tensor("point_scores")

    @property
    def segmentation(self) -> Tensor:
        """(B, N, classes): each point's own class scores."""
        return self._tensor("segmentation")

    @property
    def outputs(self) -> Tensor:
        """(B, outputs) of a regressor, in their own units."""
        return self._tensor("outputs")

    @property
    def point_outputs(self) -> Tensor:
        """(B, N, outputs) of a regressor of each point."""
        return self._tensor("point_outputs")

    @property
    def latent(self) -> Tensor:
        """(B, L): an autoencoder's code, an embedding, or any network's global feature."""
        return self._tensor("latent")

    @property
    def reconstruction(self) -> Tensor:
        """(B, M, 3)."""
        return self._tensor("reconstruction")

    @property
    def attention(self) -> Mapping[str, Attention]:
        """Each use of attention, in order, by the name of the layer that it feeds."""
        return dict(self["attention"])
