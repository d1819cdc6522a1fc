"""Finds the global feature before a network's head, or an autoencoder's code."""

from collections.abc import Mapping

from torch import Tensor

from pcx.base.errors import PcxError
from pcx.models.wrapping.feed import PROBE_CLOUDS
from pcx.models.wrapping.layers import find_call, is_flat
from pcx.models.wrapping.recording import Recording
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


def find_code(recording: Recording, reconstruction: Tensor) -> Site | str | None:
    """The vector that an autoencoder also returns, or else the narrowest that it decodes from."""
    returned = [key for key, output in recording.outputs.items() if is_flat(output)]
    if returned := [key for key in returned if recording.outputs[key].numel() > PROBE_CLOUDS]:
        return returned[0]
    sources = recording.sources(reconstruction)
    vectors = {
        call: call.input.numel()
        for call in reversed(recording.calls)
        if call in sources and call.input is not None and is_flat(call.input)
    }
    narrowest = min(vectors, key=vectors.__getitem__, default=None)
    return Site(narrowest.module, narrowest.number, None) if narrowest else None
