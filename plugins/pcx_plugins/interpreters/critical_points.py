"""Critical points (Qi et al. 2017)."""

from collections.abc import Mapping

from torch import Tensor

from pcx_plugins.interpreters.attribution.explanation import FeatureExplanation
from pcx_plugins.interpreters.attribution.reductions import maxima_held


class CriticalPoints(FeatureExplanation):
    """Critical points: the number of a layer's filters whose maximum each point holds."""

    title, quantity = "Critical points", "maxima held"
    sparse = True
    reading = (
        "A point's value is the number of filters whose maximum it holds. "
        "A max pool passes nothing on from the points at 0."
    )

    def values(self, features: Tensor, points: Tensor) -> Tensor:
        return maxima_held(features)

    def measures(self) -> Mapping[str, tuple[float, str]]:
        share = (self.rows["values"] > 0).mean()
        return {"critical_share": (share, "share of points that hold a filter's maximum")}
