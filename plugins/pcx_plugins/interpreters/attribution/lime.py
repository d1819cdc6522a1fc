"""LIME (Ribeiro et al. 2016) on patches that are really removed (Tan and Kotthaus 2022)."""

from collections.abc import Mapping

import torch
from pydantic import Field
from torch import Tensor

import pcx
from pcx.explain import Explanation, PatchOptions, Subsets, Target, removable_patches

_KERNEL_WIDTH = 0.75
_RIDGE = 1e-3


def random_masks(samples: int, count: int, seed: int) -> Tensor:
    """(samples, count): which patches stay. Every number of them, from all to one, is as common."""
    ranks = torch.rand(samples, count, generator=torch.Generator().manual_seed(seed)).argsort(1)
    return ranks < count - torch.arange(samples)[:, None] * count // samples


def surrogate(masks: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
    """The weights of the linear model that fits best near the whole cloud, and its R²."""
    masks, outputs = masks.double(), outputs.double()
    nearness = torch.exp(-(((1 - masks.mean(1)) / _KERNEL_WIDTH) ** 2))
    masks, outputs = (part - nearness @ part / nearness.sum() for part in (masks, outputs))
    weighted = masks.T * nearness
    ridge = _RIDGE * torch.eye(masks.shape[1], dtype=masks.dtype)
    weights: Tensor = torch.linalg.solve(weighted @ masks + ridge, weighted @ outputs)
    unexplained = nearness @ (outputs - masks @ weights) ** 2 / (nearness @ outputs**2)
    return weights.float(), (1 - unexplained).nan_to_num(0).float()


class Lime(Explanation):
    """LIME: each patch's weight in a linear model of the target, as patches are removed."""

    title, quantity, scale = "LIME", "LIME weight", "diverging"
    about = (
        "Random sets of patches are removed, and a linear model is fitted to the answers. A "
        "patch's weight is its average effect."
    )
    reading = "Positive patches support the target, on average over which others are present."

    class Options(PatchOptions):
        samples: int = Field(default=256, le=20_000)
        """How many clouds with patches removed are tried for each object."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        super().__init__(options, run)
        if options.samples < 2 * options.patches:
            raise pcx.PcxError(
                f"{options.samples} samples cannot fit the weights of {options.patches} patches. "
                f"Set lime.samples to {2 * options.patches} or more."
            )

    def attribute(self, inputs: Tensor, target: Target) -> dict[str, Tensor]:
        values, labels, fits = zip(*map(self._fit, inputs, target.each(len(inputs))), strict=True)
        patches = torch.stack(labels).short()
        return {"values": torch.stack(values), "patches": patches, "fit": torch.stack(fits)}

    def _fit(self, cloud: Tensor, target: Target) -> tuple[Tensor, Tensor, Tensor]:
        labels = removable_patches(cloud, self.options.patches, target)
        masks = random_masks(self.options.samples, int(labels.max()) + 1, self.run.seed)
        values = Subsets(self.run, cloud, target).values(masks.to(cloud.device)[:, labels])
        weights, fit = surrogate(masks, values.cpu())
        return weights.to(cloud.device)[labels] * (labels >= 0), labels, fit

    def measures(self) -> Mapping[str, tuple[float, str]]:
        return {"fit": (self.rows["fit"].mean(), "R² of the linear model on its own samples")}
