"""All that the probe finds out about a network."""

from dataclasses import dataclass

from torch import nn

from pcx.base.errors import PcxError, listing
from pcx.contracts.model import evaluating
from pcx.models.wrapping.feed import Call, Feed, fewest_points, find_feed, is_random
from pcx.models.wrapping.latent import find_code, find_latent, pooled_output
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
    is_random: bool
    head: Head
    latent: Site | str | None
    """Text is the key of an output."""
    layers: dict[str, LayerSite]
    left_out: tuple[str, ...]

    @property
    def fixed_count(self) -> bool:
        return self.fewest_points == self.feed.points

    def choices(self) -> dict[str, str]:
        """In words, by the name of the option that overrides each."""
        names = {module: name for name, module in self.feed.net.named_modules()}
        latent = "none" if self.latent is None else f"output {self.latent}".strip()
        if isinstance(self.latent, Site):
            latent = f"the input of {names[self.latent.module]}"
        count = "exactly" if self.fixed_count else "at least"
        return {
            "task": self.head.task or "not known",
            "layout": f"{self.feed.layout}, {self.feed}",
            "points": f"{count} {self.fewest_points:,}",
            "output": str(self.head.output or "none"),
            "latent": latent,
            "layers": listing(self.layers, 6),
        }


def probe(net: nn.Module, options: WrapOptions, classes: int | None, call: Call | None) -> Plan:
    with evaluating(net):
        feed = find_feed(net, options, call)
        if options.extra == "normals" and feed.channels != 6:
            raise PcxError(f"Normals fill 3 channels after x, y and z. The model takes {feed}.")
        recording = Recording(feed, feed.probe())
        shuffled = Recording(feed, feed.probe()[:, feed.shuffle()])
        head = find_head(find_outputs(feed, recording, shuffled), recording, options, classes)
        output = recording.outputs[head.output.key] if head.output else None
        finder = LayerFinder(feed, recording, shuffled)
        layers = finder.automatic(output)
        if head.output and head.output.extent == "points" and len(layers) > 1:
            *_, last = layers
            if layers[last].channels == head.output.width:  # It is the answer itself.
                del layers[last]
        latent: Site | str | None = find_latent(recording, options.latent, output)
        if head.output and not options.latent:
            if head.task == "embedding":
                latent = head.output.key
            elif head.task == "autoencoder" or head.output.extent == "cloud":
                latent = find_code(recording, recording.outputs[head.output.key])
        latent = pooled_output(recording, layers) if latent is None else latent
        return Plan(
            feed=feed,
            fewest_points=options.fewest_points or fewest_points(feed),
            takes_one_cloud=feed.failure(clouds=1) is None,
            is_random=is_random(feed),
            head=head,
            latent=latent,
            layers=finder.named(options.layers, layers) if options.layers else layers,
            left_out=() if options.layers else tuple(finder.left_out),
        )
