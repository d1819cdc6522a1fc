"""Where the rows of a downsampled layer lie: among the tensors that hold the input's points."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from pcx.contracts.layer import nearest_rows
from pcx.models.wrapping.split import Split

Kind = Literal["points", "means", "patches"]
"""A sample holds some of the input's points, the means of voxels, or K points for each row."""

_ROWS_CHECKED = 8
_TELLING_SHARE = 0.9
_FARTHEST_MEAN = 0.2
"""As a share of a cloud's spread: how far from all of its points a voxel's mean may lie."""


@dataclass(frozen=True, eq=False)
class Sample:
    kind: Kind
    rows: Tensor
    """(B, R, 3), or (B, R, K, 3) for patches."""
    split: Split
    total: int
    """The rows of all the clouds together, without any that fill one up."""

    @property
    def distinct_share(self) -> float:
        """The neighbours of edges are input points too, but each comes many times."""
        return len(self.rows[0].flatten(0, -2).sum(1).unique()) / (self.total / len(self.rows))


def may_hold_points(value: Any) -> bool:
    is_float = isinstance(value, Tensor) and value.is_floating_point()
    return is_float and 2 <= value.ndim <= 4 and 3 in (value.shape[1], value.shape[-1])


def may_be_owners(value: Any) -> bool:
    """Whether it could be a flat batch's vector that gives each row's cloud."""
    return (
        isinstance(value, Tensor) and value.ndim == 1 and value.dtype in (torch.int64, torch.int32)
    )


def as_sample(tensor: Tensor, points: Tensor, owners: list[Tensor]) -> Sample | None:
    """If it is a sample of the (B, N, 3) points. `owners` are vectors that `may_be_owners`."""
    rows = tensor.detach() if tensor.shape[-1] == 3 else tensor.detach().movedim(1, -1)
    points, clouds = points.detach().to(rows.dtype), len(points)
    if rows.ndim == 2:
        return _flat_sample(rows, points, owners)
    if rows.ndim == 3 and len(rows) != clouds and not len(rows) % clouds:
        rows = rows.unflatten(0, (clouds, -1))
    if (
        len(rows) != clouds
        or min(rows.shape[1:-1]) < 2
        or not _are_among(rows.flatten(1, -2), points)
    ):
        return None
    if rows.ndim == 3 and torch.equal(rows, points):
        return None
    return Sample(
        "points" if rows.ndim == 3 else "patches", rows, Split(clouds), clouds * rows.shape[1]
    )


def _flat_sample(rows: Tensor, points: Tensor, owners: list[Tensor]) -> Sample | None:
    clouds, total = len(points), len(rows)
    if not 2 * clouds <= total <= points.shape[:2].numel() or torch.equal(
        rows, points.flatten(0, 1)
    ):
        return None
    vectors = [own for own in owners if len(own) == total and _has_every(own, clouds)][-1:]
    splits = [Split.by_owner(own, clouds) for own in vectors]
    if not vectors:  # Without one, a point tells its cloud, unless the clouds share many.
        is_in = torch.stack([torch.isin(rows.sum(1), cloud.sum(1)) for cloud in points])
        told = is_in.int().argmax(0).cummax(0).values
        if (is_in.sum(0) == 1).float().mean() > _TELLING_SHARE and _has_every(told, clouds):
            splits.append(Split.by_owner(told, clouds))
        splits += [Split(clouds)] * (not total % clouds)
    for split in splits:
        if _are_among(dense := split.dense(rows.contiguous()), points):
            return Sample("points", dense, split, total)
    for split in splits if vectors else ():
        if _are_near(dense := split.dense(rows.contiguous()), points):
            return Sample("means", dense, split, total)
    return None


def _has_every(owners: Tensor, clouds: int) -> bool:
    return bool(owners.unique().tolist() == list(range(clouds)))


def _some(rows: Tensor) -> Tensor:
    return rows[:, :: max(1, rows.shape[1] // _ROWS_CHECKED)]


def _are_among(rows: Tensor, points: Tensor) -> bool:
    return bool((_some(rows)[:, :, None] == points[:, None]).all(3).any(2).all())


def _are_near(rows: Tensor, points: Tensor) -> bool:
    """Offsets between neighbours lie near some point too, but do not spread as the cloud does."""
    some, spread = _some(rows).float(), points.float().std(1).norm(dim=1)
    nearest = points.take_along_dim(nearest_rows(some, points.float())[..., None], dim=1)
    is_near = (some - nearest).norm(dim=2).median(1).values < _FARTHEST_MEAN * spread
    return bool((is_near & (rows.float().std(1).norm(dim=1) > spread / 2)).all())
