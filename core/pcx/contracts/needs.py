"""Checks what interpreters need against what a model offers, and gets it from the model."""

from collections.abc import Mapping, Set
from typing import Any

from torch import Tensor

from pcx.base.errors import PcxError, PluginError, listing
from pcx.contracts.layer import Layer
from pcx.contracts.model import Model
from pcx.contracts.signals import OFFERS

DATA_NEEDS = {"labels": "class labels", "parts": "part labels", "targets": "numbers to predict"}
_LAYER_NEEDS = ("features", "layers")


def require_signals(model: Model, needs: Set[str], who: str) -> None:
    wanted = {"features" if kind == "layers" else kind for kind in _kinds(needs)}
    for need in sorted(wanted - DATA_NEEDS.keys() - set(model.offers)):
        if need == "answer" and model.answer:
            continue
        if need not in OFFERS and need != "answer":
            known = listing(dict.fromkeys([*OFFERS, *model.offers, *DATA_NEEDS]), 30)
            raise PcxError(f"{who} needs {need!r}, which does not exist. There are: {known}.")
        remedy = model.remedies.get(need, "Choose another model or interpreter.")
        what = OFFERS.get(need, "an output to explain")
        raise PcxError(
            f"{who} needs {what}, which this {model.card.model} model does not offer. {remedy}"
        )


def read_signals(model: Model, inputs: Tensor, needs: Set[str]) -> dict[str, Any]:
    """The needed signals, from one pass. Layers come as points or as rows, as they are needed."""
    needs = {model.answer or need if need == "answer" else need for need in needs}
    kinds = _kinds(needs) - DATA_NEEDS.keys() - {"decoder"}
    # A model may leave out the other layers if only some are named.
    named = set() if needs & {*_LAYER_NEEDS} else {need for need in needs if ":" in need}
    asked = kinds | named
    if not model.gives_rows:
        asked = {need.replace("layers", "features", need.startswith("layers")) for need in asked}
    given = dict(model.signals(inputs, asked)) if kinds else {}
    for kind in sorted(kinds):
        if not given.keys() & (_LAYER_NEEDS if kind in _LAYER_NEEDS else {kind}):
            raise PluginError(f"The model offers {kind!r}, and `signals` leaves it out. Return it.")
    if "layers" in kinds and "layers" not in given:
        given["layers"] = _as_rows(given["features"], inputs)
    if "features" in kinds:
        given["features"] = _on_points(given.get("features") or given["layers"])
    return {kind: given[kind] for kind in kinds}


def _kinds(needs: Set[str]) -> set[str]:
    return {need.partition(":")[0] for need in needs}


def _as_rows(features: Mapping[str, Tensor | Layer], inputs: Tensor) -> dict[str, Layer]:
    return {
        name: own if isinstance(own, Layer) else Layer(own, inputs[..., :3])
        for name, own in features.items()
    }


def _on_points(features: Mapping[str, Tensor | Layer]) -> dict[str, Tensor]:
    return {
        name: own.on_points(own.rows) if isinstance(own, Layer) else own
        for name, own in features.items()
    }
