"""The checks on an interpreter, with the first demonstration model that it accepts."""

import contextlib
import io
import math
import pickle
import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
import torch

from pcx.base.errors import PcxError, PluginError
from pcx.base.torch_internals import hook_count
from pcx.contracts.dataset import Batch, Dataset
from pcx.contracts.interpreter import Merges, Run, RunsLast, Trace
from pcx.contracts.model import Model
from pcx.contracts.result import Result
from pcx.contracts.signals import map_arrays
from pcx.data.loading import load_data
from pcx.models.checkpoint import weights_digest
from pcx.models.loading import load_model
from pcx.plugins.parts import Part
from pcx.results.results import Results
from pcx.results.storage import load_results, save_results
from pcx.run.runner import interpret
from pcx.testing.suite import Suite, essential
from pcx.testing.transformer import untrained_transformer

OBJECTS, POINTS, EXAMPLES = 12, 128, 2


class Height:
    """Explains every object by its points' y."""

    needs = frozenset[str]()

    def __init__(self, options: Any, run: Run) -> None:
        self.run = run

    def update(self, trace: Trace) -> None:
        pass

    def result(self) -> Result:
        return Result(arrays={"values": self.run.points(range(len(self.run.data)))[..., 1]})


class InterpreterChecks(Suite):
    model: Model
    objects: Dataset
    results: Results

    def _interpret(self, part: Part, data: Dataset) -> Results:
        results = interpret(
            self.model,
            data,
            [part, *self._companions()],
            points=POINTS,
            examples=EXAMPLES,
            allow_unusual_input=True,
        )
        if why := results.failures.get(part.name):
            raise (PcxError if "gave up." in why else PluginError)(why)
        return results

    def _companions(self) -> list[Part]:
        """One that waits for the other interpreters' results is given a map to work on."""
        return [Part.of("interpreter", Height)] * isinstance(self.part.load(), RunsLast)

    def _demonstrations(self) -> Iterator[Model]:
        usual = self.registry.default("model").name
        for part in sorted(self.registry.parts("model"), key=lambda part: part.name != usual):
            with contextlib.suppress(PcxError):
                yield load_model(part)
                yield from (load_model(part, task=task) for task in part.load().variants)
        yield untrained_transformer(POINTS)

    def _state(self) -> tuple[object, ...]:
        modules = list(self.model.modules())
        hooks = [(hook_count(m), m.training) for m in modules]
        gradients = [(p.requires_grad, p.grad is None) for p in self.model.parameters()]
        return weights_digest(self.model.state_dict()), hooks, gradients

    @cached_property
    def _again(self) -> tuple[Results, str, bool]:
        """A second run, what it printed, and whether it drew from a global random state."""
        before = _random_state()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            results = self._interpret(self.part, self.objects)
        return results, printed.getvalue(), _random_state() != before

    def _require_metrics(self, results: Results, advice: str) -> None:
        ours, theirs = (side[self.part.name].metrics for side in (self.results, results))
        for name in ours | theirs:
            values = ours.get(name, math.nan), theirs.get(name, math.nan)
            self.require(
                math.isclose(*values, rel_tol=1e-3, abs_tol=1e-6),
                f"gives {name} = {values[0]:.5g} and then {values[1]:.5g} {advice}",
            )

    @essential
    def check_runs(self) -> str:
        """Returns a result."""
        self.require_members("needs", "update", "result")
        refusals = []
        for model in self._demonstrations():
            self.model = model
            self.objects = load_data(self.data or model.default_data, limit=OBJECTS, points=POINTS)
            self._before = self._state()
            try:
                self.results = self._interpret(self.part, self.objects)
            except PluginError:
                raise
            except PcxError as refusal:
                refusals.append(str(refusal))
            else:
                return f"Tried with {self.model.card.model} on {self.objects.name}."
        raise PcxError(f"It runs with no demonstration model. {' '.join(refusals)}")

    def check_model_untouched(self) -> None:
        """Leaves the model as it was."""
        self.require(
            self._state() == self._before,
            "changes the model's weights, hooks or gradients. Undo each change in a `finally`, "
            "and take gradients with torch.autograd.grad, not .backward().",
        )

    def check_meanings(self) -> None:
        """Says what its result means."""
        result = self.results[self.part.name]
        self.require(result.metrics or result.figures, "returns no metric and no figure. Add one.")
        bare = sorted(result.metrics.keys() - result.meanings.keys())
        self.require(not bare, f"does not explain {bare[:3]}. Give each a few words in `meanings`.")

    def check_repeatable(self) -> None:
        """Depends on the run's seed alone."""
        results, _, drew = self._again
        remedy = "Draw from np.random.default_rng(run.seed), and keep no state in the class."
        self.require(not drew, f"uses its host's random state. {remedy}")
        self._require_metrics(results, f"with one seed. {remedy}")

    def check_silent(self) -> None:
        """Prints nothing."""
        self.require(not self._again[1], "prints. Return text as `findings`, or use run.progress.")

    def check_batching(self) -> None:
        """Is indifferent to the size of the batches."""
        self._require_metrics(
            self._interpret(replace(self.part, target=_uneven(self.part.load())), self.objects),
            "when the objects are batched or shared otherwise. Collect each object's values with "
            "pcx.Rows, average them only in `result`, and name all that is kept in `merges`.",
        )

    def check_one_object(self) -> None:
        """Handles a single object, or refuses it with a reason."""
        try:
            self._interpret(self.part, self.objects.take([0]))
        except PluginError as error:
            raise PluginError(f"{error} Leave out what is undefined, or raise PcxError.") from error
        except PcxError:
            pass

    def check_storage(self) -> None:
        """Gives a result that can be saved and loaded."""
        with tempfile.TemporaryDirectory() as folder:
            loaded = load_results(save_results(self.results, folder))
        self._require_metrics(loaded, "after saving. Return plain numbers.")


def _uneven(interpreter: Any) -> type:
    """It gets a batch's first object alone. If it can merge, a second instance gets the rest."""

    class Uneven(interpreter):  # type: ignore[misc]
        def __init__(self, options: Any, run: Run) -> None:
            super().__init__(options, run)
            self.__other = interpreter(options, run) if isinstance(self, Merges) else self

        def update(self, trace: Trace) -> None:
            for taker, rows in ((self, slice(1)), (self.__other, slice(1, None))):
                if trace.batch.ids[rows]:
                    batch = Batch(**map_arrays(itemgetter(rows), vars(trace.batch)))
                    values = map_arrays(itemgetter(rows), trace.values)
                    interpreter.update(taker, Trace(values=values, batch=batch))

        def result(self) -> Any:
            for name in self.merges if isinstance(self, Merges) else ():
                getattr(self, name).add(**getattr(self.__other, name))
            return super().result()

    return Uneven


def _random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))
