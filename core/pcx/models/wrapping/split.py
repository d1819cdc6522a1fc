"""Between (B, R, ...) batches and flat ones, whose clouds lie end to end and may differ in size."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pcx.contracts.layer import nearest_rows


@dataclass(frozen=True, eq=False)
class Split:
    clouds: int
    rows: Tensor | None = None
    """(B, R): the flat row at each place. None if the clouds are equally large and in order."""
    is_real: Tensor | None = None
    """(B, R): false where a smaller cloud is filled up with a copy of one of its rows."""

    @classmethod
    def by_owner(cls, owners: Tensor, clouds: int) -> "Split":
        """From each flat row's cloud."""
        sizes, order = owners.bincount(minlength=clouds), owners.argsort(stable=True)
        if (sizes == sizes[0]).all() and (owners.diff() >= 0).all():
            return cls(clouds)
        places = torch.arange(int(sizes.max()), device=owners.device)
        starts = (sizes.cumsum(0) - sizes)[:, None]
        return cls(clouds, order[starts + places % sizes[:, None]], places < sizes[:, None])

    @classmethod
    def without_padding(cls, points: Tensor, is_padding: Tensor, fewest: int) -> "Split":
        """Padding stands for the nearest real point. It stays if too few of those are left."""
        is_real = ~is_padding | ((~is_padding).sum(1, keepdim=True) < fewest)
        if is_real.all():
            return cls(len(points))
        rows = is_real.flatten().cumsum(0).view_as(is_real) - 1
        for cloud, own, real in zip(points, rows, is_real, strict=True):
            own[~real] = own[real][nearest_rows(cloud[None, ~real], cloud[None, real])[0]]
        return cls(len(points), rows, is_real)

    def sizes(self, count: int) -> Tensor:
        """(B,), where `count` is R."""
        return torch.full((self.clouds,), count) if self.is_real is None else self.is_real.sum(1)

    def dense(self, flat: Tensor) -> Tensor:
        if self.rows is None:
            return flat.view(self.clouds, -1, *flat.shape[1:])
        return flat[self.rows]

    def flat(self, dense: Tensor) -> Tensor:
        if self.rows is None or self.is_real is None:
            return dense.flatten(0, 1)
        return dense[self.is_real][self.rows[self.is_real].argsort()]
