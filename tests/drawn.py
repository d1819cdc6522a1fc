"""Results that are made up, so that a renderer's output can be worked out on paper."""

import os
import shutil

import numpy as np
import pytest

import pcx
from pcx.figures import Chart, Clouds, Series, Table, View
from pcx.results.results import DataRecord, Provenance

CLASSES = ("chair", "lamp", "table")
LABELS = np.array([0, 0, 1, 1, 2, 2])
PREDICTED = np.array([0, 2, 1, 1, 2, 0])
SCORES = np.array([0.9, 0.2, 0.7, 0.8, 0.1, 0.5])
HELD = np.array([0, 1, 2, 4])


def lack(what):
    """Skips the test. In CI, which installs everything, it fails."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def need(program):
    """Its path."""
    return shutil.which(program) or lack(f"{program} on PATH")


def results_of(*figures, ids=None, up="z", notes=(), failures=None, result=None, **objects):
    ids = [f"object_{number}" for number in range(6)] if ids is None else ids
    data = DataRecord(
        name="made up", split=None, objects=len(ids), points=8, up=up, options={}, sha256="0"
    )
    provenance = Provenance(
        created="2020-01-01T00:00:00+00:00",
        versions={},
        seed=0,
        device="cpu",
        model=pcx.ModelCard(model="net"),
        model_description="A network.",
        weights_sha256="0",
        data=data,
        interpreters={},
        notes=notes,
        command="pcx run --interpreter method",
    )
    return pcx.Results(
        {"method": pcx.Result(figures=figures, **(result or {}))},
        pcx.Objects(ids=ids, up=up, **objects),
        provenance,
        failures or {},
    )


def pole(axis=2, points=200):
    """(1, points, 3): a line from 0 to 1 along an axis."""
    cloud = np.zeros((1, points, 3))
    cloud[0, :, axis] = np.linspace(0, 1, points)
    return cloud


def study(classes=CLASSES, **more):
    """Every kind of figure, on six objects of which four are drawn."""
    random = np.random.default_rng(0)
    points = random.random((4, 300, 3), np.float32)
    height, order, everyone = points[..., 2], SCORES.argsort(), np.arange(6)
    votes = (height > 0.25).astype(int)
    maps = (
        View(name="low", points=points, values=height, quantity="heat"),
        View(name="high", points=points, values=4 * height, quantity="heat", emphasis=True),
        View(name="signed", points=points, values=height - 0.2, quantity="pull", scale="diverging"),
        View(name="votes", points=points, values=votes, scale="categorical", categories=classes),
    )
    steps = tuple(View(name=f"shift {s}", points=np.add(points[:2], [s, 0, 0])) for s in range(3))
    figures = (
        Clouds(title="Maps", objects=HELD, views=maps),
        Clouds(title="Shifts", objects=[0, 0], names=("near", "far"), views=steps, layout="steps"),
        Chart(title="Bars", kind="bar", series=(Series(name="score", x=classes, y=[3, 2, 1]),)),
        Chart(
            title="Map",
            kind="scatter",
            series=(Series(name="codes", x=everyone, y=SCORES, objects=everyone),),
        ),
        Chart(
            title="Spread",
            kind="histogram",
            series=(Series(name="score", y=SCORES, objects=everyone),),
            levels={"mean": 0.5},
        ),
        Chart(title="Boxes", kind="box", series=(Series(name="all", y=[1, 2, 3, 4, 50]),)),
        Chart(
            title="Curves",
            kind="line",
            series=(
                Series(name=classes[0], x=[0, 1], y=[1, 0.2], error=[0.1, 0.1]),
                Series(name="random", x=[0, 1], y=[1, np.nan], muted=True),
            ),
        ),
        Table(
            title="Objects",
            columns={"class": np.array(classes)[LABELS[order]], "score": SCORES[order]},
            objects=order,
            worst_first="score",
        ),
    )
    sketches = random.integers(-127, 128, (6, 64, 3), np.int8)
    known = {"labels": LABELS, "predicted": PREDICTED, "class_names": classes, "sketches": sketches}
    return results_of(*figures, **known, **more)
