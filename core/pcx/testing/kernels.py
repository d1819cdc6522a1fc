"""The checks on a kernel: first by itself, then inside a small network."""

from collections.abc import Callable

import torch

from pcx.contracts.kernel import is_declared_linear
from pcx.nn.convolution import probe, rules
from pcx.nn.convolution.binding import BoundKernel
from pcx.nn.convolution.sample import NEIGHBORS, Sample, noise
from pcx.plugins.parts import Part
from pcx.testing.networks import NetworkChecks
from pcx.testing.suite import SkippedError, Suite, essential

_STEEP = 1e5


def _steepest_slope(kernel: BoundKernel) -> float:
    """Towards one argument, before the centre's and the neighbour's gradients can cancel."""
    sample = Sample.of(kernel.inputs)
    sample.features.requires_grad_()
    with torch.enable_grad():
        rows = sample.rows(kernel)
        values = kernel(rows, NEIGHBORS)
    if not (values.requires_grad and (wanted := [own for own in rows if own.requires_grad])):
        return 0.0
    slopes = torch.autograd.grad(values, wanted, noise(*values.shape), materialize_grads=True)
    return max(float(slope.abs().max()) for slope in slopes)


class _Alone(Suite):
    def _obeys(self, *wanted: Callable[[BoundKernel], None]) -> None:
        with probe.probing():
            for inputs, outputs in probe.LAYERS:
                for rule in wanted:
                    rule(BoundKernel(self.part, inputs, outputs).eval())

    @essential
    def check_shapes(self) -> None:
        """Returns features for each edge or each point."""
        self._obeys(rules.shapes, rules.untouched_inputs)

    @essential
    def check_repeatable(self) -> None:
        """Gives the same output twice."""
        self._obeys(rules.repeatable)

    def check_own_edge(self) -> str | None:
        """Has finite values and gradients where x_i equals x_j."""
        self._obeys(rules.finite_values, rules.finite_gradients, rules.finite_position_gradients)
        with probe.probing():
            steepest = _steepest_slope(BoundKernel(self.part, *probe.LAYERS[0]).eval())
        if steepest < _STEEP:
            return None
        return (
            f"But a gradient there is {steepest:.0e}, and its rounding will drown all others. "
            "Divide by no less than 1e-3; F.normalize takes that as eps."
        )

    def check_neighbor_order(self) -> None:
        """Is indifferent to the order of the neighbours."""
        self._obeys(rules.neighbor_order)

    def check_separate_points(self) -> None:
        """Keeps neighbourhoods apart."""
        self._obeys(rules.separate_points)

    def check_parameters(self) -> None:
        """Owns its parameters and its random values."""
        self._obeys(rules.own_parameters, rules.saved_state)

    def check_linearity(self) -> str | None:
        """Is linear if it says so."""
        with probe.probing():
            layers = [BoundKernel(self.part, *sizes) for sizes in probe.LAYERS]
            if is_declared_linear(self.part):
                for layer in layers:
                    probe.declared_maps(layer)
            elif all(probe.linear_maps(layer) is not None for layer in layers):
                return "It is linear. Put @pcx.linear above it, so that it is also fast on a GPU."
        return None


class KernelChecks(NetworkChecks, _Alone):
    @property
    def parts(self) -> tuple[Part, Part]:
        if self.failures and "network" not in vars(self):
            raise SkippedError("Mend the failures above first.")
        return self.registry.default("model"), self.part
