"""`pcx compare`."""

from pathlib import Path
from typing import Any

import click

import pcx
from pcx import commands


@click.command("compare")
@click.option(
    "--kernel",
    "kernels",
    multiple=True,
    help=(
        "A kernel, by name or as FILE.py:NAME. Repeat the flag for several. A single one is "
        "compared with edge.  [default: the paper's four]"
    ),
)
@click.option(
    "--seeds", type=click.IntRange(min=1), default=3, help="How often each kernel is trained."
)
@click.option(
    "--preset",
    help=(
        "The network's size and recipe.  [default: tiny on built-in data; else study for a "
        "classifier, or quick]"
    ),
)
@click.option(
    "--epochs",
    type=click.IntRange(min=1),
    help="How many times to pass over the training data.  [default: the preset's]",
)
@commands.task_flag
@commands.inputs_flag
@commands.data_flags
@commands.truth_flags
@click.option(
    "--out", type=Path, default="pcx-compare", help="The folder for the report and all the runs."
)
@commands.output_flags
@commands.settings_flags
def compare_command(
    kernels: tuple[str, ...], data: str | None, assignments: tuple[str, ...], **flags: Any
) -> None:
    """Train kernels alike and judge them. The same command resumes, and reuses finished runs."""
    from pcx_plugins.studies.kernels.study import MODEL, PAPER_KERNELS, compare
    from pcx_plugins.studies.kernels.tasks import judging

    flags["distributed"] = commands.set_up_process()
    flags["inputs"] = commands.listed(flags["inputs"])
    registry = pcx.Registry()
    judged = judging(flags["task"], flags["targets"])
    source = data or registry.find("dataset", judged.built_in_data)
    parts = [MODEL, "train", commands.dataset_name(source, registry), *judged.interpreters]
    renderers = commands.part_names(registry, "renderer", flags["renderers"])
    settings = commands.gather_settings(assignments, [*parts, *renderers])
    output = commands.Output(
        flags["out"],
        flags.pop("renderers"),
        as_json=flags.pop("as_json"),
        overwrite=flags.pop("overwrite"),
        settings=settings,
        registry=registry,
    )
    with commands.progress_bars() as progress:
        results = compare(
            kernels or PAPER_KERNELS,
            data,
            options=commands.only(settings, *parts),
            registry=registry,
            progress=progress,
            on_estimate=_show_estimate if commands.leads() else None,
            **flags,
        )
    output.deliver(results, lambda results: commands.show_table(results, "verdict"))


def _show_estimate(seconds: float) -> None:
    minutes = max(1, round(seconds / 60))
    length = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} h"
    text = f"This will take about {length}." if seconds else "All the trainings are already done."
    print(text, flush=True)  # noqa: T201  `progress_bars` routes it to standard error.
