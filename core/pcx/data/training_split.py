"""Finds the training data that goes with the data of a run."""

import os
from dataclasses import replace
from typing import Any

from pcx.base.errors import PcxError
from pcx.contracts.dataset import Dataset
from pcx.contracts.source import DataRequest
from pcx.data.loading import find_source, load_data, open_data
from pcx.plugins.registry import installed_registry


def training_split(source: Any, tested: Dataset, request: DataRequest) -> Dataset | None:
    """That of `source`. Without one, that of the `tested` data, if it has any."""
    registry = request.registry or installed_registry()
    same: dict[str, Any] = {"points": request.points, "seed": request.seed, "registry": registry}
    if source is None:
        if tested.split not in ("test", "val"):
            return None
        try:
            options = {find_source(tested.name, registry)[0].name: tested.options}
            source = load_data(tested.name, "train", options=options, **same)
        except PcxError:  # It was in memory, or has no such split.
            return None
    elif isinstance(source, str | os.PathLike):
        opened = open_data(source, request, None)
        source = opened.load("train" if "train" in opened.splits else None)
    data = load_data(source, **same)
    return replace(data, up=data.up or tested.up, point_labels=tested.point_labels)
