"""An autoencoder's code, and the way from any code to its cloud."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor, nn

from pcx.base.errors import PcxError, unknown
from pcx.models.wrapping.capture import Capture
from pcx.models.wrapping.feed import PROBE_CLOUDS, Feed, are_alike
from pcx.models.wrapping.recording import Recording, is_flat, weights_of
from pcx.models.wrapping.sites import Site
from pcx.models.wrapping.tensors import tensors_in

_CODE = "1"
"""Its key among the outputs of `Halves`."""


@dataclass(frozen=True)
class Halves:
    """An encoder and a decoder that the user has named, called one after the other."""

    encoder: Callable[..., Any]
    decoder: Callable[..., Any]

    @classmethod
    def of(cls, net: nn.Module, encoder: Any, decoder: Any) -> "Halves":
        if encoder is None or decoder is None:
            raise PcxError("Name both the encoder and the decoder, or neither.")
        return cls(_member(net, encoder), _member(net, decoder))

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        """Of several vectors, such as a mean and a variance, the first is the code."""
        outputs = list(tensors_in(self.encoder(*args, **kwargs)).values())
        code = next(
            (own for own in outputs if own.numel() == len(own) * max(own.shape[1:])), outputs[0]
        )
        return self.decoded(code), code

    def decoded(self, code: Tensor) -> Tensor:
        return max(tensors_in(self.decoder(code)).values(), key=torch.numel)

    @property
    def signature(self) -> Callable[..., Any]:
        return self.encoder.forward if isinstance(self.encoder, nn.Module) else self.encoder


def _member(net: nn.Module, given: Any) -> Callable[..., Any]:
    try:
        member: Callable[..., Any] = (
            given if callable(given) else reduce(getattr, given.split("."), net)
        )
    except AttributeError:
        raise unknown("module or method", given, dict(net.named_children())) from None
    return member


@dataclass(frozen=True)
class Decoder:
    """Runs the whole network on stand-in clouds, and puts the codes in at `site`."""

    feed: Feed
    site: Site | Halves
    shape: tuple[int, ...]
    """Of one code, as the network has it."""
    output: str

    def __call__(self, codes: Tensor, seed: int = 0) -> Tensor:
        """The network's output for (B, L) codes, with further rows if B is very small."""
        padded = codes[torch.arange(max(len(codes), PROBE_CLOUDS)) % len(codes)]
        shaped = padded.to(self.feed.dtype).reshape(-1, *self.shape)
        if isinstance(self.site, Halves):
            cloud: Tensor = self.feed.run(partial(self.site.decoded, shaped), seed)
            return cloud
        inputs = self.feed.probe(1).expand(len(shaped), -1, -1)
        capture = Capture(inputs[..., :3], ())
        capture.visits.append((self.site, lambda tensor: tensor.copy_(shaped)))
        with capture.attached():
            return tensors_in(self.feed(inputs, seed))[self.output]


def find_decoder(
    feed: Feed, recording: Recording, output: str, fewest_points: int, site: Site | None
) -> tuple[Site | str | None, Decoder | None]:
    """Where the code is read, and its decoder if the cloud depends on nothing but the code.

    It is the input of a module that does all the decoding, or else a vector that the network
    returns, or else the narrowest. The user may have named its `site`.
    """
    returned = {
        key: own for key, own in recording.outputs.items() if is_flat(own) and own[0].numel() > 1
    }
    if isinstance(halves := feed.function, Halves):
        return _CODE, Decoder(feed, halves, recording.outputs[_CODE].shape[1:], output)
    vectors = _vectors(recording, recording.outputs[output])

    def rank(own: Site) -> tuple[bool, bool, int]:
        is_returned = any(
            are_alike(vectors[own].flatten(1), r.flatten(1)) for r in returned.values()
        )
        return not _decodes_all(own, recording, output), not is_returned, vectors[own].numel()

    latest_first = [own for own in reversed(vectors) if site in (None, own)]
    ranked = sorted(latest_first, key=rank)
    for own in ranked:
        for points in dict.fromkeys((fewest_points, feed.points)):  # The fewer, the faster.
            decoder = Decoder(replace(feed, points=points), own, vectors[own].shape[1:], output)
            if are_alike(decoder(vectors[own].flatten(1)), recording.outputs[output]):
                return own, decoder
    return site or next(iter(returned), None) or next(iter(ranked), None), None


def _vectors(recording: Recording, cloud: Tensor) -> dict[Site, Tensor]:
    """The places on the way to the cloud that hold one vector for each object."""
    sources, found = recording.sources(cloud), dict[Site, Tensor]()
    for call in recording.calls:
        places = [(Site(call.module, call.number, None), call.input)]
        for key, node in call.outputs.items():
            chain = list(node.chain())
            length = max((n for n, own in enumerate(chain, 1) if is_flat(own.tensor)), default=1)
            places.append((Site.along(call, key, chain[:length]), chain[length - 1].tensor))
        for site, tensor in places:
            if tensor is None or not (is_flat(tensor) and tensor.is_floating_point()):
                continue
            if frozenset() < recording.sources(tensor) < sources:
                found[site] = tensor
    return found


def _weighted_calls(recording: Recording, block: str) -> int:
    inside = (call for call in recording.calls if call.name.startswith(f"{block}."))
    return sum(bool(weights_of(call.module)) for call in inside)


def _decodes_all(site: Site, recording: Recording, output: str) -> bool:
    """Whether it is the input of a child of the network that holds the last weights, and more."""
    name = next(call.name for call in recording.calls if call.module is site.module)
    sources = recording.sources(recording.outputs[output])
    last = next(call for call in reversed(recording.calls) if call in sources)
    is_block = site.key is None and "." not in name and not weights_of(site.module)
    return is_block and _weighted_calls(recording, name) > 1 and last.name.startswith(f"{name}.")
