"""Moves features from one shape to another and decodes (Rios et al., IV-C2, Figs. 10, 11)."""

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt
from torch import Tensor

import pcx
from pcx.figures import Chart, Clouds, Series, Table, View
from pcx.ops import chamfer
from pcx_plugins.interpreters.shared.codes import (
    Codes,
    decoded,
    most_typical,
    nearest_first,
    position_of,
    require_several,
    variable_name,
)
from pcx_plugins.interpreters.shared.feature_maps import checked, feature_views, pooled_features

_SIMILAR, _DIFFERENT = 0.25, 0.98
_LOOKALIKES = 8
_FEATURES_DRAWN = 3


def transferred(own: Codes, donors: Codes, variables: list[int], shares: Codes) -> Codes:
    """(steps, donors, L) codes. Only a feature's maximum reaches the decoder, so only it moves."""
    codes = np.tile(own, (len(shares), len(donors), 1))
    codes[..., variables] += shares[:, None, None] * (donors - own)[:, variables]
    return codes


class Transfer:
    """Gives one shape another's features, step by step, and decodes each step."""

    title = "Transfer of features"
    about = (
        "Some latent variables of one shape are moved to those of another, and each step is "
        "decoded."
    )
    yardstick = (
        "The result is plausible if it stays about as near to a real object as a reconstruction is."
    )
    many_objects = True
    needs = frozenset({"latent", "decoder"})
    merges = ("rows",)

    class Options(pcx.Options):
        receiver: str | None = None
        """The id of the object that is changed. By default the most typical."""
        donors: tuple[str, ...] = ()
        """The ids of the objects that give their values. By default pcx takes a very different
        one and a similar one."""
        features: tuple[NonNegativeInt, ...] = ()
        """The latent variables to move. By default the one that changes the receiver most."""
        steps: int = Field(default=5, ge=2, le=200)
        """In how many steps the variables move from the receiver's values to the donor's."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        require_several(run, "A transfer")
        self.run, self.rows, self.shares = run, pcx.Rows(), np.linspace(0, 1, options.steps)
        self.receiver = None if options.receiver is None else position_of(run, options.receiver)
        self.donors = [position_of(run, donor) for donor in options.donors]
        width = run.signals(run.inputs([0]), {"latent"}).latent.shape[1]
        self.variables = checked(options.features, width, "latent variable")

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(codes=trace.latent)

    def result(self) -> pcx.Result:
        codes, ids = self.rows["codes"], np.array(self.run.data.ids)
        receiver = most_typical(codes) if self.receiver is None else self.receiver
        donors = self.donors or self._default_donors(receiver)
        variables = self.variables or [self._strongest(codes[receiver], codes[donors[0]])]
        mixed = transferred(codes[receiver], codes[donors], variables, self.shares)
        frames, given = decoded(self.run, mixed), self.run.points(donors)
        to_donor = torch.stack([chamfer(frame, given) for frame in frames]).numpy(force=True)
        to_real = np.array(
            [list(map(self._to_real_object, *step)) for step in zip(mixed, frames, strict=True)]
        )
        change = (frames[-1] - frames[0]).norm(dim=2).mean(1).numpy(force=True)
        moved = pcx.listing(map(variable_name, variables))
        findings = (
            f"With the {moved} of {ids[donor]}, the Chamfer distance of {ids[receiver]} to that "
            f"donor goes from {to_donor[0, n]:.3g} to {to_donor[-1, n]:.3g}."
            for n, donor in enumerate(donors)
        )
        columns = {"donor": ids[donors], "mean movement": change}
        for name, values in (("to donor", to_donor), ("to a real object", to_real)):
            columns |= {f"{name}, before": values[0], f"{name}, after": values[-1]}
        return pcx.Result(
            metrics={"movement": change.mean(), "chamfer_to_real": to_real[-1].mean()},
            meanings={
                "movement": "mean distance that the transfer moves a decoded point",
                "chamfer_to_real": "from the result to the closest real object; lower is likelier",
            },
            findings=tuple(findings),
            figures=(
                self._steps(frames, donors, f"{ids[receiver]} takes on the donor's {moved}."),
                self._shapes([receiver, *donors], variables),
                self._chart(ids[donors], to_donor, to_real),
                Table(title="Transfers", columns=columns, objects=donors),
            ),
            arrays={"receiver": [receiver], "donors": donors, "features": variables}
            | {"codes": mixed, "points": frames, "to_donor": to_donor, "to_real": to_real},
        )

    def _default_donors(self, receiver: int) -> list[int]:
        order = nearest_first(self.rows["codes"], self.rows["codes"][receiver])
        others = order[order != receiver]
        return list(
            dict.fromkeys(int(others[int(q * len(others))]) for q in (_DIFFERENT, _SIMILAR))
        )

    def _strongest(self, own: Codes, donor: Codes) -> int:
        start = decoded(self.run, own[None])
        swaps = np.where(np.eye(len(own), dtype=bool), donor, own)
        return int(np.argmax([float(chamfer(decoded(self.run, s[None]), start)) for s in swaps]))

    def _to_real_object(self, code: Codes, points: Tensor) -> float:
        real = self.run.points(nearest_first(self.rows["codes"], code)[:_LOOKALIKES])
        return float(chamfer(points.expand(len(real), -1, -1), real).min())

    def _steps(self, frames: Tensor, donors: list[int], caption: str) -> Clouds:
        views = (
            View(
                name=f"{share:.0%}",
                points=frame,
                values=(frame - frames[0]).norm(dim=2),
                quantity="distance moved",
            )
            for share, frame in zip(self.shares, frames, strict=True)
        )
        return Clouds(
            title="The transfer, decoded",
            caption=caption,
            names=tuple(f"from {self.run.data.ids[donor]}" for donor in donors),
            views=tuple(views),
            layout="steps",
        )

    def _shapes(self, objects: list[int], variables: list[int]) -> Clouds:
        pooled = pooled_features(self.run)
        features = [pooled[v] for v in variables if v in pooled][:_FEATURES_DRAWN]
        roles = ["receiver", *["donor"] * (len(objects) - 1)]
        plain = View(name="Input", points=self.run.points(objects))
        return Clouds(
            title="The receiver and the donors",
            objects=objects,
            names=tuple(f"{r} {self.run.data.ids[i]}" for r, i in zip(roles, objects, strict=True)),
            views=tuple(feature_views(self.run, objects, features) or [plain]),
            layout="together",
        )

    def _chart(self, donors: NDArray[np.str_], to_donor: Codes, to_real: Codes) -> Chart:
        series = []
        for donor, near, real in zip(donors, to_donor.T, to_real.T, strict=True):
            series.append(Series(name=f"to the donor {donor}", x=self.shares, y=near))
            series.append(
                Series(name=f"to the closest real object (donor {donor})", x=self.shares, y=real)
            )
        return Chart(
            title="Distances along the transfer",
            caption="A shape that moves away from every real object is one that the decoder never "
            "learned to make.",
            kind="line",
            series=tuple(series),
            x_label="share transferred",
            y_label="Chamfer distance",
        )
