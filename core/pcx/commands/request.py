"""The flags that name a model and its data, and the way from them to both."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcx.base.errors import PcxError, PluginError
from pcx.base.progress import Progress
from pcx.commands.flags import (
    Command,
    data_flags,
    dataset_name,
    gather_settings,
    only,
    stack,
    truth_flags,
)
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry

if TYPE_CHECKING:
    from pcx.contracts.dataset import Dataset
    from pcx.contracts.model import Model
    from pcx.results.results import Results
    from pcx.run.session import Session

WRAP = "wrap"
"""What `--set` calls the user's own network."""
_TASKS = ("classification", "segmentation", "regression", "autoencoder", "embedding")


def run_flags(command: Command) -> Command:
    """Add the flags of `pcx run` that name a model, its data and what to explain.

    Args:
        command: A click command's function. It hands them to a `RunRequest`.

    Returns:
        The same function.

    Examples:
        >>> import click
        >>> click.command(pcx.commands.run_flags(lambda **_: 0)).params[0].name
        'model'
    """
    return stack(
        click.option(
            "--model",
            help="A model plugin, or your own network as MODULE:FACTORY.  "
            "[default: the checkpoint's]",
        ),
        click.option(
            "--task",
            type=click.Choice(_TASKS),
            help="What your own network does, or which demonstration model to use.",
        ),
        click.option(
            "--kernel",
            help="The model's kernel, by name or as FILE.py:NAME.  [default: the checkpoint's]",
        ),
        click.option(
            "--weights", help="The checkpoint to load.  [default: the demonstration model]"
        ),
        click.option(
            "--classes",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="A text file that names the checkpoint's classes, one on each line.",
        ),
        click.option(
            "--model-up",
            type=click.Choice(["y", "z"]),
            help="The vertical axis of the model's training data, if the checkpoint does not say.",
        ),
        data_flags,
        click.option(
            "--split",
            help="The part of the data to use.  [default: test; of data without splits, all that "
            "the model was not trained on]",
        ),
        truth_flags,
        click.option(
            "--objects",
            metavar="ID,ID|mistakes|worst:N",
            help="The objects to draw and explain.  [default: up to half mistakes, and a sample]",
        ),
        click.option(
            "--target",
            help="What to explain: predicted, label, a class or an output, or A:B for why A and "
            "not B.",
        ),
        click.option(
            "--region",
            help="For a model that answers for each point, the points to explain: point:I, "
            "part:NAME, class:NAME, sphere:X,Y,Z,R or mistakes.",
        ),
        click.option(
            "--block-overlap",
            type=int,
            default=1,
            help="For a model that takes blocks of scenes: 2 starts a block every half side, which "
            "takes four times as long and is a little more accurate.",
        ),
        click.option(
            "--allow-unusual-input",
            is_flag=True,
            help="Go on even if the model seems to be fed wrongly.",
        ),
        click.option("--ignore-labels", is_flag=True, help="Treat the data as unlabelled."),
    )(command)


class RunRequest:
    """The model and the data that a command's flags ask for. Make it inside a click command.

    Args:
        flags: The values of `run_flags` and `options_flags`, and a list of `interpreters`.
        registry: Where to find the parts.
        other_parts: The names of any further parts that --set may address.

    Examples:
        >>> import click
        >>> @click.command
        ... @pcx.commands.run_flags
        ... @pcx.commands.options_flags
        ... def count(**flags):
        ...     request = pcx.commands.RunRequest(flags | {"interpreters": []}, pcx.Registry())
        ...     return len(request.session(pcx.silent).data)
        >>> count(["--limit", "3"], standalone_mode=False)
        3
    """

    def __init__(
        self, flags: dict[str, Any], registry: Registry, other_parts: Sequence[str] = ()
    ) -> None:
        from pcx.models.loading import find_model, for_task, stored_task

        self.flags, self.registry, self._is_own = flags, registry, is_own(flags["model"])
        self.interpreters = registry.find_all("interpreter", flags["interpreters"])
        part = None if self._is_own else find_model(flags["model"], flags["weights"], registry)
        self._part, self._task = part, flags["task"]
        if part and not flags["weights"]:
            self._task = self._task or self._demonstration_task(part)
        served = part and for_task(part, self._task or stored_task(part, flags["weights"]))
        self._source = flags["data"] or built_in_data(served, registry)
        self._model_name = part.name if part else WRAP
        self._data_name = dataset_name(self._source, registry)
        names = [own.name for own in self.interpreters]
        self.settings = gather_settings(
            flags["assignments"], [self._model_name, self._data_name, *names, *other_parts]
        )
        self.options = only(self.settings, *names)
        """The interpreters' options."""
        if flags["classes"] and not (flags["weights"] or self._is_own):
            # `load_model` would take the classes as a call for an untrained model.
            raise PcxError("--classes names the classes of a checkpoint. Give that as --weights.")

    def model(self) -> "Model":
        """Load the model that the flags name."""
        from pcx.models.loading import load_model

        flags = self.flags
        return load_model(
            self._part or flags["model"],
            weights=flags["weights"],
            task=self._task,
            kernel=flags["kernel"],
            classes=flags["classes"] and _class_names(flags["classes"]),
            up=flags["model_up"],
            options=only(self.settings, self._model_name),
            device=flags["device"],
            registry=self.registry,
        )

    def session(self, progress: Progress) -> "Session":
        """Load the model and the data, and prepare them for each other.

        Args:
            progress: Called with a task's name, the amount done and the total.

        Returns:
            The session.
        """
        from pcx.run.request_checks import check_request, needs_parts
        from pcx.run.session import Session

        flags, model = self.flags, self.model()
        check_request(model, self.interpreters, self.options)
        return Session(
            model,
            self._data(model, progress),
            points=flags["points"],
            block_overlap=flags["block_overlap"],
            parts=needs_parts(self.interpreters, flags["region"]),
            seed=flags["seed"],
            allow_unusual_input=flags["allow_unusual_input"] or self._sees_strange_data,
            registry=self.registry,
            progress=progress,
        )

    def interpret(self, session: "Session", interpreters: Any, **more: Any) -> "Results":
        """Run interpreters with the objects, the target and the region that the flags name.

        Args:
            session: The session of this request.
            interpreters: Their names or classes.
            **more: Further arguments of `Session.interpret`.

        Returns:
            Each interpreter's result.
        """
        asked = {name: self.flags[name] for name in ("objects", "target", "region")}
        return session.interpret(interpreters, options=self.options, **asked, **more)

    @property
    def _sees_strange_data(self) -> bool:
        return self._is_own and not self.flags["data"]

    def _data(self, model: "Model", progress: Progress) -> "Dataset":
        from pcx.data.loading import load_data

        flags = self.flags
        same = ("targets", "label_field", "label_map", "limit", "up", "seed")
        data = load_data(
            self._source,
            flags["split"],
            **{name: flags[name] for name in same},
            unseen_by=model.card,
            points=flags["points"] or model.card.points,
            options=only(self.settings, self._data_name),
            registry=self.registry,
            progress=progress,
        )
        if self._sees_strange_data:
            note = "No --data was given, so it sees the built-in shapes, without their labels."
            data = replace(data, labels=None, class_names=None, parts=None, part_names=None)
            data = replace(data, targets=None, notes=(*data.notes, note))
        if not flags["ignore_labels"]:
            return data
        if model.card.task != "segmentation":
            return replace(data, labels=None)
        return replace(data, parts=None, point_labels=replace(data.point_labels, field=None))

    def _demonstration_task(self, model: Part) -> Any:
        """The task of the model's variant that is asked about, if it is not the usual one."""
        from pcx.contracts.interpreter import SuitsTask

        flags = self.flags
        asked = ["segmentation"] * bool(flags["region"]) + ["regression"] * bool(flags["targets"])
        for part in self.interpreters:
            with suppress(PluginError):  # A broken one is dealt with in the run.
                asked += [own.task] if isinstance(own := part.load(), SuitsTask) else []
        return next((task for task in asked if task in model.load().variants), None)


def is_own(model: str | None) -> bool:
    """Whether --model names the user's own network, and no plugin."""
    return ":" in (model or "")


def built_in_data(model: Part | None, registry: Registry) -> Part:
    name = model and model.load().default_data
    return registry.find("dataset", name) if name else registry.default("dataset")


def _class_names(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise PcxError(f"Cannot read {path} as UTF-8 text: {error}.") from error
    if not (names := [line.strip() for line in lines if line.strip()]):
        raise PcxError(f"{path} is empty. It must name one class on each line.")
    return names
