"""The parts of a diff: the answers, the measures of each object, the layers and the maps."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

import pcx
from pcx.figures import Chart, Clouds, Figure, Series, Table, View
from pcx_plugins.interpreters.shared.significance import rank_correlation
from pcx_plugins.studies.diff.pair import Pair

_LEVEL = 0.05
_MOST_CORRELATED = 500


def _verdict(p: float) -> str:
    return f"{'more than' if p < _LEVEL else 'within what'} chance would give (p = {p:.2g})"


def _classes(results: pcx.Results, numbers: Any) -> NDArray[np.str_]:
    names = results.objects.class_names
    return np.asarray(np.array(names)[numbers] if names else numbers, str)


def answers_section(pair: Pair) -> pcx.Result | None:
    """For two classifiers."""
    first, second, (a, b) = pair.first, pair.second, pair.names
    if first.objects.predicted is None or second.objects.predicted is None:
        return None
    ours = _classes(first, first.objects.predicted)
    theirs = _classes(second, second.objects.predicted)[pair.in_second]
    differing = np.flatnonzero(ours != theirs)
    measures = {"disagreement": (len(differing) / len(ours), "share of objects with two answers")}
    findings = [f"{a} and {b} disagree on {len(differing):,} of {len(ours):,} objects."]
    columns = {"object": first.objects.ids, f"{a} says": ours, f"{b} says": theirs}
    if first.objects.labels is not None:
        columns["true class"] = truth = _classes(first, first.objects.labels)
        right, also = ours == truth, theirs == truth
        only_a, only_b = int((right & ~also).sum()), int((also & ~right).sum())
        p = stats.binomtest(only_a, only_a + only_b).pvalue if only_a + only_b else 1.0
        measures |= {
            f"accuracy.{a}": (right.mean(), "share of objects classified correctly"),
            f"accuracy.{b}": (also.mean(), "share of objects classified correctly"),
            "p_value": (p, "McNemar's exact test of the difference in accuracy"),
        }
        findings.append(
            f"Only {a} is right on {only_a:,}, and only {b} on {only_b:,}. The difference between "
            f"{right.mean():.1%} and {also.mean():.1%} is {_verdict(p)}."
        )
    table = Table(
        title="Where they disagree",
        columns={name: values[differing] for name, values in columns.items()},
        objects=differing,
    )
    return pcx.Result(
        title="The two models' answers",
        about="The test counts only the objects on which one model is right and the other wrong.",
        yardstick=f"With p below {_LEVEL}, these two sets of weights differ. To judge two ways of "
        "training, compare several seeds of each.",
        metrics={name: value for name, (value, _) in measures.items()},
        meanings={name: meaning for name, (_, meaning) in measures.items()},
        findings=tuple(findings),
        figures=(table,),
        arrays={"disagreeing": differing},
    )


def _ranked_tables(result: pcx.Result) -> dict[str, Table]:
    tables = (own for own in result.figures if isinstance(own, Table) and own.worst_first)
    return {
        own.worst_first: own for own in tables if own.columns[own.worst_first].dtype.kind == "f"
    }


def measures_section(pair: Pair) -> pcx.Result | None:
    """Whatever an interpreter of both ranks its objects by, such as their error."""
    (a, b), ids = pair.names, pair.first.objects.ids
    metrics, findings, figures = dict[str, float](), [], list[Figure]()
    for name in pair.shared:
        tables = _ranked_tables(pair.first[name]), _ranked_tables(pair.second[name])
        for column in (own for own in tables[0] if own in tables[1]):
            (one, other), values = (own[column] for own in tables), np.full((2, len(ids)), np.nan)
            values[0, one.objects] = one.columns[column]
            values[1, pair.from_second(other.objects)] = other.columns[column]
            if not len(objects := np.flatnonzero(np.isfinite(values).all(0))):
                continue
            ours, theirs = values[:, objects]
            metrics[f"difference.{name}"] = (gaps := theirs - ours).mean()
            finding = (
                f"In {name}, the mean {column} is {ours.mean():.4g} for {a} and "
                f"{theirs.mean():.4g} for {b}."
            )
            if len(gaps) > 1:
                p = stats.ttest_1samp(gaps, 0).pvalue if np.ptp(gaps) else float(not gaps[0])
                metrics[f"p_value.{name}"] = p
                finding += f" The difference is {_verdict(p)}."
            findings.append(finding)
            order = np.argsort(-abs(gaps), kind="stable")
            columns = {"object": ids[objects], a: ours, b: theirs, f"{b} − {a}": gaps}
            figures += [
                Chart(
                    title=f"{name}: {column} of each object",
                    kind="scatter",
                    series=(Series(name="objects", x=ours, y=theirs, objects=objects),),
                    x_label=a,
                    y_label=b,
                ),
                Table(
                    title=f"{name}: the largest differences in {column}",
                    columns={heading: own[order] for heading, own in columns.items()},
                    objects=objects[order],
                ),
            ]
    meanings = {"difference": f"mean over the objects, {b} less {a}", "p_value": "paired t-test"}
    result = pcx.Result(
        title="Object by object",
        about="Each object's measure under both models, with a paired test of the difference.",
        metrics=metrics,
        meanings={name: meanings[name.partition(".")[0]] for name in metrics},
        findings=tuple(findings),
        figures=tuple(figures),
    )
    return result if metrics else None


def cka(one: NDArray[Any], other: NDArray[Any]) -> float:
    """Linear CKA (Kornblith et al. 2019) of two Gram matrices, unbiased for a small sample."""

    def centered(gram: NDArray[Any]) -> NDArray[Any]:
        off_diagonal = 1 - np.eye(count := len(gram))
        means = (gram * off_diagonal).sum(0) / (count - 2)
        means -= means.sum() / (2 * (count - 1))
        return np.asarray((gram - means - means[:, None]) * off_diagonal)

    one, other = centered(one), centered(other)
    return float((one * other).sum() / (np.linalg.norm(one) * np.linalg.norm(other) or 1))


def layers_section(pair: Pair) -> pcx.Result:
    (a, b), ours, theirs = pair.names, pair.first.objects, pair.second.objects
    texts: dict[str, Any] = {
        "title": "How alike the layers are",
        "about": (
            "Centred kernel alignment (CKA) asks whether two layers find the same objects alike."
        ),
        "yardstick": "It is 1 for layers that differ only by a rotation or a scale, and about 0 "
        "for unrelated ones.",
    }
    rows = columns = np.zeros(0, np.int64)
    if ours.layer_grams and theirs.layer_grams:
        _, rows, columns = np.intersect1d(
            np.asarray(ours.gram_objects),
            pair.from_second(theirs.gram_objects),
            return_indices=True,
        )
    if len(rows) < 8:
        why = (
            "The layers cannot be compared. That takes two runs of pcx 0.2 or later on "
            "8 objects or "
            "more, in the same order, of models whose layers can be read."
        )
        return pcx.Result(findings=(why,), **texts)
    matrix = np.array(
        [
            [
                cka(one[np.ix_(rows, rows)], other[np.ix_(columns, columns)])
                for other in theirs.layer_grams.values()
            ]
            for one in ours.layer_grams.values()
        ]
    )
    layers, others = list(ours.layer_grams), list(theirs.layer_grams)
    table = Table(
        title="CKA of each pair of layers",
        caption=f"On the mean features of {len(rows)} objects.",
        columns={f"layer of {a}": layers}
        | {f"{b}: {n}": own for n, own in zip(others, matrix.T, strict=True)},
    )
    metrics = {f"cka.{name}": best for name, best in zip(layers, matrix.max(1), strict=True)}
    return pcx.Result(
        metrics=metrics,
        meanings=dict.fromkeys(metrics, f"with the layer of {b} that is most like it"),
        findings=(
            f"The first layers have a CKA of {matrix[0, 0]:.2f}, and the last ones "
            f"{matrix[-1, -1]:.2f}.",
        ),
        figures=(table,),
        arrays={"cka": matrix, "rows": layers, "columns": others},
        **texts,
    )


def maps_section(pair: Pair, wanted: NDArray[np.int64]) -> pcx.Result | None:
    """`wanted` are the objects to draw, where their values were saved and the data is at hand."""
    metrics, figures = dict[str, float](), list[Figure]()
    first, second = (
        _redrawn(own, pair.first.objects.ids[wanted]) for own in (pair.first, pair.second)
    )
    for name in pair.shared:
        for ours, theirs in ((first, second), (pair.first, pair.second)):
            if figure := _side_by_side(pair, name, ours[name], theirs[name]):
                figures.append(figure)
                break
        one, other = (
            next(iter(own[name].maps.values()), None) for own in (pair.first, pair.second)
        )
        if one and other and pair.has_same_points:
            _, rows, columns = np.intersect1d(
                one.objects, pair.from_second(other.objects), return_indices=True
            )
            step = 1 + len(rows) // _MOST_CORRELATED
            ours_, theirs_ = one.values[rows[::step]], other.values[columns[::step]]
            if len(rows) and one.is_attribution:
                correlations = list(map(rank_correlation, ours_, theirs_))
                metrics[f"correlation.{name}"] = float(np.mean(correlations))
            elif len(rows) and name == "segmentation":
                metrics[f"agreement.{name}"] = np.mean(ours_ == theirs_)
    meanings = {
        "correlation": "mean rank correlation of the two maps of an object",
        "agreement": "share of points that both give the same class",
    }
    result = pcx.Result(
        title="The maps, side by side",
        about=(
            "Each model's own map of the same object. Where they disagree, each explains "
            "its own answer."
        ),
        metrics=metrics,
        meanings={name: meanings[name.partition(".")[0]] for name in metrics},
        figures=tuple(figures),
    )
    return result if figures or metrics else None


def _redrawn(results: pcx.Results, ids: NDArray[np.str_]) -> pcx.Results:
    saved = [own.objects for result in results.values() for own in result.maps.values()]
    held = results.objects.ids[np.concatenate([np.zeros(0, np.int64), *saved])]
    with suppress(pcx.PcxError):
        return pcx.with_objects_drawn(results, np.intersect1d(ids, held).tolist())
    return results


def _side_by_side(pair: Pair, name: str, ours: pcx.Result, theirs: pcx.Result) -> Clouds | None:
    one, other = (
        next((f for f in own.figures if isinstance(f, Clouds) and f.objects is not None), None)
        for own in (ours, theirs)
    )
    if not (one and other) or one.views[0].values is None:
        return None
    shown, *rows = np.intersect1d(
        np.asarray(one.objects), pair.from_second(other.objects), return_indices=True
    )
    turns = (None, _to_first_axes(pair))
    views = tuple(map(_view, pair.names, (one.views[0], other.views[0]), rows, turns))
    title = f"{name}: {one.title}"
    return (
        Clouds(title=title, objects=shown, views=views, layout="together") if len(shown) else None
    )


def _to_first_axes(pair: Pair) -> NDArray[Any] | None:
    """Stands the second's clouds upright in a report that has the first's up axis."""
    y_to_z = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)
    return {("z", "y"): y_to_z, ("y", "z"): y_to_z.T}.get(
        (str(pair.first.objects.up), str(pair.second.objects.up))
    )


def _view(name: str, view: View, rows: NDArray[np.int64], turn: NDArray[Any] | None) -> View:
    changes = {
        "name": name,
        "points": view.points[rows] if turn is None else view.points[rows] @ turn,
        "values": None if view.values is None else view.values[rows],
        "captions": tuple(view.captions[row] for row in rows) if view.captions else (),
    }
    return view.model_copy(update=changes)
