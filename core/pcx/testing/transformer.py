"""An untrained transformer, on which an interpreter that needs attention can be tried."""

from torch import Tensor, nn

from pcx.base.seeding import seeded
from pcx.contracts.model import Model
from pcx.models.wrapping.wrap import wrap


class _Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Linear(3, 16), nn.Linear(16, 10)
        self.attention = nn.MultiheadAttention(16, 2, batch_first=True)

    def forward(self, points: Tensor) -> Tensor:
        tokens = self.embed(points)
        scores: Tensor = self.head((tokens + self.attention(tokens, tokens, tokens)[0]).mean(1))
        return scores


def untrained_transformer(points: int) -> Model:
    with seeded(0):
        return wrap(_Transformer().eval(), task="classification", points=points)
