"""The paper's tables and figures, for the compared kernels."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcx import Result, Results
from pcx.figures import Chart, Clouds, Figure, Series, Table
from pcx_plugins.studies.kernels.summary import Summary, array, metric

INTERNAL, EXTERNAL, ECA = (
    metric("accuracy", "accuracy"),
    metric("eca", "accuracy"),
    metric("eca", "eca"),
)


def accuracy_section(summary: Summary) -> Result:
    """Table II."""
    table = Table(
        title="Accuracy and cost",
        caption=f"{summary.legend} The time for a cloud is that of a forward pass.",
        columns={
            "kernel": summary.kernels,
            "internal, %": summary.column(INTERNAL, percent=True),
            "external, %": summary.column(EXTERNAL, percent=True),
            **_costs(summary),
        },
    )
    chart = Chart(
        title="Accuracy of the two branches",
        caption=summary.legend,
        kind="bar",
        series=(summary.by_kernel("internal", INTERNAL), summary.by_kernel("external", EXTERNAL)),
        y_label="accuracy",
        y_limits=(0, 1),
    )
    return summary.result(
        (table, chart, _disagreements(summary)),
        accuracy=(INTERNAL, "share of objects that the internal branch classifies correctly"),
        external_accuracy=(EXTERNAL, "the same for the external branch"),
    )


def _disagreements(summary: Summary) -> Table:
    objects = summary.any_run.objects
    names, labels = np.array(objects.class_names), np.asarray(objects.labels)
    answers = summary.over_seeds(array("accuracy", "predicted"))
    commonest = np.array(
        [[np.bincount(seeds).argmax() for seeds in own.T.astype(int)] for own in answers.values()]
    )
    rows = np.flatnonzero(np.ptp(commonest, axis=0))
    columns = {"object": objects.ids[rows], "true class": names[labels[rows]]}
    return Table(
        title="Where the kernels disagree",
        caption="Each kernel's commonest answer over its seeds.",
        columns=columns | dict(zip(summary.kernels, names[commonest[:, rows]], strict=True)),
        objects=rows,
    )


def scores_section(summary: Summary, interpreter: str) -> Result:
    """All that one interpreter measures, such as `segmentation`."""
    meanings = summary.any_run[interpreter].meanings
    named = {name: (metric(interpreter, name), meaning) for name, meaning in meanings.items()}
    columns = {name: summary.column(read) for name, (read, _) in named.items()}
    table = Table(
        title="Scores and cost",
        caption=f"{summary.legend} The time for a cloud is that of a forward pass.",
        columns={"kernel": summary.kernels, **columns, **_costs(summary)},
    )
    headline = "miou" if "miou" in named else next(iter(named))
    chart = Chart(
        title=f"{headline} by kernel",
        caption=f"The {meanings[headline]}. {summary.legend}",
        kind="bar",
        series=(summary.by_kernel(headline, named[headline][0]),),
        y_label=headline,
        y_limits=(0, 1) if headline == "miou" else None,
    )
    return summary.result((table, chart), **named)


def _costs(summary: Summary) -> dict[str, list[Any]]:
    outcomes = summary.outcomes.values()
    return {
        "parameters": [outcome.parameters for outcome in outcomes],
        "ms a cloud": [round(1000 * outcome.seconds_per_cloud, 2) for outcome in outcomes],
        "training, s": [round(outcome.training_seconds, 1) for outcome in outcomes],
    }


def eca_section(summary: Summary) -> Result:
    """Table IV and Figs. 8–10."""
    objects = summary.any_run.objects
    present = np.unique(np.asarray(objects.labels))
    names = np.array(objects.class_names)[present]

    def by_class(run: Results) -> list[float]:
        return [run["eca"].arrays["eca"][objects.labels == label].mean() for label in present]

    def on_correct(run: Results) -> float:
        return run["eca"].metrics.get("eca_correct", 0.0)

    table = Table(
        title="External consistency",
        caption=f"The share of points that vote for their object's class. {summary.legend}",
        columns={
            "kernel": summary.kernels,
            "ECA, %": summary.column(ECA, percent=True),
            "on correct objects, %": summary.column(on_correct, percent=True),
        },
    )
    chart = Chart(
        title="ECA by class",
        caption=summary.legend,
        kind="bar",
        series=summary.per_kernel(names, by_class),
        y_label="ECA",
        y_limits=(0, 1),
        levels={"chance": summary.any_run["eca"].metrics["chance"]},
    )
    means = {kernel: values.mean(0) for kernel, values in summary.over_seeds(by_class).items()}
    classes = Table(title="ECA of each class", columns={"class": names, **means})
    return summary.result(
        (table, chart, _side_by_side(summary), classes),
        eca=(ECA, "share of points whose own class is their object's"),
        eca_correct=(on_correct, "the same, over the correctly classified objects"),
    )


def _side_by_side(summary: Summary) -> Clouds:
    drawn = {
        kernel: next(f for f in outcome.runs[0]["eca"].figures if isinstance(f, Clouds))
        for kernel, outcome in summary.outcomes.items()
    }
    common = reduce(np.intersect1d, [np.asarray(figure.objects) for figure in drawn.values()])
    views = []
    for kernel, figure in drawn.items():
        view, rows = figure.views[0], np.searchsorted(np.asarray(figure.objects), common)
        shown = {"points": view.points[rows], "values": np.asarray(view.values)[rows]}
        captions = tuple(view.captions[row] for row in rows)
        views.append(view.model_copy(update=shown | {"name": kernel, "captions": captions}))
    return Clouds(
        title="Each point's class, by kernel",
        caption="The same objects under each kernel's first seed.",
        objects=common,
        views=tuple(views),
        layout="together",
    )


def entropy_by_layer(run: Results) -> list[float]:
    return list(run["entropy"].metrics.values())


def kernel_layers(summary: Summary) -> list[str]:
    """The last `conv`, and any layer after it, does not use the kernel."""
    every = list(summary.any_run["entropy"].metrics)
    layers = [name for name in every if name.startswith("conv")] or every
    return layers[:-1] or layers


def entropy_section(summary: Summary) -> Result:
    """Table III and Figs. 6 and 7."""
    layers = list(summary.any_run["entropy"].metrics)
    *_, last = kernel_layers(summary)
    per_object = {layer: array("entropy", f"{layer}.objects") for layer in layers}

    def correlation(run: Results, column: int) -> Any:
        return run["entropy"].arrays["correlations"][layers.index(last), column]

    figures: list[Figure] = [
        Chart(
            title="Entropy by layer",
            caption=f"{summary.legend} Those after {last} do not use the kernel.",
            kind="line",
            series=summary.per_kernel(layers, entropy_by_layer),
            y_label="entropy",
        ),
        Table(
            title="Entropy",
            caption=f"{summary.legend} The spread (the standard deviation over objects) and the "
            f"correlations are those of {last}.",
            columns={
                "kernel": summary.kernels,
                **{layer: summary.column(metric("entropy", layer)) for layer in layers},
                "spread": summary.column(lambda run: per_object[last](run).std()),
                "R(mean, entropy)": summary.column(lambda run: correlation(run, 0)),
                "R(std, entropy)": summary.column(lambda run: correlation(run, 1)),
            },
        ),
        *(
            Chart(
                title=f"Entropy over objects, {layer}",
                caption="Each object's entropy, averaged over the seeds.",
                kind="box",
                series=tuple(
                    Series(name=kernel, y=values.mean(0), objects=np.arange(values.shape[1]))
                    for kernel, values in summary.over_seeds(read).items()
                ),
                y_label="entropy",
            )
            for layer, read in per_object.items()
        ),
        *_stability(summary),
    ]
    meaning = "mean entropy over filters and objects"
    return summary.result(figures, **{name: (metric("entropy", name), meaning) for name in layers})


def _stability(summary: Summary) -> list[Chart]:
    counts: NDArray[Any] = summary.any_run["entropy"].arrays["thinning.points"]
    return [
        Chart(
            title=f"Entropy over point counts, with {gamma}",
            caption=f"The mean over layers, on a few objects. {summary.legend}",
            kind="line",
            series=summary.per_kernel(counts, array("entropy", name)),
            x_label="points",
            y_label="entropy",
        )
        for gamma, name in (
            ("γ = 1/ln n", "thinning.adaptive"),
            ("a constant γ", "thinning.constant"),
        )
        if len(counts) > 1
    ]
