"""`pcx train`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from pcx.commands.flags import (
    data_flags,
    dataset_name,
    gather_settings,
    inputs_flag,
    listed,
    settings_flags,
    task_flag,
    truth_flags,
)
from pcx.commands.process import leads, set_up_process
from pcx.commands.request import built_in_data
from pcx.plugins.registry import Registry


@click.command("train")
@click.option("--model", help="The model plugin to train.  [default: the bundled classifier]")
@click.option(
    "--kernel", help=("The kernel, by name or as FILE.py:NAME.  [default: the model's own]")
)
@click.option("--preset", default="quick", help="The network's size and recipe: quick, paper, ...")
@click.option(
    "--epochs",
    type=click.IntRange(min=1),
    help=("How many times to pass over the training data.  [default: the preset's]"),
)
@task_flag
@inputs_flag
@data_flags
@truth_flags
@click.option(
    "--out", type=Path, help=("The checkpoint file to write.  [default: MODEL-KERNEL.safetensors]")
)
@settings_flags
def train_command(
    model: str | None,
    data: str | None,
    out: Path | None,
    assignments: tuple[str, ...],
    **flags: Any,
) -> None:
    """Train a model. If it is interrupted, the same command resumes."""
    import pcx
    from pcx.commands.display import progress_bars
    from pcx.models.loading import for_task

    flags["distributed"] = set_up_process()
    registry = Registry()
    part = registry.find("model", model) if model else registry.default("model")
    task: Any = flags["task"] or ("regression" if flags["targets"] else None)
    architecture, source = part.load(), data or built_in_data(for_task(part, task), registry)
    model, flags["inputs"] = model or part.name, listed(flags["inputs"])
    settings = gather_settings(assignments, [model, "train", dataset_name(source, registry)])
    kernel = flags["kernel"] or architecture.default_kernel
    name = f"{model}-{registry.find('kernel', kernel).name}" if kernel else model
    out = out or Path(f"{name}{f'-{task}' * (task in architecture.variants)}.safetensors")
    with progress_bars() as progress:
        network = pcx.train(
            model,
            source,
            out,
            options=settings,
            registry=registry,
            progress=progress,
            on_epoch=_show_epoch,
            **flags,
        )
    if not leads():
        return
    training = network.card.training
    seconds = sum(epoch["seconds"] for epoch in training["history"])
    duration = f"{seconds:.1f} seconds" if seconds < 120 else f"{seconds / 60:.1f} minutes"
    for note in (*training["notes"], *network.card.notes):
        click.echo(f"Note: {note}")
    click.echo(f"Trained on {training['objects']['train']:,} objects in {duration}.")
    if "test" in training:
        click.echo(f"On {training['objects']['test']:,} test objects: {_figures(training['test'])}")
    words = ["pcx", "run", "--model", model, "--weights", str(out)]
    if data:
        words += ["--data", data]
    for flag in ("up", "targets", "label_field", "label_map"):
        words += [f"--{flag.replace('_', '-')}", flags[flag]] if flags[flag] else []
    if kernel and ":" in kernel:  # A checkpoint never makes pcx import a file.
        words += ["--kernel", kernel]
    click.echo(f"Wrote {out}. Next: {shlex.join(words)} --interpreter ...")


def _show_epoch(epoch: Mapping[str, float]) -> None:
    # Through `sys.stdout`, which `progress_bars` routes to above the bars on standard error.
    print(_figures(epoch), flush=True)  # noqa: T201


def _figures(figures: Mapping[str, float]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in figures.items())
