"""What each latent variable does to the decoded shape."""

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

import pcx
from pcx.figures import Clouds, Table, View
from pcx.ops import chamfer
from pcx_plugins.interpreters.shared.codes import (
    Codes,
    decoded,
    most_typical,
    position_of,
    require_several,
    variable_name,
)
from pcx_plugins.interpreters.shared.feature_maps import checked
from pcx_plugins.interpreters.shared.importance import Ablation

_PERCENTILES = (2, 98)


def varied(code: Codes, variables: list[int], values: Codes) -> Codes:
    """(steps, V, L) codes: in each, one variable takes one of its (steps, V) values."""
    codes = np.tile(code, (*values.shape, 1))
    codes[:, np.arange(len(variables)), variables] = values
    return codes


class Traversal:
    """Varies one latent variable at a time, and shows how far and where each point moves."""

    title = "Latent traversal"
    about = (
        "One latent variable at a time runs over its range, and the decoder shows what that does "
        "to the shape."
    )
    yardstick = (
        "A variable is easy to name if it moves one region. One that moves nothing is unused."
    )
    many_objects = True
    needs = frozenset({"latent", "decoder"})
    merges = ("rows",)

    class Options(pcx.Options):
        object: str | None = None
        """The id of the object to vary. By default the first of --objects, or the most typical."""
        variables: tuple[NonNegativeInt, ...] = ()
        """The latent variables to vary. By default those that `ranking` puts first."""
        count: PositiveInt = 10
        """How many variables are varied if none is named."""
        span: tuple[float, float] | None = None
        """The first and the last value. By default they are each variable's 2nd and 98th
        percentile."""
        steps: int = Field(default=7, ge=2, le=200)
        """How many values each variable takes."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        if options.span is None:
            require_several(run, "Without traversal.span, a traversal")
        self.run, self.options, self.rows = run, options, pcx.Rows()
        self.base = None if options.object is None else position_of(run, options.object)
        width = run.signals(run.inputs([0]), {"latent"}).latent.shape[1]
        self.variables = checked(options.variables, width, "latent variable")

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(codes=trace.latent)

    def result(self) -> pcx.Result:
        codes, options = self.rows["codes"], self.options
        base = most_typical(codes) if self.base is None else self.base
        if self.base is None and self.run.selection.is_named:
            base = int(self.run.examples[0])
        variables = (
            self.variables or Ablation(self.run).importance().order[: options.count].tolist()
        )
        ends = np.percentile(codes[:, variables], _PERCENTILES, axis=0)
        if options.span:
            ends[:] = np.reshape(options.span, (2, 1))
        values = np.linspace(ends[0], ends[1], options.steps)
        frames = decoded(self.run, varied(codes[base], variables, values))
        order = chamfer(frames[0], frames[-1]).argsort(descending=True, stable=True).tolist()
        variables, values, frames = (
            [variables[v] for v in order],
            values[:, order],
            frames[:, order],
        )
        names, start = tuple(map(variable_name, variables)), decoded(self.run, codes[base])
        movement = frames[-1] - frames[0]
        table = self._table(names, values[[0, -1]], start, frames)
        means = table.columns["mean movement"]
        most = int(means.argmax())
        return pcx.Result(
            metrics={f"movement.{name}": mean for name, mean in zip(names, means, strict=True)},
            meanings={
                f"movement.{n}": "mean distance that the variable moves a point" for n in names
            },
            findings=(
                f"The code of {self.run.data.ids[base]} is varied, one variable at a time.",
                f"{names[0]} changes the shape most: its two ends are a Chamfer distance of "
                f"{table.columns['shape change'][0]:.3g} apart.",
                f"{names[most]} moves the points farthest: by {means[most]:.3g} on average, mostly "
                f"along {table.columns['mostly along'][most]}. Points may slide along the surface.",
            ),
            figures=(
                self._steps(names, values, start, frames),
                self._maps(names, start, movement),
                table,
            ),
            arrays={"object": [base], "variables": variables, "values": values}
            | {"points": frames, "movement": movement},
        )

    def _steps(
        self, names: tuple[str, ...], values: Codes, start: Tensor, frames: Tensor
    ) -> Clouds:
        views = (
            View(
                name=f"step {step + 1}",
                points=frame,
                values=(frame - start).norm(dim=2),
                quantity="distance moved",
                captions=tuple(f"{n} = {v:.3g}" for n, v in zip(names, values[step], strict=True)),
            )
            for step, frame in enumerate(frames)
        )
        return Clouds(
            title="One variable at a time",
            caption="Colour shows how far each point is from its place in the unchanged shape.",
            names=names,
            views=tuple(views),
            layout="steps",
        )

    def _maps(self, names: tuple[str, ...], start: Tensor, movement: Tensor) -> Clouds:
        points = start.expand_as(movement)
        far = View(
            name="How far", points=points, values=movement.norm(dim=2), quantity="distance moved"
        )
        along = (
            View(
                name=f"Along {axis}", points=points, values=way, quantity="shift", scale="diverging"
            )
            for axis, way in zip("xyz", movement.unbind(2), strict=True)
        )
        return Clouds(
            title="Where the points move",
            caption="Each point's movement from the variable's first value to its last.",
            names=names,
            views=(far, *along),
            layout="together",
        )

    def _table(self, names: tuple[str, ...], ends: Codes, start: Tensor, frames: Tensor) -> Table:
        squares = (frames[-1] - frames[0]).square()
        distances, weights = squares.sum(2).sqrt(), squares.sum(2, keepdim=True)
        centers = (weights * start).sum(1) / weights.sum(1)
        return Table(
            title="Variables",
            caption="Points that slide along the surface move without changing the shape, so the "
            "shape change is the Chamfer distance between the two ends. x, y and z are the middle "
            "of the moving region.",
            columns={"variable": names, "from": ends[0], "to": ends[1]}
            | {"shape change": chamfer(frames[0], frames[-1])}
            | {"mean movement": distances.mean(1), "largest movement": distances.amax(1)}
            | {"mostly along": ["xyz"[axis] for axis in squares.sum(1).argmax(1).tolist()]}
            | dict(zip("xyz", torch.unbind(centers, 1), strict=True)),
        )
