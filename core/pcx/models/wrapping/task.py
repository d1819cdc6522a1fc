"""Which of a network's outputs is its answer, and to which task. Only evidence decides."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pcx.base.errors import PcxError, listing, unknown
from pcx.contracts.card import Task
from pcx.contracts.dataset import Dataset
from pcx.models.wrapping.options import WrapOptions, ask
from pcx.models.wrapping.outputs import Output
from pcx.models.wrapping.recording import Recording

_FITS: dict[Task, Callable[[Output], bool]] = {
    "classification": lambda output: output.extent == "object",
    "segmentation": lambda output: output.extent == "points",
    "regression": lambda output: output.extent != "cloud",
    "autoencoder": lambda output: output.extent != "object" and output.width == 3,
    "embedding": lambda output: output.extent == "object",
}


@dataclass(frozen=True)
class Head:
    task: Task | None
    """None while nothing has shown it."""
    output: Output | None
    """None if it has no output, or several that may be meant."""
    rivals: tuple[Output, ...] = ()
    """In that last case, those."""

    @property
    def signal(self) -> str | None:
        """The name under which interpreters get the output."""
        if self.task == "regression" and self.output:
            return "point_outputs" if self.output.extent == "points" else "outputs"
        signals = {
            "classification": "scores",
            "segmentation": "segmentation",
            "autoencoder": "reconstruction",
            "embedding": "latent",
        }
        return signals.get(self.task or "")

    @property
    def classes(self) -> int | None:
        is_classifier = self.task in ("classification", "segmentation")
        return max(2, self.output.width) if self.output and is_classifier else None

    def question(self) -> str:
        """What the user must say before the output can be interpreted."""
        candidates = [self.output] if self.output else self.rivals
        tasks = [task for task, fits in _FITS.items() if any(map(fits, candidates))]
        if not tasks:
            return (
                "None of its outputs has a row for each cloud, or a row for each point in the "
                f"order of the input. Pick one out with {ask('call', 'FILE.py:FUNCTION')}."
            )
        return (
            f"Nothing shows what {' or '.join(map(str, candidates))} means. Say what the network "
            f"does: {ask('task', 'TASK')}, where TASK is one of {listing(tasks)}."
        )

    def settled_by(self, data: Dataset) -> "Head":
        """With the task whose labels or targets fit the output, if the data has just one such."""
        if self.task or not (output := self.output) or output.extent == "cloud":
            return self
        tasks: list[Task] = []
        if output.extent == "object":
            if (
                data.labels is not None
                and _count(data.class_names, data.labels) == output.width > 1
            ):
                tasks.append("classification")
            if data.targets is not None and data.targets.shape[1] == output.width:
                tasks.append("regression")
        elif data.parts is not None:
            largest = [np.max(data.parts[row]) for row in data.sample(256).tolist()]
            if _count(data.part_names, np.array(largest)) == output.width > 1:
                tasks.append("segmentation")
        return replace(self, task=tasks[0]) if len(tasks) == 1 else self


def _count(names: tuple[str, ...] | None, labels: np.ndarray) -> int:
    return len(names) if names else int(labels.max()) + 1


def find_head(
    outputs: list[Output], recording: Recording, options: WrapOptions, classes: int | None
) -> Head:
    if options.output == "none":
        return Head(None, None)
    if options.output is not None:
        keys = [output.key for output in outputs]
        if options.output not in keys:
            raise unknown("usable output", options.output, [*filter(None, keys), "none"])
        outputs = [outputs[keys.index(options.output)]]
    task = options.task or ("regression" if options.outputs else None)
    if task:
        fitting = list(filter(_FITS[task], outputs))
        if not fitting:
            raise PcxError(
                f"None of the model's outputs suits the task {task}. It gives: {listing(outputs)}. "
                "An output for each point must follow the order of the input's points."
            )
        outputs = fitting
    elif classes:
        outputs = [output for output in outputs if output.extent != "cloud"]
    width = classes or len(options.outputs)
    outputs = _preferring(outputs, lambda output: width in (output.width, max(2, output.width)))
    sources = {output: recording.sources(recording.outputs[output.key]) for output in outputs}
    # An output that another one is computed from is a feature.
    outputs = [one for one in outputs if not any(sources[one] < own for own in sources.values())]
    if len({output.extent for output in outputs}) == 1 and task != "regression":
        outputs = _preferring(outputs, lambda output: output.has_softmax)
    if len(outputs) > 1 and (task or classes or len({output.extent for output in outputs}) == 1):
        raise PcxError(
            f"Several of the model's outputs could be meant: {listing(outputs)}. "
            f"Say which: {ask('output', outputs[0].key)}."
        )
    if len(outputs) != 1:
        return Head(None, None, tuple(outputs))
    head = Head(task or _evident_task(outputs[0], options, classes), outputs[0])
    _check_names(head, outputs[0], classes, len(options.outputs))
    return head


def _preferring(outputs: list[Output], fits: Callable[[Output], bool]) -> list[Output]:
    return list(filter(fits, outputs)) or outputs


def _evident_task(output: Output, options: WrapOptions, classes: int | None) -> Task | None:
    if classes or output.has_softmax or options.multilabel:
        return "segmentation" if output.extent == "points" else "classification"
    is_one_number_a_point = output.extent == "points" and output.width == 1
    return "regression" if is_one_number_a_point and output.form == "raw" else None


def _check_names(head: Head, output: Output, classes: int | None, outputs: int) -> None:
    if classes and not head.classes:
        raise PcxError(f"The task {head.task} has no classes. A regressor's names are `outputs`.")
    if classes not in (None, head.classes):
        raise PcxError(f"The model gives {head.classes} class scores, but {classes} are named.")
    if outputs and head.task != "regression":
        raise PcxError("`outputs` names a regressor's numbers. Classes are named by `classes`.")
    if outputs not in (0, output.width):
        raise PcxError(f"The model predicts {output.width} numbers, but {outputs} are named.")
