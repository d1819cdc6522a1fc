"""How a model fared on each object, in terms that serve every task."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pcx.base.errors import PcxError
from pcx.contracts.dataset import Batch
from pcx.contracts.interpreter import Passes, Positions
from pcx.run.accumulators import Rows

Change = Callable[[Tensor], Tensor]
"""Makes other (B, N, C) inputs from a batch's."""

JUDGED = ("scores", "segmentation", "outputs", "point_outputs")
"""The answers that are cheap enough to judge in every run."""


def judge(answer: str, values: Tensor, batch: Batch) -> dict[str, Tensor]:
    """Those of these that can be known, with one value for each object:

    `predicted` is its class, and `confidence` that class's probability. `correct` is 1 or 0, or a
    segmenter's share of correct points. `error` is higher for a worse object.
    """
    _check_finite(values, batch)
    if answer == "reconstruction":
        import pcx.ops as ops  # It loads numba.

        return {"error": ops.chamfer(values, batch.points)}
    if answer == "outputs" and batch.targets is not None:
        return {"error": (values - batch.targets).abs().nanmean(1)}
    if answer not in ("scores", "segmentation"):
        return {}
    beliefs = values.log_softmax(-1)
    best, predicted = beliefs.max(-1)
    if answer == "scores":
        found = {"predicted": predicted, "confidence": best.exp(), "error": -best}
        if batch.labels is not None:
            found["correct"] = (predicted == batch.labels).float()
            found["error"] = -beliefs.gather(1, batch.labels[:, None])[:, 0]
        return found
    found = {"confidence": best.exp().mean(1), "error": -best.mean(1)}
    if batch.parts is not None:
        wrong = (predicted != batch.parts) & (known := batch.parts >= 0)
        found["error"] = wrong.sum(1) / known.sum(1).clamp(min=1)
        found["correct"] = 1 - found["error"]
    return found


def _check_finite(values: Tensor, batch: Batch) -> None:
    for name, finite in zip(batch.ids, values.isfinite().flatten(1).all(1).tolist(), strict=True):
        if not finite:
            raise PcxError(
                f"The model's outputs for object {name!r} are NaN or infinite. "
                "Check its weights, and that the points are on the scale it was trained for."
            )


@dataclass
class Outcomes:
    """They come free with the shared pass. Before it, they cost passes of their own."""

    passes: Passes
    known: Rows | None = None
    """Those of all the objects."""

    @property
    def has_truth(self) -> bool:
        """Whether the data says what the model should answer."""
        data = self.passes.data
        truth = {"scores": data.labels, "segmentation": data.parts, "outputs": data.targets}
        return truth.get(self.passes.model.answer or "") is not None

    def of_all(self) -> Rows:
        if not self.known or "error" not in self.known:
            self.known = self.measure(np.arange(len(self.passes.data)))
        return self.known

    def of(self, objects: Positions) -> dict[str, NDArray[Any]]:
        if self.known is None:
            return dict(self.measure(objects))
        return {name: values[objects] for name, values in self.known.items()}

    def measure(self, objects: Positions, change: Change | None = None) -> Rows:
        passes, rows, answer = self.passes, Rows(), self.passes.model.answer
        for start in range(0, len(objects) if answer else 0, passes.batch_size):
            batch = passes.data.batch(objects[start : start + passes.batch_size], passes.device)
            inputs = change(batch.inputs) if change else batch.inputs
            with torch.no_grad():
                values = passes.signals(inputs, {str(answer)})[str(answer)]
            rows.add(**judge(str(answer), values, replace(batch, points=inputs[..., :3])))
        return rows
