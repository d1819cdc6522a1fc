"""How data gets from its own up axis to a model's."""

from dataclasses import dataclass

from pcx.contracts.card import ModelCard, Up
from pcx.contracts.dataset import Array, Dataset
from pcx.plugins.registry import installed_registry


@dataclass(frozen=True)
class Turn:
    """A quarter turn about x, or with `swaps` an exchange of y and z, which is a mirror image."""

    start: Up | None
    end: Up | None
    swaps: bool = False

    @classmethod
    def between(cls, data: Dataset, card: ModelCard) -> "Turn":
        turn, names = cls(data.up, card.up), [data.class_names, card.class_names]
        swaps = turn.applies and any(map(installed_registry().swaps_axes, filter(None, names)))
        return cls(data.up, card.up, swaps)

    @property
    def applies(self) -> bool:
        return bool(self.start and self.end and self.start != self.end)

    def __call__(self, points: Array) -> Array:
        if not self.applies:
            return points
        signs = [1, 1, 1] if self.swaps else [1, 1, -1] if self.end == "y" else [1, -1, 1]
        turned: Array = points[:, [0, 2, 1]] * signs
        return turned

    def __str__(self) -> str:
        how = ", by swapping y and z as its publishers do" if self.swaps else ""
        return f"The data has {self.start} up and was turned to the model's {self.end}{how}."
