"""Catches data that lies on its side. Labels tell best, and else the model's confidence."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pcx.base.errors import PcxError
from pcx.contracts.card import ModelCard, Up
from pcx.contracts.dataset import Dataset
from pcx.contracts.fields import UNNAMED, turned_inputs
from pcx.data.axes import Turn
from pcx.data.feeding import fed_to
from pcx.run.feed_check.evidence import gain_from, misfed
from pcx.run.outcomes import Change, Outcomes

_OTHER: dict[Up, Up] = {"y": "z", "z": "y"}
_OBJECTS, _BLOCKS = 24, 6
_LEAST_GAIN = {"correct": 0.25, "confidence": 0.1}
_FEWEST_CLASSES = 4
_RECOGNISED = 0.5
"""Below this confidence the model knows an object in neither position."""


def check_up_axis(outcomes: Outcomes, source: Dataset) -> None:
    """`source` is the data before it was turned for the model."""
    card = outcomes.passes.model.card
    if card.normalization.kind == "box" or any(field.name == UNNAMED for field in card.fields):
        return  # The one knows its data's extent, and the other cannot be turned.
    is_half_known = bool(card.up) != bool(source.up) and not card.options.get("axes")
    for turn, remedy in _alternatives(card, source, outcomes.passes.data):
        change, finding = _turning(turn, card), None
        if outcomes.has_truth:
            if gain := gain_from(change, outcomes, only_if_clear=not is_half_known):
                finding = gain.is_clear, gain.sentence("after a quarter turn")
        elif outcomes.passes.model.answer == "scores" and not (card.up and source.up):
            finding = _without_labels(change, outcomes, is_half_known)
        if finding and finding[0]:
            raise misfed(
                f"The model seems to have been trained with another up axis than {source.name} "
                f"has. {finding[1]} {remedy}"
            )
        if finding:
            flag = "--up" if card.up else "--model-up"
            whose = source.name if card.up else "the model's training data"
            raise misfed(
                f"Nothing says which axis of {whose} is up, and the answer depends on it. "
                f"{finding[1]} Give {flag} y or {flag} z (in Python, the argument `up`)."
            )


def check_up_axis_of_scenes(outcomes: Outcomes, loaded: Dataset) -> None:
    """Blocks stand along the up axis, so the first scene is cut again with the other one."""
    passes, card = outcomes.passes, outcomes.passes.model.card
    merit = "correct" if outcomes.has_truth else "confidence"
    if passes.model.answer != "segmentation" or (loaded.up and merit == "confidence"):
        return
    given = outcomes.of(passes.data.sample(_BLOCKS))[merit].mean()
    if given > 1 - _LEAST_GAIN[merit]:
        return
    other = _OTHER[loaded.up or card.up or "z"]
    try:
        first = replace(loaded.take([0]), up=other)
        recut = fed_to(card, first, len(passes.data.clouds[0]), function=passes.model.block_inputs)
    except PcxError:
        return
    turned = Outcomes(replace(passes, data=recut.prepared)).measure(recut.prepared.sample(_BLOCKS))
    if merit in turned and (found := turned[merit].mean()) > max(0.5, given + _LEAST_GAIN[merit]):
        raise misfed(
            f"{loaded.name} seems to lie on its side. On a few blocks the model's "
            f"{'accuracy' if outcomes.has_truth else merit} is {given:.0%} as it is, and "
            f"{found:.0%} with {other} up. Give --up {other} (in Python, the argument `up` of "
            "pcx.load_data)."
        )


def _alternatives(card: ModelCard, source: Dataset, fed: Dataset) -> Iterator[tuple[Turn, str]]:
    """Each way to turn what the model is given, with the flags that would do so."""

    def turn(start: Up, end: Up) -> Turn:
        return Turn.between(replace(fed, up=start), card.replace(up=end))

    if card.up:
        stated = source.up or card.up
        remedy = (
            f"Say that the data has {_OTHER[stated]} up: --up {_OTHER[stated]} (in Python, "
            "the argument `up` of pcx.load_data)."
        )
        is_turned = stated != card.up
        yield turn(card.up, stated) if is_turned else turn(_OTHER[card.up], card.up), remedy
        return
    for stored in [source.up] if source.up else reversed(_OTHER):  # Scans mostly have z up.
        flag = (
            f"--model-up {_OTHER[stored]}" if card.training else f"--set wrap.up={_OTHER[stored]}"
        )
        remedy = f"Say that it expects {_OTHER[stored]} up: {flag} (in Python, the argument `up`)"
        remedy += "." if source.up else f", and that the data has {stored} up: --up {stored}."
        if not card.training:
            remedy += (
                " If its training data was converted in another way, such as by swapping y and z, "
                "give that as wrap.axes=x,z,y."
            )
        yield turn(stored, _OTHER[stored]), remedy


def _turning(turn: Turn, card: ModelCard) -> Change:
    matrix = torch.from_numpy(turn(np.eye(3, dtype=np.float32)))

    def rotated(vectors: Tensor) -> Tensor:
        return vectors @ matrix.to(vectors.device, vectors.dtype)

    return lambda inputs: turned_inputs(inputs, card.fields, rotated(inputs[..., :3]), rotated)


def _without_labels(change: Change, outcomes: Outcomes, may_ask: bool) -> tuple[bool, str] | None:
    """Whether the turned data is clearly right, and the evidence. None if no doubt is left."""
    objects = outcomes.passes.data.sample(_OBJECTS)
    if not may_ask and len(objects) < _OBJECTS // 2:
        return None
    given, turned = outcomes.of(objects), outcomes.measure(objects, change)
    gains = turned["confidence"] - given["confidence"]
    is_clear = len(gains) >= 8 and abs(gains.mean()) > 3 * gains.std(ddof=1) / np.sqrt(len(gains))
    # On objects of one class, a model may well be surer of a wrong answer.
    varieties = [len(np.unique(side["predicted"])) for side in (given, turned)]
    surer = turned if gains.mean() > 0 else given
    if is_clear and surer is turned and abs(gains.mean()) > 0.1:
        if varieties[1] >= max(_FEWEST_CLASSES, varieties[0]):
            return True, (
                f"On {len(objects)} of the objects its mean confidence is "
                f"{given['confidence'].mean():.0%} as they are, and "
                f"{turned['confidence'].mean():.0%} after a quarter turn."
            )
    elif is_clear and varieties[0] >= _FEWEST_CLASSES and surer is given:
        return None
    is_known = np.maximum(given["confidence"], turned["confidence"]) >= _RECOGNISED
    changed = int((is_known & (given["predicted"] != turned["predicted"])).sum())
    if may_ask and changed:
        return False, f"A quarter turn changes the class of {changed} of {len(objects)} objects."
    return None
