"""`pcx layers`."""

from typing import TYPE_CHECKING, Any

import click

from pcx.commands.flags import gather_settings
from pcx.commands.request import WRAP, is_own

if TYPE_CHECKING:
    from pcx.models.wrapping.sites import LayerSite


@click.command("layers")
@click.option("--model", required=True, help="MODULE:FACTORY, or the name of a model plugin.")
@click.option("--weights", help="A checkpoint, to check that it fits.")
@click.option(
    "--device",
    default="auto",
    help=("Where to compute, such as cpu or cuda. With auto, a GPU is used if there is one."),
)
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="wrap.OPTION=VALUE",
    help="Override one of the choices that pcx has made.",
)
def layers_command(**flags: Any) -> None:
    """Show how pcx feeds a model, and which layers it reads."""
    from rich.table import Table

    import pcx
    from pcx.commands.display import console, progress_bars
    from pcx.models.wrapping.model import Wrapped
    from pcx.models.wrapping.options import PART

    settings = gather_settings(
        flags["assignments"], [WRAP if is_own(flags["model"]) else flags["model"]]
    )
    with progress_bars():
        model = pcx.load_model(
            flags["model"], weights=flags["weights"], options=settings, device=flags["device"]
        )
    facts, layers = Table.grid(padding=(0, 2)), Table(box=None, pad_edge=False)
    facts.add_column(style="bold", no_wrap=True)
    facts.add_row("model", model.card.model)
    layers.add_column("layer", overflow="fold")
    layers.add_column("channels", justify="right")
    if isinstance(model, Wrapped):
        for option, choice in model.plan.choices().items():
            if option != "layers":
                facts.add_row(option, choice)
        for heading in ("tensor", "points", "read after"):
            layers.add_column(heading, overflow="fold")
        for name, layer in model.plan.layers.items():
            layers.add_row(name, str(layer.channels), *_details(layer))
        hint = f"Override with --set {PART}.OPTION=VALUE. `pcx list {PART}` shows the options."
    else:
        for name, channels in model.layers.items():
            layers.add_row(name, str(channels))
        hint = model.description
    if model.main_layer:
        facts.add_row("default layer", model.main_layer)
    facts.add_row("offers", ", ".join(sorted(model.offers)))
    for note in model.card.notes:
        facts.add_row("note", note, style="yellow")
    console().print(facts, "", layers, "", hint, sep="\n")


def _details(layer: "LayerSite") -> tuple[str, str, str]:
    letters = layer.axes.letters(len(layer.shape))
    steps = [name.strip("_") for name in layer.site.operators if name != "__get__"]
    if "K" in letters and layer.shape[letters.index("K")] > 1:
        steps.append("pcx's max over K")
    points = (
        f"{layer.rows:,} {'patches' if layer.patches else 'sampled'}" if layer.sampler else "all"
    )
    points += " and a class token" * any(layer.axes.tokens)
    return letters, points, ", ".join(steps)
