"""`pcx run`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pcx.base.errors import PcxError, PluginError
from pcx.commands.flags import (
    data_flags,
    dataset_name,
    gather_settings,
    only,
    part_names,
    settings_flags,
    truth_flags,
)
from pcx.commands.output import Output, output_flags
from pcx.commands.process import set_up_process
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry

WRAP = "wrap"
"""What `--set` calls the user's own network."""


@click.command("run")
@click.option(
    "--model", help="A model plugin, or your own as MODULE:FACTORY.  [default: the checkpoint's]"
)
@click.option("--interpreter", "interpreters", multiple=True, required=True, help="Repeatable.")
@click.option(
    "--task",
    type=click.Choice(["classification", "segmentation", "regression", "autoencoder", "embedding"]),
    help="What your own network does, or which demonstration model to use.",
)
@click.option("--kernel", help="A name or FILE.py:NAME.  [default: the checkpoint's]")
@click.option("--weights", help="A checkpoint.  [default: the demonstration model]")
@click.option(
    "--classes",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A text file that names the checkpoint's classes, one on each line.",
)
@click.option(
    "--model-up",
    type=click.Choice(["y", "z"]),
    help="The vertical axis of the model's training data, if the checkpoint does not say.",
)
@data_flags
@click.option(
    "--split",
    help="[default: test; of data without splits, all that the model was not trained on]",
)
@truth_flags
@click.option(
    "--objects",
    metavar="ID,ID|mistakes|worst:N",
    help="The objects to draw and explain.  [default: up to half mistakes, and a sample]",
)
@click.option(
    "--target",
    help="What to explain: predicted, label, a class or an output, or A:B for why A and not B.",
)
@click.option(
    "--region",
    help="For a model that answers for each point, the points to explain: point:I, part:NAME, "
    "class:NAME, sphere:X,Y,Z,R or mistakes.",
)
@click.option(
    "--block-overlap",
    type=int,
    default=1,
    help="For a model that takes blocks of scenes: 2 starts a block every half side, which takes "
    "four times as long and is a little more accurate.",
)
@click.option(
    "--allow-unusual-input", is_flag=True, help="Go on even if the model seems to be fed wrongly."
)
@click.option("--ignore-labels", is_flag=True, help="Treat the data as unlabelled.")
@click.option("--out", type=Path, help="The result folder.  [default: a new one in pcx-results]")
@output_flags
@settings_flags
def run_command(**flags: Any) -> None:
    """Interpret a model on a data set."""
    import pcx
    from pcx.commands.display import progress_bars, show_summary
    from pcx.models.loading import find_model, for_task, stored_task
    from pcx.run.runner import check_request

    distributed = set_up_process()
    registry, interpreters, own = Registry(), flags["interpreters"], is_own(flags["model"])
    part = None if own else find_model(flags["model"], flags["weights"], registry)
    task = flags["task"]
    if part and not flags["weights"]:
        task = task or _demonstration_task(
            part, registry.find_all("interpreter", interpreters), flags
        )
    served = part and for_task(part, task or stored_task(part, flags["weights"]))
    source = flags["data"] or built_in_data(served, registry)
    model_name, data_name = part.name if part else WRAP, dataset_name(source, registry)
    names = part_names(registry, "interpreter", interpreters)
    renderers = part_names(registry, "renderer", flags["renderers"])
    settings = gather_settings(flags["assignments"], [model_name, data_name, *names, *renderers])
    output = Output(
        flags["out"], flags["renderers"], flags["as_json"], flags["overwrite"], settings, registry
    )
    if flags["classes"] and not (flags["weights"] or own):
        # `load_model` would take the classes as a call for an untrained model.
        raise PcxError("--classes names the classes of a checkpoint. Give that as --weights.")

    with progress_bars() as progress:
        model = pcx.load_model(
            part or flags["model"],
            weights=flags["weights"],
            task=task,
            kernel=flags["kernel"],
            classes=flags["classes"] and _class_names(flags["classes"]),
            up=flags["model_up"],
            options=only(settings, model_name),
            device=flags["device"],
            registry=registry,
        )
        options = only(settings, *names)
        check_request(model, registry.find_all("interpreter", interpreters), options)
        data = pcx.load_data(
            source,
            flags["split"],
            targets=flags["targets"],
            label_field=flags["label_field"],
            label_map=flags["label_map"],
            unseen_by=model.card,
            limit=flags["limit"],
            points=flags["points"] or model.card.points,
            up=flags["up"],
            seed=flags["seed"],
            options=only(settings, data_name),
            registry=registry,
            progress=progress,
        )
        if own and not flags["data"]:
            note = "No --data was given, so it sees the built-in shapes, without their labels."
            data = replace(
                data,
                labels=None,
                class_names=None,
                parts=None,
                part_names=None,
                targets=None,
                notes=(*data.notes, note),
            )
            flags["allow_unusual_input"] = True
        results = pcx.interpret(
            model,
            _unlabelled(data, model) if flags["ignore_labels"] else data,
            interpreters,
            objects=flags["objects"],
            target=flags["target"],
            region=flags["region"],
            allow_unusual_input=flags["allow_unusual_input"],
            options=options,
            points=flags["points"],
            block_overlap=flags["block_overlap"],
            examples=flags["examples"],
            seed=flags["seed"],
            registry=registry,
            progress=progress,
            distributed=distributed,
        )
    output.deliver(results, show_summary)


def is_own(model: str | None) -> bool:
    """Whether --model names the user's own network, and no plugin."""
    return ":" in (model or "")


def built_in_data(model: Part | None, registry: Registry) -> Part:
    name = model and model.load().default_data
    return registry.find("dataset", name) if name else registry.default("dataset")


def _demonstration_task(model: Part, interpreters: list[Part], flags: dict[str, Any]) -> Any:
    """The task of the model's variant that is asked about, if it is not the usual one."""
    from pcx.contracts.interpreter import SuitsTask

    asked = ["segmentation"] * bool(flags["region"]) + ["regression"] * bool(flags["targets"])
    for part in interpreters:
        with suppress(PluginError):  # A broken one is dealt with in the run.
            asked += [own.task] if isinstance(own := part.load(), SuitsTask) else []
    return next((task for task in asked if task in model.load().variants), None)


def _unlabelled(data: Any, model: Any) -> Any:
    """A segmenter's labels are the parts."""
    if model.card.task != "segmentation":
        return replace(data, labels=None)
    return replace(data, parts=None, point_labels=replace(data.point_labels, field=None))


def _class_names(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise PcxError(f"Cannot read {path} as UTF-8 text: {error}.") from error
    if not (names := [line.strip() for line in lines if line.strip()]):
        raise PcxError(f"{path} is empty. It must name one class on each line.")
    return names
