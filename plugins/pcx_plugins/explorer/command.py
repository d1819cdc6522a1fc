"""`pcx explore`."""

import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import pcx
from pcx import commands

_FOR_A_NEW_RUN = (
    *("interpreters", "limit", "points", "up", "seed", "split", "targets", "label_field"),
    *("label_map", "objects", "target", "region", "block_overlap", "ignore_labels"),
)


@click.command("explore")
@click.argument("folder", metavar="[DIR]", type=Path, required=False)
@click.option(
    "--interpreter",
    "interpreters",
    multiple=True,
    help="An analysis to run on all the data first. Repeat the flag for several.  "
    "[default: the task's scores]",
)
@commands.run_flags
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The port to use. 0 takes a free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the address, and open no browser.")
@commands.options_flags
def explore_command(folder: Path | None, port: int, no_browser: bool, **flags: Any) -> None:
    """Ask a model about any object, live in the browser.

    Change the object there, and see what that does to the answer. Give the folder of an earlier
    result, or the flags of `pcx run`. Ctrl-C stops it.
    """
    from pcx_plugins.explorer.explorer import Explorer, summary_for

    commands.set_up_process()
    registry = pcx.Registry()
    with commands.progress_bars() as progress:
        if folder:
            results = pcx.load_results(folder)
            model = _model_of(results, flags, registry)
            session = pcx.Session.of(
                results, model, flags["data"], registry=registry, progress=progress
            )
        else:
            request = commands.RunRequest(flags, registry)
            session = request.session(progress)
            results = request.interpret(session, request.interpreters or [summary_for(session)])
        explorer = Explorer(session, results, port)
    with explorer, suppress(KeyboardInterrupt):
        click.echo(explorer.url)
        click.echo("Press Ctrl-C to stop.", err=True)
        if not no_browser:
            with suppress(webbrowser.Error):
                webbrowser.open(explorer.url)
        explorer.wait()


def _model_of(results: "pcx.Results", flags: dict[str, Any], registry: pcx.Registry) -> "pcx.Model":
    """A result is data from anywhere, so no file that it names is ever imported."""
    context, provenance = click.get_current_context(), results.provenance
    for flag in context.command.params:
        is_given = (
            context.get_parameter_source(str(flag.name)) != click.core.ParameterSource.DEFAULT
        )
        if flag.name in _FOR_A_NEW_RUN and is_given:
            raise pcx.PcxError(f"A saved result fixes {flag.opts[0]}. Leave out one of the two.")
    card, weights = provenance.model, flags["weights"] or provenance.weights_location
    if flags["model"] or flags["kernel"]:
        own = flags | {"weights": weights, "task": flags["task"] or card.task, "data": None}
        return commands.RunRequest(own, registry).model()
    if card.model not in [part.name for part in registry.parts("model")]:
        raise pcx.PcxError(
            f"These results are of your own network {card.model}, and pcx runs no code that a "
            "result names. Give it as --model, with the same --set options as in the run."
        )
    if card.weights and not weights:
        raise pcx.PcxError(f"Say where the weights {card.weights} are now (--weights).")
    commands.gather_settings(flags["assignments"], [])
    return pcx.load_model(
        registry.named("model", card.model),
        weights=weights,
        task=card.task,
        kernel=None if weights or not card.kernel else registry.named("kernel", card.kernel),
        classes=card.class_names if weights else None,
        up=card.up,
        options={card.model: card.options},
        device=flags["device"],
        registry=registry,
    )
