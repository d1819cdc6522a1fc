"""Finds the global feature before a network's head."""

from collections.abc import Mapping

from torch import Tensor

from pcx.base.errors import PcxError
from pcx.models.wrapping.feed import PROBE_CLOUDS
from pcx.models.wrapping.layers import find_call
from pcx.models.wrapping.recording import Recording, is_flat
from pcx.models.wrapping.sites import LayerSite, Site


def find_latent(recording: Recording, name: str | None, scores: Tensor | None) -> Site | None:
    """The input of the first of the modules with weights that end the network, after pooling."""
    if name is not None:
        first = find_call(recording, name)
        if first.input is None or not is_flat(first.input):
            raise PcxError(f"The input of {name!r} is not one vector for each cloud. Name another.")
        return Site(first.module, first.number, None)
    outputs = recording.outputs.values() if scores is None else [scores]
    sources, site = frozenset().union(*map(recording.sources, outputs)), None
    for call in reversed([call for call in recording.calls if call in sources]):
        if call.input is None or not is_flat(call.input):
            break
        site = Site(call.module, call.number, None)
    return site


def pooled_output(recording: Recording, layers: Mapping[str, LayerSite]) -> str | None:
    """The key of an output that has one value for each filter of the last layer."""
    sizes = [PROBE_CLOUDS * layer.channels for layer in layers.values()][-1:]
    outputs = recording.outputs.items()
    return next((key for key, out in outputs if is_flat(out) and out.numel() in sizes), None)
