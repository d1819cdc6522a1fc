"""Catches a model that is fed data lying on its side, which ruins every result without an error."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pcx.card import Up
from pcx.data.dataset import Dataset
from pcx.data.preparation import prepare
from pcx.devices import device_of
from pcx.errors import PcxError
from pcx.model import Model
from pcx.wrapping.options import ask

_SUSPECT_ACCURACY = 0.7
_STAGES = (8, 48)
"""Objects to try turned. The few come first, so that a merely weak model costs little."""


def check_up_axis(model: Model, data: Dataset, predicted: NDArray[np.int64]) -> None:
    """Refuse if the objects are classified clearly better after a quarter turn."""
    if data.labels is None or (right := predicted == data.labels).mean() >= _SUSPECT_ACCURACY:
        return
    turns: dict[Up, Up] = {"z": "y", "y": "z"}
    for stored in [data.up] if data.up else turns:
        for count in _STAGES:
            rows = data.sample(count)
            turned = replace(data.take(rows), up=stored)
            before, after = right[rows], _right(model, turned, turns[stored])
            gained, lost = (after & ~before).sum(), (before & ~after).sum()
            if gained <= lost + 1:
                break
        # A sign test: by chance, gains and losses differ by about the root of their sum.
        if gained - lost > 3 * np.sqrt(gained + lost) or (gained >= 6 and after.all()):
            unstated = "" if data.up else f", and that the data has {stored} up (--up {stored})"
            raise PcxError(
                f"The model seems to have been trained with another up axis than {data.name} has: "
                f"of {len(rows)} objects it gets {before.sum()} right as they are, and "
                f"{after.sum()} after a quarter turn. Say that it expects {turns[stored]} up, with "
                f"{ask('up', turns[stored])}{unstated}. If its training data was converted in "
                "another way, such as by swapping y and z, give that as wrap.axes=x,z,y."
            )


def _right(model: Model, data: Dataset, up: Up) -> NDArray[np.bool_]:
    turned, device = prepare(data, model.card.replace(up=up)), device_of(model)
    batches = turned.batches(turned.pass_size(device), device)
    right = [model(batch.inputs).argmax(1) == batch.labels for batch in batches]
    return np.concatenate([some.numpy(force=True) for some in right])
