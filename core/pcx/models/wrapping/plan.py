"""All that the probe finds out about a network."""

from dataclasses import dataclass

from torch import nn

from pcx.base.errors import PcxError, listing
from pcx.contracts.model import evaluating
from pcx.models.wrapping.autoencoder import Decoder, Halves, find_decoder
from pcx.models.wrapping.feed import Call, Feed, fewest_points, is_random, keeps_sizes
from pcx.models.wrapping.feed_search import find_feed
from pcx.models.wrapping.latent import find_latent, pooled_output
from pcx.models.wrapping.layers import LayerFinder
from pcx.models.wrapping.options import WrapOptions
from pcx.models.wrapping.outputs import find_outputs
from pcx.models.wrapping.recording import Recording
from pcx.models.wrapping.sites import LayerSite, Site
from pcx.models.wrapping.task import Head, find_head


@dataclass(frozen=True)
class Plan:
    feed: Feed
    fewest_points: int
    takes_one_cloud: bool
    """A bare `squeeze()` breaks many networks on a batch of one."""
    keeps_sizes: bool
    is_random: bool
    head: Head
    latent: Site | str | None
    """Text is the key of an output."""
    pooled_for_latent: tuple[str, LayerSite] | None
    """Without a `latent`: the layer whose maximum over the points stands in for it."""
    decoder: Decoder | None
    layers: dict[str, LayerSite]
    main_path: tuple[str, ...] | None
    """The layers that could be the default. None if the user has chosen the layers."""
    attention: dict[int, tuple[str, LayerSite]]
    """The layer that each use of attention feeds, by its number among all the uses."""
    left_out: tuple[str, ...]

    @property
    def fixed_count(self) -> bool:
        return self.fewest_points == self.feed.points

    def choices(self) -> dict[str, str]:
        """In words, by the name of the option that overrides each."""
        names = {module: name for name, module in self.feed.net.named_modules()}
        latent = "none" if self.latent is None else f"output {self.latent}".strip()
        if isinstance(self.latent, Site):
            side = "input" if self.latent.key is None else "output"
            latent = f"the {side} of {names[self.latent.module]}"
        elif self.pooled_for_latent:
            latent = f"the maximum of {self.pooled_for_latent[0]} over the points"
        count = "exactly" if self.fixed_count else "at least"
        return {
            "task": self.head.task or "not known",
            "layout": f"{self.feed.convention.layout}, {self.feed}",
            "points": f"{count} {self.fewest_points:,}",
            "output": str(self.head.output or "none"),
            "latent": latent,
            "layers": listing(self.layers, 6),
        }


def probe(
    net: nn.Module,
    options: WrapOptions,
    classes: int | None,
    call: Call | None,
    halves: Halves | None,
) -> Plan:
    with evaluating(net):
        feed = find_feed(net, options, call, (halves, halves.signature) if halves else None)
        if options.extra == "normals" and feed.channels != 6:
            raise PcxError(f"Normals fill 3 channels after x, y and z. The model takes {feed}.")
        recording = Recording(feed, feed.probe())
        shuffled = Recording(feed, feed.probe()[:, feed.shuffle()])
        head = find_head(find_outputs(feed, recording, shuffled), recording, options, classes)
        output = recording.outputs[head.output.key] if head.output else None
        finder = LayerFinder(feed, recording, shuffled)
        layers = finder.automatic(output)
        if head.output and head.output.extent != "object" and len(layers) > 1:
            *_, last = layers
            if layers[last].channels == head.output.width:  # It is the answer itself.
                del layers[last]
        fewest = options.fewest_points or fewest_points(feed)
        latent, decoder = _latent(feed, recording, head, options, fewest)
        latent = pooled_output(recording, layers) if latent is None else latent
        pooled = [name for name, layer in layers.items() if layer.is_pooled] or list(layers)
        main_path = [name for name in finder.on_main_path(output) if name in layers]
        uses = (finder.after(*use) for use in recording.attention)
        return Plan(
            feed=feed,
            fewest_points=fewest,
            takes_one_cloud=feed.failure(clouds=1) is None,
            keeps_sizes=fewest < feed.points and keeps_sizes(feed),
            is_random=is_random(feed),
            head=head,
            latent=latent,
            pooled_for_latent=(pooled[-1], layers[pooled[-1]])
            if pooled and latent is None
            else None,
            decoder=decoder,
            layers=finder.named(options.layers, layers) if options.layers else layers,
            main_path=None if options.layers else tuple(main_path),
            attention={number: use for number, use in enumerate(uses) if use},
            left_out=() if options.layers else tuple(finder.left_out),
        )


def _latent(
    feed: Feed, recording: Recording, head: Head, options: WrapOptions, fewest: int
) -> tuple[Site | str | None, Decoder | None]:
    if head.output is None:
        return find_latent(recording, options.latent, None), None
    site = find_latent(recording, options.latent, recording.outputs[head.output.key])
    if head.task == "autoencoder" or head.output.extent == "cloud":
        return find_decoder(
            feed, recording, head.output.key, fewest, site if options.latent else None
        )
    return head.output.key if head.task == "embedding" and not options.latent else site, None
