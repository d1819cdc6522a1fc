"""How well an autoencoder gives back its input (Rios et al., section IV-B)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import pcx
from pcx.figures import Chart, Clouds, Series, Table, View
from pcx.ops import chamfer, squared_gaps

_WORST_SHOWN = 8
_MEANINGS = {
    "chamfer": "mean squared distance to the nearest point, both ways, added; lower is better",
    "median": "the median object's Chamfer distance",
    "worst": "the worst object's Chamfer distance",
    "other_object": "what answering with another example object would give",
}


class Reconstruction:
    """Each object's Chamfer distance to its reconstruction, and the two side by side."""

    title = "Reconstruction"
    about = (
        "The Chamfer distance is the mean squared gap between the points of an object and those "
        "of the autoencoder's copy of it."
    )
    yardstick = "It should be several times lower than what answering with another object gives."
    needs = frozenset({"reconstruction"})
    merges = ("rows",)

    def __init__(self, options: pcx.Options, run: pcx.Run) -> None:
        self.run, self.rows = run, pcx.Rows()

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(chamfer=chamfer(trace.reconstruction, trace.batch.points))

    def result(self) -> pcx.Result:
        losses, ids = self.rows["chamfer"].astype(np.float64), np.array(self.run.data.ids)
        order = np.argsort(-losses, kind="stable")
        metrics = {"chamfer": losses.mean(), "median": np.median(losses), "worst": losses.max()}
        findings = [f"The mean Chamfer distance is {losses.mean():.3g}."]
        if len(self.run.examples) > 1:
            points = self.run.points(np.random.default_rng(0).permutation(self.run.examples))
            metrics["other_object"] = other = float(chamfer(points, points.roll(1, 0)).mean())
            findings += [
                f"Answering with another of the objects would give {other:.3g}.",
                f"The worst object is {ids[order[0]]}, at {losses.max():.3g}.",
            ]
        worst = order[: 0 if self.run.selection.is_named else _WORST_SHOWN]
        histogram = Chart(
            title="Chamfer distance of the objects",
            kind="histogram",
            series=(Series(name="chamfer", y=losses, objects=np.arange(len(losses))),),
            x_label="Chamfer distance",
            y_label="objects",
            levels={"mean": losses.mean()},
        )
        table = Table(
            title="Objects",
            columns={"object": ids[order], "chamfer": losses[order]},
            objects=order,
            worst_first="chamfer",
        )
        return pcx.Result(
            metrics=metrics,
            meanings={name: _MEANINGS[name] for name in metrics},
            findings=tuple(findings),
            figures=(self._clouds(np.union1d(self.run.examples, worst)), histogram, table),
            arrays=dict(self.rows),
        )

    def _clouds(self, shown: NDArray[Any]) -> Clouds:
        drawn = pcx.Rows()
        for trace in self.run.traces(shown, self.needs):
            given, made = trace.batch.points, trace.reconstruction
            drawn.add(given=given, given_gaps=squared_gaps(given, made).sqrt())
            drawn.add(made=made, made_gaps=squared_gaps(made, given).sqrt())
        views = (
            View(
                name=name,
                points=drawn[key],
                values=drawn[f"{key}_gaps"],
                quantity="distance to the other cloud",
                captions=tuple(f"Chamfer {loss:.3g}" for loss in self.rows["chamfer"][shown]),
            )
            for name, key in (("Input", "given"), ("Reconstruction", "made"))
        )
        return Clouds(
            title="Input and reconstruction",
            caption="The example objects, with the worst among them. A high value on the input "
            "is surface that was lost; on the reconstruction, surface that was made up.",
            objects=shown,
            views=tuple(views),
            layout="together",
        )
