"""A model and a data set that are made ready for each other once, for any number of questions."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from pcx.base.errors import PcxError
from pcx.base.paths import without_paths
from pcx.base.progress import Progress, silent
from pcx.contracts.blocks import MOST_OVERLAP
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Dataset
from pcx.contracts.fields import PADDING, XYZ
from pcx.contracts.interpreter import Passes, Run
from pcx.contracts.model import Model, evaluating
from pcx.contracts.result import Result
from pcx.contracts.signals import PER_POINT_ANSWERS
from pcx.contracts.source import DataRequest
from pcx.data.feeding import count_for_each_point, fed_to, largest_size
from pcx.data.loading import load_data
from pcx.data.origin import own_sizes
from pcx.data.point_labels import with_parts
from pcx.data.reopening import check_fed, reopened, seed_of
from pcx.data.sampling import at_count
from pcx.data.seen import seen_objects
from pcx.data.training_split import training_split
from pcx.models.checkpoint import weights_digest
from pcx.plugins.options import Settings, reject_strays
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry, installed_registry
from pcx.results.results import Objects, Results
from pcx.run.feed_check.check import check_feed, warnings_about
from pcx.run.interpreter_set import InterpreterSet
from pcx.run.layer_grams import gram_objects, grams
from pcx.run.outcomes import Outcomes
from pcx.run.processes import ProcessGroup
from pcx.run.provenance import provenance_of
from pcx.run.request_checks import check_request
from pcx.run.selection import ObjectSelection
from pcx.run.streaming import stream

EXAMPLES = 40
_TRAIN_ON_BLOCKS = "train the model with --set train.block_size=SIDE"
_CHECKED_FIRST = 1000
"""From this many objects on, the feed is checked before the pass and not with its answers."""
_FEEDING = ("up", "normalization", "fields", "task")


class Session:
    """Keeps a model and its prepared data, so that a tool can ask about them again and again.

    Args:
        model: From `load_model`, `train` or `wrap`.
        data: A `Dataset`, or anything that `load_data` takes.
        points: The points in each cloud, in place of the model's own count.
        block_overlap: For a model that takes blocks of scenes, as in `interpret`.
        parts: Whether to read the points' labels, also for a model that is no segmenter.
        seed: For sampling points and objects, and for random methods and networks.
        allow_unusual_input: Go on even if the model seems to be fed wrongly.
        registry: Where to find the parts.
        progress: Called with a task's name, the amount done and the total.

    Examples:
        >>> session = pcx.Session(pcx.load_model(), pcx.load_data("shapes", limit=4))
        >>> session.interpret_object("gradcam", 2).arrays["values"].shape
        (1, 1024)
    """

    def __init__(
        self,
        model: Model,
        data: Any,
        *,
        points: int | None = None,
        block_overlap: int = 1,
        parts: bool = False,
        seed: int = 0,
        allow_unusual_input: bool = False,
        registry: Registry | None = None,
        progress: Progress = silent,
    ) -> None:
        check_request(model, [], None)
        self.registry, self.seed, self.progress = registry or installed_registry(), seed, progress
        count = points or model.card.points
        loaded = load_data(
            data,
            points=count,
            seed=seed,
            unseen_by=model.card,
            registry=self.registry,
            progress=progress,
        )
        loaded = at_count(loaded, count, seed, progress)
        model = model.for_data(loaded if model.answer else with_parts(loaded))
        if model.keeps_sizes and not count and (count := largest_size(loaded)):
            loaded = at_count(loaded, count, seed, progress)
            model = model.with_padding() if own_sizes(loaded).min() < count else model
        elif model.answer in PER_POINT_ANSWERS and not (model.card.blocks or points):
            remedy = model.remedies.get("blocks", _TRAIN_ON_BLOCKS)
            count = count_for_each_point(loaded, count, remedy)
        self._card = _overlapping(model.card, block_overlap)
        self._fed = fed_to(
            self._card,
            loaded,
            count,
            seed,
            progress,
            function=model.block_inputs,
            needs_parts=parts,
            allow_unusual=allow_unusual_input,
        )
        self._loaded, self._is_checked = loaded, allow_unusual_input
        self.model = model
        self.data = self._fed.prepared
        """The objects as the model gets them. They are blocks, if the model takes those."""
        self.scenes = self._fed.scenes
        """The scenes that the blocks make up, if there are any."""

    @classmethod
    def of(
        cls,
        results: Results,
        model: Model,
        data: Any = None,
        *,
        registry: Registry | None = None,
        progress: Progress = silent,
    ) -> Self:
        """The session behind earlier results. It refuses any other model or data.

        Args:
            results: From `interpret` or `load_results`.
            model: The model that they were made with.
            data: Their data, if it has moved or was no path.
            registry: Where to find the parts.
            progress: Called with a task's name, the amount done and the total.

        Returns:
            A session whose objects are those of the results, in their order.
        """
        provenance, card = results.provenance, results.provenance.model
        if weights_digest(model.state_dict()) != provenance.weights_sha256:
            raise PcxError(
                "These results were made with other weights. Give the original ones, or run again."
            )
        is_padded = PADDING in card.input_columns and model.keeps_sizes
        session = cls(
            model.with_padding() if is_padded else model,
            reopened(results, data, registry, progress),
            points=provenance.data.points,
            block_overlap=card.blocks.overlap if card.blocks else 1,
            seed=seed_of(results),
            allow_unusual_input=True,
            registry=registry,
            progress=progress,
        )
        for name in _FEEDING:
            if getattr(card, name) not in (None, now := getattr(session.model.card, name)):
                raise PcxError(
                    f"The model's {name} was {getattr(card, name)} in the run, and is now {now}. "
                    "Give it the same options as then."
                )
        check_fed(results, session._fed, progress)
        return session

    def interpret(
        self,
        interpreters: Iterable[Any] | str,
        *,
        objects: str | Iterable[str] | None = None,
        target: str | int | None = None,
        region: Any = None,
        options: Settings | None = None,
        examples: int = EXAMPLES,
        distributed: bool = False,
    ) -> Results:
        """Run interpreters on all the data.

        Args:
            interpreters: Their names or classes.
            objects: The objects to draw and explain, as in `pcx.interpret`.
            target: What to explain, as in `pcx.interpret`.
            region: The points to explain, as in `pcx.interpret`.
            options: The interpreters' options, by their names.
            examples: How many objects are drawn if `objects` names none.
            distributed: Whether all processes of torch's default group make this call.

        Returns:
            Each interpreter's `Result`. One that fails is listed in `failures`, unless all do.
        """
        parts, group = self._parts(interpreters, options, examples), ProcessGroup.of(distributed)
        model, data, loaded = self.model, self.data, self._loaded
        passes = Passes(model=model, data=data, seed=self.seed, progress=self.progress)
        outcomes = Outcomes(passes)
        with evaluating(model), model.drawing(self.seed):
            run = Run(
                **vars(passes),
                selection=ObjectSelection(outcomes, objects, examples),
                source=self._fed.source,
                scenes=self.scenes,
                target=None if target is None else str(target),
                region=region,
                training_data=self._training_data,
            )
            active = InterpreterSet(run, parts, options)
            provenance = provenance_of(
                run, self._card, loaded.point_labels, list(active.active), options
            )
            if len(data) >= _CHECKED_FIRST:
                self._check_feed(outcomes)
            rows = stream(run, active, group)
            if not group.leads:
                return Results({}, Objects(ids=[]), provenance)
            outcomes.known = outcomes.known or rows.outcomes
            self._check_feed(outcomes)
            active.finish()
            seen = seen_objects(loaded, model.card)
            warnings = warnings_about(outcomes, seen[self.scenes.owners] if self.scenes else seen)
        described = Objects(
            ids=list(data.ids),
            labels=data.labels,
            predicted=rows.outcomes.get("predicted"),
            sketches=rows.sketches["points"],
            class_names=data.class_names or (),
            up=data.up,
            gram_objects=(compared := gram_objects(run)),
            layer_grams=grams(rows.layer_means, len(compared)),
        )
        results = {
            part.name: result.model_copy(update={"findings": (*warnings, *result.findings)})
            for part in active.active
            if (result := run.results[part.name])
        }
        failures = {name: without_paths(why, loaded.name) for name, why in active.failures.items()}
        return Results(results, described, provenance, failures)

    def interpret_object(
        self,
        interpreter: Any,
        index: int,
        *,
        inputs: Tensor | None = None,
        kept: ArrayLike | None = None,
        target: str | int | None = None,
        region: Any = None,
        options: Settings | None = None,
        progress: Progress = silent,
        before_pass: Callable[[], None] = lambda: None,
    ) -> Result:
        """Run one interpreter on one object, which may have been changed. Nothing is checked.

        Args:
            interpreter: Its name or class.
            index: The object's position in `data`.
            inputs: (N, C) points and fields, in place of the object's own.
            kept: The numbers of the points that stay. By default all do.
            target: What to explain, as in `pcx.interpret`.
            region: The points to explain, such as a mask over those that stay.
            options: The interpreter's options, under its name.
            progress: Called with a task's name, the amount done and the total.
            before_pass: Called before each pass through the model. It may raise, to cancel.

        Returns:
            The interpreter's result, for a data set of just this object.
        """
        part = self.registry.find("interpreter", interpreter)
        alone = self._alone(index, inputs, kept)
        passes = Passes(
            model=self.model, data=alone, seed=self.seed, progress=progress, before_pass=before_pass
        )
        with evaluating(self.model), self.model.drawing(self.seed):
            run = self._run_on(passes, target=target, region=region)
            active = InterpreterSet(run, [part], options)
            stream(run, active, ProcessGroup())
            active.finish()
        return run.results[part.name]

    def serves(self, interpreter: Any, options: Settings | None = None) -> bool:
        """Whether an interpreter can work on a single one of these objects with this model.

        Args:
            interpreter: Its name or class.
            options: Its options, under its name.

        Returns:
            False also for an interpreter that is broken.
        """
        alone = self._alone(0, None, None)
        passes = Passes(model=self.model, data=alone, seed=self.seed, progress=silent)
        with suppress(PcxError), evaluating(self.model), self.model.drawing(self.seed):
            part = self.registry.find("interpreter", interpreter)
            return bool(InterpreterSet(self._run_on(passes), [part], options).active)
        return False

    def _parts(self, interpreters: Any, options: Settings | None, examples: int) -> list[Part]:
        parts = self.registry.find_all("interpreter", interpreters)
        if not parts or examples < 1:
            raise PcxError("A run needs at least one interpreter and one example.")
        reject_strays(options, [part.name for part in parts])
        return parts

    def _training_data(self, source: Any) -> Dataset | None:
        count = len(self.data.clouds[0])
        request = DataRequest(None, count, self.seed, self.progress, self.registry)
        if (data := training_split(source, self._loaded, request)) is None:
            return None
        return Session(
            self.model,
            data,
            points=count,
            seed=self.seed,
            allow_unusual_input=True,
            registry=self.registry,
            progress=self.progress,
        ).data

    def _check_feed(self, outcomes: Outcomes) -> None:
        if not self._is_checked:
            check_feed(outcomes, self._loaded)
            self._is_checked = True

    def _run_on(self, passes: Passes, target: str | int | None = None, region: Any = None) -> Run:
        return Run(
            **vars(passes),
            selection=ObjectSelection(Outcomes(passes), list(passes.data.ids), 1),
            source=passes.data,
            target=None if target is None else str(target),
            region=region,
        )

    def _alone(self, index: int, inputs: Tensor | None, kept: ArrayLike | None) -> Dataset:
        data, rows = self.data.take([index]), slice(None) if kept is None else np.asarray(kept)
        values = (data.batch([0]).inputs[0] if inputs is None else inputs).numpy(force=True)[rows]
        columns = {name: [values[:, own]] for name, own in self.model.card.input_columns.items()}
        parts = None if data.parts is None else [np.asarray(data.parts[0])[rows]]
        return replace(data, clouds=columns.pop(XYZ), fields=columns, parts=parts)


def _overlapping(card: ModelCard, overlap: int) -> ModelCard:
    if overlap == 1:
        return card
    if card.blocks is None or overlap not in range(1, MOST_OVERLAP + 1):
        raise PcxError(
            f"The overlap is for a model that takes blocks, and is from 1 to {MOST_OVERLAP}."
        )
    return card.replace(blocks=card.blocks.model_copy(update={"overlap": overlap}))
