"""Shapley values of patches: exact for a few, and else by KernelSHAP (Lundberg and Lee 2017)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from torch import Tensor

import pcx
from pcx.explain import (
    Explanation,
    PatchOptions,
    Subsets,
    Target,
    measure,
    neutral_inputs,
    removable_patches,
)
from pcx.figures import Chart, Series

Masks = NDArray[np.bool_]
"""(samples, patches): which patches are present. The first has none, and the last has all."""
ALWAYS_EXACT = 10


def all_masks(count: int) -> Masks:
    """Row m holds the binary digits of m."""
    return np.asarray(np.arange(2**count)[:, None] >> np.arange(count) & 1, bool)


def exact_values(masks: Masks, outputs: NDArray[Any]) -> NDArray[np.float64]:
    """Shapley's formula: what a patch adds to each subset without it, by that subset's weight."""
    count = masks.shape[1]
    weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    values = []
    for patch in range(count):
        without = np.flatnonzero(~masks[:, patch])
        gains = outputs[without + 2**patch] - outputs[without]
        values.append(weights[masks[without].sum(1)] @ gains)
    return np.array(values)


def paired_masks(count: int, samples: int, seed: int) -> Masks:
    """Subsets drawn by the Shapley kernel, followed by their complements (Covert and Lee 2021)."""
    random, sizes = np.random.default_rng(seed), np.arange(1, count)
    chances = 1 / (sizes * (count - sizes))
    drawn = random.choice(sizes, (samples - 2) // 2, p=chances / chances.sum())
    half = random.random((len(drawn), count)).argsort(1) < drawn[:, None]
    return np.vstack([np.zeros(count, bool), half, ~half, np.ones(count, bool)])


def estimated_values(masks: Masks, outputs: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least-squares fit that adds up exactly, and its jackknife standard errors."""
    count, pairs = masks.shape[1], len(masks) // 2 - 1
    even = (outputs[-1] - outputs[0]) / count
    signs, contrasts = (
        masks[1 : pairs + 1] - 0.5,
        -np.diff(outputs[1:-1].reshape(2, -1), axis=0) / 2,
    )
    design, rest = signs - signs.mean(1, keepdims=True), contrasts[0] - even * signs.sum(1)
    solver = np.linalg.pinv(design, rcond=1e-9)
    residuals = (rest - design @ solver @ rest) / (1 - (design * solver.T).sum(1)).clip(min=1e-3)
    return even + solver @ rest, np.sqrt(solver**2 @ residuals**2)


class Shapley(Explanation):
    """Shapley values: each patch's fair share of the target, with error bars. They add up to it."""

    title, quantity, scale = "Shapley values", "Shapley value of the patch", "diverging"
    about = (
        "A patch's value is what it adds to the target, on average over all the orders in which "
        "the patches could arrive."
    )
    reading = "An object's patches add up to its target, less that of the empty cloud."

    class Options(PatchOptions):
        patches: int = Field(default=16, ge=2, le=256)
        """How many patches a cloud is cut into. For 10 or fewer, the values are exact."""
        samples: int = Field(default=256, le=65_536)
        """How many subsets of patches are tried for each object. More give smaller error bars."""
        objects: PositiveInt | None = 24
        """How many objects to explain, unless --objects names them. Up to half are mistakes."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        super().__init__(options, run)
        if options.patches > ALWAYS_EXACT and options.samples < 6 * options.patches:
            raise pcx.PcxError(
                f"{options.samples} samples cannot give the values of {options.patches} patches "
                f"and their errors. Set shapley.samples to {6 * options.patches} or more."
            )

    def attribute(self, inputs: Tensor, target: Target) -> dict[str, Tensor]:
        each = list(map(self._share_out, inputs, target.each(len(inputs))))
        return {name: torch.stack([own[name] for own in each]) for name in each[0]}

    def _share_out(self, cloud: Tensor, target: Target) -> dict[str, Tensor]:
        options, labels = self.options, removable_patches(cloud, self.options.patches, target)
        count = int(labels.max()) + 1
        is_exact = count <= ALWAYS_EXACT or 2**count <= options.samples
        masks = (
            all_masks(count) if is_exact else paired_masks(count, options.samples, self.run.seed)
        )
        kept, subsets = (
            torch.from_numpy(masks).to(cloud.device)[:, labels],
            Subsets(self.run, cloud, target),
        )
        if target.region is None:  # No model takes an empty cloud, so a dot stands for it.
            dot = neutral_inputs(cloud[None], self.run.model.card)[:, :1]
            found = torch.cat([measure(self.run, dot, target), subsets.values(kept[1:], "score")])
        else:
            found = subsets.values(kept, "score")
        outputs = found.numpy(force=True).astype(np.float64)
        if is_exact:
            shares, errors = exact_values(masks, outputs), np.zeros(count)
        else:
            shares, errors = estimated_values(masks, outputs)
        padded = np.pad([shares, errors], [(0, 0), (0, options.patches - count)])
        by_patch, by_error = torch.from_numpy(padded.astype(np.float32)).to(cloud.device)
        return {
            "values": by_patch[labels] * (labels >= 0),
            "patches": labels.short(),
            "patch_values": by_patch,
            "errors": by_error,
            "baseline": found[0],
            "output": found[-1],
        }

    def measures(self) -> Mapping[str, tuple[float, str]]:
        size = np.abs(self.rows["patch_values"]).mean() or 1
        meaning = "mean standard error, as a share of the mean size of a value; 0 is exact"
        return {"error": (self.rows["errors"].mean() / size, meaning)}

    def result(self) -> pcx.Result:
        result, rows = super().result(), self.rows
        order = np.argsort(-rows["patch_values"][0], kind="stable")
        bars = Series(
            name="value",
            x=[f"patch {patch}" for patch in order],
            y=rows["patch_values"][0, order],
            error=1.96 * rows["errors"][0, order],
        )
        chart = Chart(
            title=f"The patches of {self.run.data.ids[self.objects[0]]}",
            caption=f"With 95% intervals. They add up to {rows['output'][0]:.4g}, its target, less "
            f"{rows['baseline'][0]:.4g} for the empty cloud.",
            kind="bar",
            series=(bars,),
            y_label="Shapley value",
        )
        return result.model_copy(update={"figures": (*result.figures, chart)})
