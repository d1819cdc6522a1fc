"""`pcx.interpret`: streams a data set through a model once, for all the interpreters."""

import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pcx.base.errors import PcxError, PluginError
from pcx.base.paths import without_paths
from pcx.base.progress import Progress, silent
from pcx.contracts.blocks import MOST_OVERLAP
from pcx.contracts.card import ModelCard
from pcx.contracts.interpreter import Passes, Run
from pcx.contracts.model import Model, evaluating
from pcx.contracts.needs import require_signals
from pcx.contracts.signals import PER_POINT_ANSWERS
from pcx.data.feeding import count_for_each_point, fed_to, largest_size
from pcx.data.loading import load_data
from pcx.data.origin import own_sizes
from pcx.data.point_labels import with_parts
from pcx.data.sample import points_digest
from pcx.data.sampling import at_count
from pcx.data.seen import seen_objects
from pcx.models.checkpoint import weights_digest
from pcx.plugins.options import Settings, options_of, reject_strays
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry
from pcx.results.results import DataRecord, Objects, PartRecord, Provenance, Results
from pcx.run.accumulators import Rows
from pcx.run.feed_check.check import check_feed, warnings_about
from pcx.run.interpreter_set import InterpreterSet
from pcx.run.outcomes import Outcomes
from pcx.run.processes import ProcessGroup
from pcx.run.selection import ObjectSelection
from pcx.run.streaming import stream

EXAMPLES = 40
_BULKY = ("history", "seen", "seen_ids")
_TRAIN_ON_BLOCKS = "train the model with --set train.block_size=SIDE"
_CHECKED_FIRST = 1000
"""From this many objects on, the feed is checked before the pass and not with its answers."""


def interpret(
    model: Model,
    data: Any,
    interpreters: Iterable[Any] | str,
    *,
    objects: str | Iterable[str] | None = None,
    target: str | int | None = None,
    region: Any = None,
    options: Settings | None = None,
    points: int | None = None,
    block_overlap: int = 1,
    examples: int = EXAMPLES,
    seed: int = 0,
    allow_unusual_input: bool = False,
    distributed: bool = False,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Results:
    """Run interpreters on the device that the model is on.

    Args:
        model: From `load_model`, `train` or `wrap`.
        data: A `Dataset`, or anything that `load_data` takes. It is brought to the model's point
            count, up axis, normalisation, fields and classes. For a model that takes blocks,
            scenes are cut into blocks, which then are the objects.
        interpreters: Their names or classes.
        objects: The objects to draw and explain: ids, `"mistakes"` or `"worst:N"`. Metrics such
            as accuracy still cover all the data.
        target: What to explain: `"predicted"`, `"label"`, a class or an output, or `"A:B"` for
            "why A and not B".
        region: For a model that answers for each point, the points to explain: `"point:I"`,
            `"part:NAME"`, `"class:NAME"`, `"sphere:X,Y,Z,R"`, `"mistakes"`, or a mask.
        options: The interpreters', such as `{"entropy": {"gamma": 0.15}}`.
        points: In place of the model's point count.
        block_overlap: From 1 to 4. With 2, blocks start every half side, so that a point lies in
            four. That takes four times as long, and gives a little more accuracy.
        examples: How many objects are drawn if `objects` names none. Up to half are mistakes.
        seed: For sampling points and objects, and for random methods and networks.
        allow_unusual_input: Go on even if the model seems to be fed wrongly.
        distributed: All processes of torch's default group make this call and share the objects.
            Rank 0 gets the results, and the others empty ones.
        registry: Where to find the parts.
        progress: Called with a task's name, the amount done and the total.

    Returns:
        Each interpreter's `Result`. One that fails is listed in `failures`, unless all do.
    """
    registry, group = registry or Registry(), ProcessGroup.of(distributed)
    parts = registry.find_all("interpreter", interpreters)
    if not parts or examples < 1:
        raise PcxError("A run needs at least one interpreter and one example.")
    check_request(model, parts, options)
    count = points or model.card.points
    loaded = load_data(
        data, points=count, seed=seed, unseen_by=model.card, registry=registry, progress=progress
    )
    loaded = at_count(loaded, count, seed, progress)
    model = model.for_data(loaded if model.answer else with_parts(loaded))
    if model.keeps_sizes and not count and (count := largest_size(loaded)):
        loaded = at_count(loaded, count, seed, progress)
        model = model.with_padding() if own_sizes(loaded).min() < count else model
    elif model.answer in PER_POINT_ANSWERS and not (model.card.blocks or points):
        count = count_for_each_point(loaded, count, model.remedies.get("blocks", _TRAIN_ON_BLOCKS))
    card = _overlapping(model.card, block_overlap)
    fed = fed_to(
        card,
        loaded,
        count,
        seed,
        progress,
        function=model.block_inputs,
        needs_parts=_needs_parts(parts, region),
        allow_unusual=allow_unusual_input,
    )
    prepared = fed.prepared
    passes = Passes(model=model, data=prepared, seed=seed, progress=progress)
    outcomes, is_checked = Outcomes(passes), allow_unusual_input
    with evaluating(model), model.drawing(seed):
        run = Run(
            model=model,
            data=prepared,
            seed=seed,
            progress=progress,
            selection=ObjectSelection(outcomes, objects, examples),
            source=fed.source,
            scenes=fed.scenes,
            target=None if target is None else str(target),
            region=region,
        )
        active = InterpreterSet(run, parts, options)
        provenance = _provenance(run, card, list(active.active), options)
        if len(prepared) >= _CHECKED_FIRST and not is_checked:
            check_feed(outcomes, loaded)
            is_checked = True
        rows = stream(run, active, group)
        if not group.leads:
            return Results({}, Objects(ids=[]), provenance)
        outcomes.known = outcomes.known or _without(rows, "sketches")
        if not is_checked:
            check_feed(outcomes, loaded)
        active.finish()
        seen = seen_objects(loaded, model.card)
        warnings = warnings_about(outcomes, seen[fed.scenes.owners] if fed.scenes else seen)
    described = Objects(
        ids=list(prepared.ids),
        labels=prepared.labels,
        predicted=rows.get("predicted"),
        sketches=rows["sketches"],
        class_names=prepared.class_names or (),
        up=prepared.up,
    )
    results = {
        part.name: result.model_copy(update={"findings": (*warnings, *result.findings)})
        for part in active.active
        if (result := run.results[part.name])
    }
    failures = {name: without_paths(why, loaded.name) for name, why in active.failures.items()}
    return Results(results, described, provenance, failures)


def check_request(model: Model, parts: list[Part], options: Settings | None) -> None:
    """Make every check that needs no data."""
    if not isinstance(model, Model):
        raise PcxError(f"{type(model).__name__} is not a pcx.Model. Pass it through pcx.wrap.")
    reject_strays(options, [part.name for part in parts])
    for part in parts:
        with suppress(PluginError), part.guard():  # A broken one is dealt with in the run.
            options_of(part, options)
            if model.card.task:  # Otherwise the data may still show it.
                require_signals(model, part.load().needs, f"The {part}")


def _overlapping(card: ModelCard, overlap: int) -> ModelCard:
    if overlap == 1:
        return card
    if card.blocks is None or overlap not in range(1, MOST_OVERLAP + 1):
        raise PcxError(
            f"The overlap is for a model that takes blocks, and is from 1 to {MOST_OVERLAP}."
        )
    return card.replace(blocks=card.blocks.model_copy(update={"overlap": overlap}))


def _needs_parts(parts: list[Part], region: Any) -> bool:
    needs = set[str]()
    for part in parts:
        with suppress(PluginError), part.guard():  # A broken one is dealt with in the run.
            needs |= part.load().needs
    return "parts" in needs or (isinstance(region, str) and region.startswith("part:"))


def _without(rows: Rows, column: str) -> Rows:
    (rest := Rows()).add(**{name: values for name, values in rows.items() if name != column})
    return rest


@cache
def _versions() -> dict[str, str]:
    distributions = ["pcx-interpret", "torch", "numpy", "numba"]
    return {"python": platform.python_version()} | {name: version(name) for name in distributions}


def _provenance(
    run: Run, card: ModelCard, parts: list[Part], options: Settings | None
) -> Provenance:
    data, source = run.data, run.source
    is_path = os.path.exists(data.name)  # noqa: PTH110  Unlike Path's, it takes any text.
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=_versions(),
        seed=run.seed,
        device=str(run.device),
        model=card.replace(training={k: v for k, v in card.training.items() if k not in _BULKY}),
        model_description=run.model.description,
        weights_sha256=weights_digest(run.model.state_dict()),
        data=DataRecord(
            name=data.name,
            split=data.split,
            objects=len(data),
            points=len(data.clouds[0]),
            up=source.up,
            options=dict(data.options),
            sha256=data.digest(),
            points_sha256=None if run.scenes else points_digest(source.clouds),
            scenes={scene.id: points_digest([scene.points]) for scene in run.scenes or ()},
            seed=data.seed,
            location=str(Path(data.name).absolute()) if is_path else None,
        ),
        interpreters={
            part.name: PartRecord(
                distribution=part.distribution,
                options=options_of(part, options).model_dump(mode="json"),
            )
            for part in parts
        },
        notes=(*card.notes, *data.notes),
    ).made_public()
