"""Critical points (Qi et al. 2017)."""

from collections.abc import Mapping

from torch import Tensor

import pcx
from pcx.explain import FeatureExplanation
from pcx_plugins.interpreters.attribution.reductions import maxima_held


class CriticalPoints(FeatureExplanation):
    """Critical points: the number of a layer's filters whose maximum each point holds."""

    title, quantity = "Critical points", "maxima held"
    about = (
        "A max pool keeps, for each filter, only the point where it is highest. Those points are "
        "the critical ones."
    )
    sparse = True
    reading = (
        "A point's value is the number of filters whose maximum it holds. "
        "A max pool passes nothing on from the points at 0."
    )

    def __init__(self, options: FeatureExplanation.Options, run: pcx.Run) -> None:
        if not options.layer and (pooled := run.model.pooled_layers) is not None:
            if not pooled:
                raise pcx.PcxError(
                    "Critical points are those that a max pool passes on, and pcx saw this model "
                    "take no layer's maximum over its points. Use feature-norm, or name a layer "
                    "as critical-points.layer."
                )
            options = options.model_copy(update={"layer": pooled[-1]})
        super().__init__(options, run)

    def values(self, layer: pcx.Layer) -> Tensor:
        return layer.shared_among_points(maxima_held(layer.rows))

    def measures(self) -> Mapping[str, tuple[float, str]]:
        share = (self.rows["values"] > 0).mean()
        return {"critical_share": (share, "share of points that hold a filter's maximum")}
