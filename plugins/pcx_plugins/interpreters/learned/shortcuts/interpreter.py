"""The `shortcuts` interpreter."""

from dataclasses import dataclass, field

import numpy as np
import torch
from pydantic import Field

import pcx
from pcx.explain import log_odds, outputs
from pcx.figures import Clouds, Figure, Table, View
from pcx_plugins.interpreters.learned.shortcuts.search import Rows, Trial, planted
from pcx_plugins.interpreters.shared.by_class import class_names

_HOSTS, _FEWEST_FINALISTS, _DRAWN = 3, 2, 3
STRONG = 0.5


@dataclass
class Suspect:
    """A kind of pattern in one class, or one field of that class, with the evidence against it."""

    label: int
    candidates: Rows
    """The objects that are given the class, in the order in which they are tried."""
    field_name: str = ""
    patterns: dict[int, Rows] = field(default_factory=dict)
    lost: list[bool] = field(default_factory=list)
    won: list[float] = field(default_factory=list)
    odds: list[float] = field(default_factory=list)
    """How much the class's log-odds move, both ways together."""

    @property
    def strength(self) -> float:
        return float(np.mean(self.lost) + np.mean(self.won)) / 2

    @property
    def rank(self) -> tuple[float, float]:
        return self.strength, float(np.mean(self.odds))


class Shortcuts:
    """Finds small patterns, or fields such as colour, that decide a class by themselves."""

    title = "Shortcuts"
    about = (
        "In each class, pcx looks for a few points that decide it. They are a suspect if objects "
        "lose the class without them, and if objects of other classes win it when they are planted "
        "there. A field such as colour is tested in the same way."
    )
    yardstick = (
        f"A strength of {STRONG} or more deserves a look. Only you can judge whether the suspect "
        "is a true mark of its class, as a handle is of a mug, or an accident of the data."
    )
    many_objects = True
    needs = frozenset({"scores"})
    merges = ("rows",)

    class Options(pcx.Options):
        size: float = Field(default=0.06, gt=0, le=0.25)
        """The largest pattern, as a share of a cloud's points."""
        objects: int = Field(default=16, ge=1, le=10_000)
        """On how many objects the first suspect is tested. Weaker suspects get fewer."""

    def __init__(self, options: Options, run: pcx.Run) -> None:
        self.options, self.run, self.rows = options, run, pcx.Rows()
        self.largest = max(1, round(options.size * len(run.data.clouds[0])))

    def update(self, trace: pcx.Trace) -> None:
        self.rows.add(predicted=trace.scores.argmax(1))

    def result(self) -> pcx.Result:
        suspects, names = self._ranked(), class_names(self.run)
        first, objects = suspects[0], np.sort(list(suspects[0].patterns))
        verdict = "a strong suspect" if first.strength >= STRONG else "weak: no shortcut was found"
        findings = (
            f"The first suspect is {self._describe(first)} of the class {names[first.label]}. "
            f"Without it, {np.mean(first.lost):.0%} of {len(objects)} objects lose that class. "
            f"Planted in other objects, it wins the class in {np.mean(first.won):.0%} "
            "of the trials.",
            f"Its strength is {first.strength:.2f}, which is {verdict}.",
            "Every class is tried on at least one object, and the more suspect ones on more.",
        )
        return pcx.Result(
            metrics={
                "strength": first.strength,
                "lost": float(np.mean(first.lost)),
                "won": float(np.mean(first.won)),
            },
            meanings={
                "strength": "of the first suspect: the mean of the next two",
                "lost": "share of its class's objects that lose the class without it",
                "won": "share of other objects that are given the class when it is planted",
            },
            findings=findings,
            figures=(*map(self._picture, suspects[:_DRAWN]), self._table(suspects)),
            maps={
                "values": pcx.PointMap(
                    values=self._masks(first, objects).astype(np.float32), objects=objects
                )
            },
            arrays={
                "suspects": [own.field_name or "pattern" for own in suspects],
                "classes": names[[own.label for own in suspects]],
                "strengths": [own.strength for own in suspects],
            },
        )

    def _ranked(self) -> list[Suspect]:
        """Successive halving: each round tests the stronger suspects on twice as many objects."""
        run, predicted = self.run, self.rows["predicted"]
        if len(labels := np.unique(predicted)) < 2:
            raise pcx.PcxError(
                "A shortcut is tested by planting it in objects of other classes, and the model "
                "gives all of these one class. Give it data of several."
            )
        order = np.random.default_rng(run.seed).permutation(len(predicted))
        if run.data.labels is not None:  # A mistake may lack what the others have.
            order = order[np.argsort(run.data.labels[order] != predicted[order], kind="stable")]
        fields = [own.name for own in run.model.card.fields if own.kind in ("color", "scalar")]
        leading = [
            Suspect(int(label), order[predicted[order] == label], name)
            for name in ("", *fields)
            for label in labels
        ]
        beaten: list[Suspect] = []
        count = max(1, min(4, 40 // len(labels)))
        while True:
            count = min(count, self.options.objects)
            for done, suspect in enumerate(leading, 1):
                for position in suspect.candidates[len(suspect.patterns) : count].tolist():
                    self._test(suspect, position)
                run.progress(f"Suspects, on {count} objects each", done, len(leading))
            # One with few objects may be strong by chance, so it counts as if one more had failed.
            leading.sort(
                key=lambda own: (own.strength * (1 - 1 / (len(own.lost) + 1)), own.rank),
                reverse=True,
            )
            if count == self.options.objects:
                return leading + beaten
            kept = max(_FEWEST_FINALISTS, len(leading) // 3)
            leading, beaten, count = leading[:kept], leading[kept:] + beaten, 2 * count

    def _test(self, suspect: Suspect, position: int) -> None:
        """The evidence comes from other hosts than the one that guided the search."""
        run, label = self.run, suspect.label
        others = np.flatnonzero(self.rows["predicted"] != label)
        chosen = np.random.default_rng([run.seed, position]).choice(others, 1 + _HOSTS)
        cloud, (guide, *hosts) = run.inputs([position])[0], run.inputs(chosen)
        if suspect.field_name:
            rows, columns = np.arange(len(cloud)), run.model.card.input_columns[suspect.field_name]
            mixed = torch.stack([cloud, *hosts])
            shuffled = np.random.default_rng(run.seed).permutation(rows).tolist()
            mixed[0, :, columns], mixed[1:, :, columns] = (
                guide[shuffled, columns],
                cloud[shuffled, columns],
            )
            without, within = outputs(run, mixed, "scores").split([1, _HOSTS])
        else:
            trial = Trial(run, cloud, guide, label)
            without = trial.scores_without([rows := trial.best_pattern(self.largest)])
            clouds = [planted(host, cloud[rows.tolist()]) for host in hosts]
            within = outputs(run, torch.stack(clouds), "scores")
        odds = log_odds(torch.cat([without, within]), torch.full((1,), label, device=run.device))
        suspect.patterns[position] = rows
        suspect.lost.append(int(without.argmax()) != label)
        suspect.won.append(float((within.argmax(1) == label).float().mean()))
        suspect.odds.append(float(odds[1:].mean() - odds[0]))

    def _masks(self, suspect: Suspect, objects: Rows) -> Rows:
        points = np.arange(len(self.run.data.clouds[0]))
        return np.array([np.isin(points, suspect.patterns[own]) for own in objects], np.int8)

    def _describe(self, suspect: Suspect) -> str:
        size = np.median(list(map(len, suspect.patterns.values())))
        return (
            f"the field {suspect.field_name}"
            if suspect.field_name
            else f"a pattern of {size:.0f} points"
        )

    def _picture(self, suspect: Suspect) -> Figure:
        objects, name = np.sort(list(suspect.patterns)), class_names(self.run)[suspect.label]
        inputs, lost = (
            self.run.inputs(objects),
            dict(zip(suspect.patterns, suspect.lost, strict=True)),
        )
        captions = tuple(
            f"{'loses' if lost[own] else 'keeps'} its class without it" for own in objects
        )
        if field_name := suspect.field_name:
            values = inputs[..., self.run.model.card.input_columns[field_name]]
            views = tuple(
                View(
                    name=f"{field_name} {n}",
                    points=inputs[..., :3],
                    values=own,
                    quantity=field_name,
                    captions=captions,
                )
                for n, own in enumerate(values.unbind(2)[:3])
            )
        else:
            view = View(
                name="Suspect",
                points=inputs[..., :3],
                values=self._masks(suspect, objects),
                scale="categorical",
                categories=("other points", "suspect"),
                muted=("other points",),
                captions=captions,
            )
            views = (view,)
        return Clouds(
            title=f"Suspect in {name}: {self._describe(suspect)}",
            caption=f"Its strength is {suspect.strength:.2f}.",
            objects=objects,
            views=views,
        )

    def _table(self, suspects: list[Suspect]) -> Table:
        return Table(
            title="Suspects",
            caption=(
                "Those that were tested on more objects come first. With few, a share is rough."
            ),
            columns={
                "class": class_names(self.run)[[own.label for own in suspects]],
                "suspect": list(map(self._describe, suspects)),
                "strength": [own.strength for own in suspects],
                "lost without it": [np.mean(own.lost) for own in suspects],
                "won with it": [np.mean(own.won) for own in suspects],
                "objects tested": [len(own.lost) for own in suspects],
            },
            members=tuple(np.array(list(own.patterns)) for own in suspects),
        )
