"""Answers the page's questions with a session's model."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

import pcx
from pcx.figures import Clouds, View
from pcx_plugins.explorer.questions import MOST_POINTS, Question
from pcx_plugins.explorer.views import Answer, Decoded, Filter, scan_view, shown_layer
from pcx_plugins.renderers.colours import Palette
from pcx_plugins.renderers.html.clouds import Store, pack_cloud, pack_views
from pcx_plugins.renderers.html.report import HtmlReport

_MOST_VIEWS, _CODES_SAMPLED = 64, 64
_SCAN = {"owner": "scan", "title": "Whole scan", "caption": "Click a point to explain it."}
_USUAL_FIRST = ("gradcam", "occlusion")


class Answers:
    def __init__(self, session: pcx.Session, results: pcx.Results) -> None:
        self.session, self.results, self.palette = session, results, Palette(results)
        self.points = len(session.data.clouds[0])
        if self.points > MOST_POINTS:
            raise pcx.PcxError(f"The explorer takes clouds of up to {MOST_POINTS:,} points.")
        own = [pcx.Part.of("interpreter", view) for view in (Answer, Filter, Decoded)]
        parts = [*own, *filter(_is_about_one_object, session.registry.parts("interpreter"))]
        self.methods = {
            part.name: part for part in parts if session.serves(part, self._options(part))
        }

    def page(self) -> bytes:
        return HtmlReport(HtmlReport.Options()).page(self.results, self.palette, self._offer())

    def answer(
        self, question: Question, progress: pcx.Progress, before_pass: Callable[[], None]
    ) -> dict[str, Any]:
        session, model = self.session, self.session.model
        if question.object >= len(session.data):
            raise pcx.PcxError(f"There are only {len(session.data):,} objects.")
        if question.method == "scan" and session.scenes:
            view, blocks, rows = scan_view(session, self.results, question.object)
            return self._packed([view]) | {"blocks": blocks.tolist(), "rows": rows.tolist()}
        if (part := self.methods.get(question.method)) is None:
            raise pcx.unknown("method", question.method, self.methods)
        cloud = session.data.batch([question.object]).inputs[0]
        cloud = question.edits.applied_to(cloud, model.card, session.data.up or "z")
        kept = np.setdiff1d(np.arange(self.points), question.edits.removed)
        if len(kept) < model.fewest_points:
            raise pcx.PcxError(f"The model needs {model.fewest_points} points or more. Press Undo.")
        region = np.isin(kept, question.region)
        result = session.interpret_object(
            part,
            question.object,
            inputs=cloud,
            kept=kept,
            target=question.target or None,
            region=region if region.any() else None,
            options=self._options(part, question),
            progress=progress,
            before_pass=before_pass,
        )
        figures = [f for f in result.figures if isinstance(f, Clouds) and f.objects is not None]
        if not (views := [view for figure in figures for view in figure.views]):
            raise pcx.PcxError(f"{part.name} draws nothing on a single object.")
        packed = self._packed(views[:_MOST_VIEWS], cloud[kept, :3].numpy())
        if part.name == "answer":
            numbers = {name: _plain(values) for name, values in result.arrays.items()}
            packed |= {"scores": [], "latent": [], **numbers}
        return packed | {"rows": kept.tolist()}

    def _options(self, part: pcx.Part, question: Question | None = None) -> pcx.Settings:
        """Those of the run, with what the reader has chosen."""
        saved = self.results.provenance.interpreters.get(part.name)
        own = {key: v for key, v in (saved.options if saved else {}).items() if key != "target"}
        chosen = question.model_dump(include={"layer", "filter", "latent"}) if question else {}
        names = _option_names(part)
        return {part.name: own | {key: v for key, v in chosen.items() if v and key in names}}

    def _packed(self, views: list[View], points: Any = None) -> dict[str, Any]:
        store = Store()
        clouds = [
            pack_cloud(view, 0, MOST_POINTS, store)
            | {"isInput": np.array_equal(view.points[0], points)}
            for view in views
        ]
        figure = Clouds.model_construct(title="", views=tuple(views))
        return {
            "views": pack_views(figure, self.palette),
            "clouds": clouds,
            "arrays": store.arrays,
            "codes": base64.b64encode(store.codes).decode(),
        }

    def _offer(self) -> dict[str, Any]:
        """What the page can ask about this model."""
        model, data, scenes = self.session.model, self.session.data, self.session.scenes or ()
        methods = [_described(part) for part in self.methods.values()]
        firsts = [scene.first_block for scene in scenes]
        methods[1:1] = [_SCAN] if 0 < len(firsts) < len(data) else []
        aimed = [own["owner"] for own in methods if own.get("takesTarget")]
        first = (name for name in (*self.results, *_USUAL_FIRST, *aimed) if name in aimed)
        latent = self._latent_ranges()
        classes = {"scores": data.class_names, "segmentation": data.part_names}
        names = classes.get(model.answer or "") or model.card.outputs
        usual = "the prediction" if model.answer in classes else "the whole shape"
        return {
            "methods": methods,
            "firstMethod": next(first, "filter"),
            "targets": list(names) or [f"z{variable}" for variable in range(len(latent))],
            "defaultTarget": next(iter(model.card.outputs), usual),
            "takesRegion": model.answer in ("segmentation", "point_outputs"),
            "hasClasses": model.answer == "scores",
            "fields": [
                own.name
                for own in model.card.fields
                if own.kind != "label" and own.name != pcx.PADDING
            ],
            "latent": latent,
            "layers": list(model.layers.items()),
            "defaultLayer": shown_layer(model),
            "points": self.points,
            "firstBlocks": firsts,
        }

    def _latent_ranges(self) -> list[list[float]]:
        """Those of a sample of the objects, and a quarter more on either side."""
        if "decoded" not in self.methods:
            return []
        sample = self.session.data.sample(_CODES_SAMPLED).tolist()
        codes = np.array(
            [self.session.interpret_object(Answer, n).arrays["latent"] for n in sample]
        )
        margin = np.where(np.ptp(codes, axis=0) > 0, np.ptp(codes, axis=0) / 4, 1)
        return list(np.c_[codes.min(0) - margin, codes.max(0) + margin].tolist())


def _is_about_one_object(part: pcx.Part) -> bool:
    with suppress(pcx.PcxError):
        return not getattr(part.load(), "many_objects", False)
    return False


def _option_names(part: pcx.Part) -> set[str]:
    return set(getattr(part.load(), "Options", pcx.Options).model_fields)


def _described(part: pcx.Part) -> dict[str, Any]:
    names, own = _option_names(part), part.load()
    title = getattr(own, "title", "Explanation")
    return {
        "owner": part.name,
        "title": part.name if title == "Explanation" else title,
        "caption": getattr(own, "reading", "") or part.summary(),
        "takesLayer": "layer" in names,
        "takesTarget": "target" in names,
    }


def _plain(values: Any) -> Any:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise pcx.PcxError("The model's answer for this cloud is NaN or infinite.")
    return values.tolist()
