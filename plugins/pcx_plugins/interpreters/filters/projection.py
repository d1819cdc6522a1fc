"""Features projected onto the input cloud (Rios et al., section III-B, Figs. 2 and 7)."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

import pcx
from pcx.explain import ExampleRows
from pcx.figures import Clouds, Table, View
from pcx_plugins.interpreters.shared.feature_maps import views_of_maps
from pcx_plugins.interpreters.shared.importance import FeatureOptions, chosen_features

_OBJECTS_IN_MAP = 500
_BACKDROP = 2048


class Projection:
    """Any feature of any layer as colour and marker size, with its maximum marked."""

    title = "Features on the objects"
    about = "Single features of one layer, drawn on the points that give rise to them."
    yardstick = "A scatter near 0 means that a feature watches the same place on every object."
    needs = frozenset({"features"})
    merges = ("rows", "drawn")
    Options = FeatureOptions

    def __init__(self, options: FeatureOptions, run: pcx.Run) -> None:
        self.run, self.rows, self.features = run, pcx.Rows(), chosen_features(run, options)
        self.layer, self.channels = self.features[0].layer, [f.channel for f in self.features]
        self.named, self.drawn = bool(options.features), ExampleRows(run, self._maps)

    def update(self, trace: pcx.Trace) -> None:
        self.drawn.update(trace)
        maxima, rows = trace.features[self.layer].mT[:, self.channels].contiguous().max(2)
        places = trace.batch.points.gather(1, rows[..., None].expand(-1, -1, 3))
        self.rows.add(maximum=maxima, maximum_point=rows, maximum_place=places)

    def _maps(self, trace: pcx.Trace, rows: NDArray[np.int64]) -> dict[str, Tensor]:
        return {"maps": trace.features[self.layer].mT[:, self.channels][rows]}

    def result(self) -> pcx.Result:
        shown, names = self.run.examples, [str(feature) for feature in self.features]
        maps = self.drawn.of(shown, self.needs)["maps"]
        views = views_of_maps(self.run.points(shown), maps, self.features)
        maxima, places = self.rows["maximum"], self.rows["maximum_place"].astype(np.float64)
        middle = np.median(places, axis=0)
        size = np.ptp(views[0].points, axis=1).max(1).mean()
        scatter = np.median(np.linalg.norm(places - middle, axis=2), axis=0) / size
        table = Table(
            title="Maxima",
            caption="Each feature's maximum over the objects, and the median place where it lies. "
            "The scatter about that place is a share of an object's length.",
            columns={"feature": names, "mean": maxima.mean(0), "deviation": maxima.std(0)}
            | dict(zip("xyz", middle.T, strict=True))
            | {"scatter": scatter},
        )
        projections = Clouds(
            title="Features on the objects",
            caption="Colour and size show a point's activation. The maximum is marked.",
            objects=shown,
            views=tuple(views),
        )
        return pcx.Result(
            metrics={"scatter": scatter.mean()},
            meanings={"scatter": "how far a maximum moves between objects, as a share of length"},
            findings=(self._choice(),),
            figures=(projections, self._places(names), table),
            arrays={**self.rows, "features": self.channels, "examples": shown}
            | {"values": np.stack([np.asarray(view.values) for view in views], axis=2)},
        )

    def _choice(self) -> str:
        width = self.run.model.layers[self.layer]
        if len(self.features) == width:
            return f"All {width} features of {self.layer} are drawn."
        which = "were asked for" if self.named else "matter most to the model"
        numbers = pcx.listing(self.channels)
        return f"Of the {width} features of {self.layer}, those that {which} are drawn: {numbers}."

    def _places(self, names: list[str]) -> Clouds:
        places = self.rows["maximum_place"][self.run.data.sample(_OBJECTS_IN_MAP, self.run.seed)]
        backdrop = self.run.points(self.run.examples[:1])[0, :_BACKDROP].numpy(force=True)
        owners = np.tile(np.arange(len(names)), len(places))
        view = View(
            name="Maxima",
            points=np.concatenate([places.reshape(-1, 3), backdrop])[None],
            values=np.pad(owners, (0, len(backdrop)), constant_values=len(names))[None],
            quantity="feature",
            scale="categorical",
            categories=(*names, "other"),
            muted=("other",),
        )
        return Clouds(
            title="Where the maxima lie",
            caption="A point for each object and feature. A tight group is a feature that watches "
            "one place. The other points are one object, for orientation.",
            names=(f"{len(places):,} objects",),
            views=(view,),
        )
