"""The checks on a model plugin."""

from pcx.contracts.model import Trainable, evaluating
from pcx.plugins.parts import Part
from pcx.testing.networks import NetworkChecks
from pcx.testing.suite import Suite, essential


class _Contract(Suite):
    @essential
    def check_class(self) -> None:
        """Is a `pcx.Trainable`."""
        target = self.part.load()
        self.require(
            isinstance(target, type) and issubclass(target, Trainable),
            "is no subclass of pcx.Trainable. Derive it from that, or only interpret it: pcx.wrap.",
        )


class ModelChecks(NetworkChecks, _Contract):
    @property
    def parts(self) -> tuple[Part, None]:
        return self.part, None

    def check_offers(self) -> None:
        """Can decode if it says so."""
        if "decoder" in self.network.offers:
            signals = self.signals(self.points)
            with evaluating(self.network):
                decoded = {"reconstruction": self.network.decode(signals["latent"])}
            self.require_alike(decoded, signals, "when it comes from `decode`. Use one decoder.")
