"""The network's options, and its presets."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

import pcx

Width = Annotated[int, Field(gt=0, le=8192)]


class DgcnnOptions(pcx.Options):
    k: PositiveInt = 20
    """Neighbours of a point, itself included."""
    widths: tuple[Width, ...] = Field(default=(64, 64, 128, 256), min_length=1)
    """Channels of the kernel's convolutions. Multiples of 16 are fastest."""
    embedding: Width = 1024
    """Channels of the last layer, which sees all the others."""
    internal_widths: tuple[Width, ...] = (512, 256)
    """Hidden layers of the internal branch, after pooling."""
    external_widths: tuple[Width, ...] = Field(default=(512, 256), min_length=1)
    """Hidden layers of the external branch, on each point."""
    branches: Literal["both", "internal", "external"] = "both"
    """Which branches are built and trained."""
    global_context: bool = False
    """Whether the external branch also sees the max-pooled global feature."""
    input_transform: bool = False
    """Whether a learned 3×3 matrix is applied to the points first."""
    point_loss: bool = False
    """Whether the external branch is trained on each point's own loss, not on their mean score."""
    dropout: float = Field(default=0.5, ge=0, lt=1)
    """In the internal branch."""
    label_smoothing: float = Field(default=0.2, ge=0, lt=1)
    """The share of the target that is spread over the wrong classes."""

    def describe(self) -> str:
        """The choices that ECA depends on."""
        context = "with" if self.global_context else "without"
        loss = "each point's loss" if self.point_loss else "the mean score"
        external = f"external branch {context} global context, trained on {loss}"
        branches = {"both": external, "external": f"only an {external}"}
        transform = "an" if self.input_transform else "no"
        head = branches.get(self.branches, "no external branch")
        return f"k = {self.k}, {transform} input transform, {head}"


PRESETS = {
    "paper": pcx.Preset(
        pcx.Recipe(
            epochs=250,
            optimizer="sgd",
            learning_rate=0.1,
            final_learning_rate=0.001,
            weight_decay=1e-4,
            scale=1.5,
            shift=0.2,
        )
    ),
    "quick": pcx.Preset(
        pcx.Recipe(
            epochs=60,
            batch_size=64,
            point_shares=(0.125,) * 18 + (0.25,) * 4 + (0.5, 1.0),
            optimizer="muon",
            learning_rate=2e-2,
            warmup=0.1,
            weight_decay=0.1,
            scale=1.3,
            shift=0.02,
            balance=0.5,
        ),
        {
            "widths": (32, 32, 64, 128),
            "embedding": 256,
            "internal_widths": (256,),
            "external_widths": (128,),
            "dropout": 0.2,
        },
    ),
    "tiny": pcx.Preset(
        pcx.Recipe(
            epochs=12,
            point_shares=(0.125,) * 3 + (0.25, 0.5, 1.0),
            learning_rate=1e-2,
            warmup=0.1,
            weight_decay=0.05,
            scale=1.15,
            shift=0.05,
        ),
        {
            "widths": (16, 16, 32, 64),
            "embedding": 128,
            "internal_widths": (64,),
            "external_widths": (64,),
            "dropout": 0.2,
        },
    ),
}
