"""`pcx compare`."""

from pathlib import Path
from typing import Any

import click

from pcx.cli.common import data_flags, gather_settings, only, part_names, settings_flags
from pcx.cli.output import Output, output_flags
from pcx.cli.process import leads, set_up_process
from pcx.registry import Registry


@click.command("compare")
@click.option(
    "--kernel",
    "kernels",
    multiple=True,
    help="A name or FILE.py:NAME. Repeat it; a lone one meets edge.  [default: the paper's four]",
)
@click.option("--seeds", type=click.IntRange(min=1), default=3, help="Trainings of each kernel.")
@click.option("--preset", help="[default: tiny on the built-in shapes, and else study]")
@click.option("--epochs", type=click.IntRange(min=1), help="[default: the preset's]")
@data_flags
@click.option("--out", type=Path, default="pcx-compare", help="For the report and all the runs.")
@output_flags
@settings_flags
def compare_command(
    kernels: tuple[str, ...], data: str | None, assignments: tuple[str, ...], **flags: Any
) -> None:
    """Train kernels alike and judge them. The same command resumes, and reuses finished runs."""
    import pcx
    from pcx.cli.display import progress_bars, show_verdict
    from pcx.comparison.runs import INTERPRETERS
    from pcx.comparison.study import BUILT_IN, MODEL, PAPER_KERNELS
    from pcx.data.loading import find_source

    flags["distributed"] = set_up_process()
    registry = Registry()
    source = data or registry.find("dataset", BUILT_IN)
    parts = [MODEL, "train", find_source(source, registry)[0].name, *INTERPRETERS]
    renderers = part_names(registry, "renderer", flags["renderers"])
    settings = gather_settings(assignments, [*parts, *renderers])
    output = Output(
        flags["out"],
        flags.pop("renderers"),
        as_json=flags.pop("as_json"),
        overwrite=flags.pop("overwrite"),
        settings=settings,
        registry=registry,
    )
    with progress_bars() as progress:
        results = pcx.compare(
            kernels or PAPER_KERNELS,
            data,
            options=only(settings, *parts),
            registry=registry,
            progress=progress,
            on_estimate=_show_estimate if leads() else None,
            **flags,
        )
    output.deliver(results, show_verdict)


def _show_estimate(seconds: float) -> None:
    minutes = max(1, round(seconds / 60))
    length = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} h"
    text = f"This will take about {length}." if seconds else "All the trainings are already done."
    print(text, flush=True)  # noqa: T201  `progress_bars` routes it to standard error.
