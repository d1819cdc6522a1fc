"""Which class an explanation is for."""

import torch
from torch import Tensor

import pcx


class TargetOptions(pcx.Options):
    target: str = "predicted"
    """The class to explain: its name or number, `predicted`, or `label`."""


class Target:
    def __init__(self, options: TargetOptions, run: pcx.Run) -> None:
        names, self.choice = list(run.data.class_names or ()), options.target
        self.fixed = None
        if self.choice == "label":
            run.require({"labels"}, "The target `label`")
        elif self.choice in names:
            self.fixed = names.index(self.choice)
        elif self.choice.isdecimal() and int(self.choice) < len(names):
            self.fixed = int(self.choice)
        elif self.choice != "predicted":
            raise pcx.unknown("target", self.choice, ["predicted", "label", *names])

    def __str__(self) -> str:
        own = {"predicted": "the predicted class", "label": "the true class"}
        return own.get(self.choice, f"the class {self.choice}")

    def of(self, scores: Tensor, batch: pcx.Batch) -> Tensor:
        """Each object's target class, given its (B, classes) scores."""
        if self.fixed is not None:
            return torch.full((len(scores),), self.fixed, device=scores.device)
        if self.choice == "label" and batch.labels is not None:
            return batch.labels
        return scores.argmax(1)
