"""The interpreters of one run, kept so that one that crashes or refuses takes no other with it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any

from torch import Tensor

from pcx.base.errors import PcxError, PluginError
from pcx.base.torch_internals import changes_in_place
from pcx.contracts.interpreter import Interpreter, Run, RunsLast, Trace
from pcx.contracts.layer import Layer
from pcx.contracts.result import Result, maps_by_name
from pcx.plugins.options import Settings, options_of
from pcx.plugins.parts import Part


class InterpreterSet:
    def __init__(self, run: Run, parts: list[Part], options: Settings | None) -> None:
        self._run, self._asked = run, len(parts)
        self.active: dict[Part, Interpreter] = {}
        self.failures: dict[str, str] = {}
        for part in parts:
            # A refusal before any work is done stops the run, so that the user can mend it.
            with self._isolated(part, PluginError):
                run.require(part.load().needs, f"The {part}")
                self.active[part] = part.load()(options_of(part, options), run)
                run.require(self.active[part].needs, f"The {part}")
                run.interpreters[part.name] = self.active[part]

    def needs(self, parts: Collection[Part]) -> set[str]:
        return {need for part in parts if part in self.active for need in self.active[part].needs}

    def update(self, parts: Collection[Part], trace: Trace, needs: Set[str]) -> None:
        versions = _versions(trace)
        for part in [part for part in parts if part in self.active]:
            with self._isolated(part):
                self.active[part].update(trace)
                if _versions(trace) != versions:
                    raise PluginError(
                        f"The {part} changed a shared tensor in place. Clone it first."
                    )
            if part not in self.active:  # It may have spoilt the trace for those after it.
                (trace,) = self._run.traces(trace.batch.indices, needs)
                versions = _versions(trace)

    def finish(self) -> None:
        """Put each result in the run's `results`."""
        for part in sorted(self.active, key=lambda part: _is_last(self.active[part])):
            with self._isolated(part):
                result, data = Result.model_validate(self.active[part].result()), self._run.data
                maps = result.maps or maps_by_name(result.arrays, len(data), len(data.clouds[0]))
                self._run.results[part.name] = result.model_copy(
                    update={"maps": maps, **_introduction(self.active[part], result)}
                )

    def drop(self, part: Part, error: PcxError) -> None:
        """Go on without a failed interpreter, or raise if none is left."""
        self.active.pop(part, None)
        self._run.interpreters.pop(part.name, None)
        is_named = isinstance(error, PluginError) or self._asked == 1
        self.failures[part.name] = str(error) if is_named else f"The {part} gave up. {error}"
        if len(self.failures) == self._asked:
            raise type(error)(" ".join(self.failures.values())) from error

    @contextmanager
    def _isolated(self, part: Part, kind: type[PcxError] = PcxError) -> Iterator[None]:
        try:
            with part.guard():
                yield
        except kind as error:
            self.drop(part, error)


def _introduction(interpreter: Interpreter, result: Result) -> dict[str, str]:
    texts = {name: getattr(interpreter, name, "") for name in ("title", "about", "yardstick")}
    return {
        name: " ".join(text.split())
        for name, text in texts.items()
        if isinstance(text, str) and not getattr(result, name)
    }


def _is_last(interpreter: Interpreter) -> bool:
    return isinstance(interpreter, RunsLast) and interpreter.last


def _versions(trace: Trace) -> list[int]:
    """torch counts each tensor's in-place changes."""

    def tensors(values: Iterable[Any]) -> Iterator[Tensor]:
        for value in values:
            if isinstance(value, Mapping):
                yield from tensors(value.values())
            elif isinstance(value, Layer):
                yield value.rows
            elif isinstance(value, Tensor):
                yield value

    return [changes_in_place(tensor) for tensor in tensors([trace.values, vars(trace.batch)])]
