"""Occlusion (Zeiler and Fergus 2014), by removing one patch of points at a time."""

import torch
from torch import Tensor

import pcx
from pcx.explain import Explanation, PatchOptions, Subsets, Target, removable_patches


class Occlusion(Explanation):
    """Occlusion: how far the target falls when a patch of points is removed."""

    title, scale = "Occlusion", "diverging"
    about = "One patch of points at a time is removed, and the change in the answer is measured."
    reading = "Positive patches support the target: without one, it falls."
    Options = PatchOptions

    def __init__(self, options: PatchOptions, run: pcx.Run) -> None:
        super().__init__(options, run)
        self.quantity = f"fall in {self.choice.quantity('log-odds')}"

    def attribute(self, inputs: Tensor, target: Target) -> dict[str, Tensor]:
        values, labels = zip(*map(self._falls, inputs, target.each(len(inputs))), strict=True)
        return {"values": torch.stack(values), "patches": torch.stack(labels).short()}

    def _falls(self, cloud: Tensor, target: Target) -> tuple[Tensor, Tensor]:
        labels = removable_patches(cloud, self.options.patches, target)
        removed = torch.arange(-1, int(labels.max()) + 1, device=cloud.device)  # −1 always stays
        values = Subsets(self.run, cloud, target).values(labels != removed[:, None])
        return (values[0] - values)[labels + 1], labels
