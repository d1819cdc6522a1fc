"""One feature of one layer, drawn on a cloud (Rios et al., Fig. 2)."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

import pcx
from pcx.figures import View


class Feature(NamedTuple):
    layer: str
    channel: int

    def __str__(self) -> str:
        return f"{self.layer}[{self.channel}]"


def checked(numbers: Sequence[int], available: int, what: str) -> list[int]:
    """The numbers, each once, if all count among `available` things."""
    if (highest := max(numbers, default=0)) >= available:
        raise pcx.PcxError(f"There is no {what} {highest}. Choose from 0 to {available - 1}.")
    return list(dict.fromkeys(numbers))


def feature_view(
    feature: Feature, points: Tensor, values: Any, name: str = "", captions: Iterable[str] = ()
) -> View:
    return View(
        name=name or str(feature),
        points=points,
        values=values,
        quantity=str(feature),
        emphasis=True,
        captions=tuple(captions),
    )


def feature_views(
    run: pcx.Run, objects: ArrayLike, features: Sequence[Feature], names: Sequence[str] = ()
) -> list[View]:
    """A view of these objects for each feature, from a further pass."""
    if not features:
        return []
    rows = pcx.Rows()
    for trace in run.traces(objects, {"features"}):
        rows.add(maps=torch.stack([trace.features[f.layer][..., f.channel] for f in features], 1))
    return views_of_maps(run.points(objects), rows["maps"], features, names)


def views_of_maps(
    points: Tensor, maps: NDArray[Any], features: Sequence[Feature], names: Sequence[str] = ()
) -> list[View]:
    """From (objects, features, N) activations."""
    return [
        feature_view(feature, points, own, name, (f"maximum {m:.3g}" for m in own.max(1)))
        for feature, name, own in zip(
            features, names or [""] * len(features), maps.swapaxes(0, 1), strict=True
        )
    ]


def pooled_features(run: pcx.Run) -> dict[int, Feature]:
    """For each latent variable that is a feature's maximum or mean over points: that feature.

    They are recognised by their values, so that this works on any model.
    """
    if not {"features", "latent"} <= run.model.offers:
        return {}
    signals = run.signals(run.inputs(run.selection.likely[:2]), {"features", "latent"})
    latent, found = signals.latent, dict[int, Feature]()
    for layer, maps in signals.features.items():
        width = maps.shape[2]
        for pooled in (maps.amax(1), maps.mean(1)):
            for start in range(0, latent.shape[1] - width + 1, width):
                if torch.allclose(latent[:, start : start + width], pooled, rtol=1e-3, atol=1e-5):
                    found |= {start + c: Feature(layer, c) for c in range(width)}
    return found
