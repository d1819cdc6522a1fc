"""How a network is trained. These are the options of `--set train.OPTION=VALUE`."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from pcx.plugins.options import Options

Share = Annotated[float, Field(ge=0, lt=1)]


class Recipe(Options):
    """How a model is trained. `--set train.OPTION=VALUE` changes one of these.

    Examples:
        >>> pcx.Recipe(epochs=10, learning_rate=0.1).learning_rate_at(0.5)
        0.05
    """

    epochs: PositiveInt = 20
    """How many times to pass over the training data."""
    batch_size: int = Field(default=32, ge=2)
    """How many clouds each step learns from."""
    points: PositiveInt = 1024
    """How many points each cloud is given, if the data has that many."""
    block_size: PositiveFloat | None = None
    """For a segmenter of scenes: the side of the blocks that they are cut into."""
    point_shares: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(
        default=(1.0,), min_length=1
    )
    """The training is cut into equally long stages, and each uses this share of every cloud's
    points. Small shares save time."""
    optimizer: Literal["adamw", "muon", "sgd"] = "adamw"
    """The optimiser: adamw, muon or sgd. Muon trains the weight matrices, and leaves the rest to
    AdamW. SGD has a momentum of 0.9."""
    learning_rate: PositiveFloat = 1e-3
    """The highest learning rate, from which it falls along a cosine."""
    final_learning_rate: NonNegativeFloat = 0.0
    """The learning rate at the end of the training."""
    warmup: Share = 0.0
    """The share of the steps in which the rate rises to its peak."""
    weight_decay: NonNegativeFloat = 0.0
    """The weight decay, which acts on all parameters."""
    scale: float = Field(default=1.0, ge=1)
    """Each axis of a cloud is stretched at random by between 1/scale and scale."""
    shift: NonNegativeFloat = 0.0
    """Each cloud is moved at random by up to this much along each axis."""
    turn: float = Field(default=0.0, ge=0, le=180)
    """Each cloud is turned about its up axis at random, by up to this many degrees either way."""
    jitter: NonNegativeFloat = 0.0
    """The standard deviation of the Gaussian noise that is added to each coordinate."""
    mirror: bool = False
    """Clouds are mirrored at random along each axis along which the training clouds are
    symmetric. It is not done if the model takes fields."""
    balance: float = Field(default=0.0, ge=0, le=1)
    """How much more often the objects of small classes are drawn. With 0, classes are drawn in
    proportion to their size, and with 1 all equally often."""
    target_loss: PositiveFloat | None = None
    """Stop early once an epoch's mean training loss is below this."""
    validation: Share = 0.0
    """The share of the training data that is held out and scored after each epoch."""

    def is_finished(self, losses: Sequence[float]) -> bool:
        """Tell whether the training ends here.

        Args:
            losses: The mean loss of each epoch so far.

        Returns:
            True after the last epoch, or once `target_loss` is reached.
        """
        reached = self.target_loss is not None and any(loss < self.target_loss for loss in losses)
        return reached or len(losses) >= self.epochs

    def learning_rate_at(self, done: float) -> float:
        """Give the learning rate at a point of the training.

        Args:
            done: The share of the steps that is done.

        Returns:
            The rate.
        """
        if done < self.warmup:
            return self.learning_rate * (0.04 + 0.96 * done / self.warmup)
        cosine = (1 + math.cos(math.pi * (done - self.warmup) / (1 - self.warmup))) / 2
        return self.final_learning_rate + cosine * (self.learning_rate - self.final_learning_rate)

    def point_share_at(self, done: float) -> float:
        """Give the share of each cloud's points that a step uses.

        Args:
            done: The share of the steps that is done when that step ends.

        Returns:
            One of `point_shares`. The last step always gets the last.
        """
        return self.point_shares[math.ceil(done * len(self.point_shares)) - 1]
