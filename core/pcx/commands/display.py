"""What the commands show in the terminal. No text from users is read as markup."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import takewhile

import rich.progress
from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from pcx.base.progress import Progress
from pcx.commands.process import leads
from pcx.contracts.result import Result
from pcx.results.results import Provenance, Results


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Show progress on standard error, if that is a terminal. What plugins print goes there too.

    Returns:
        A context manager that gives a function to pass as `progress`.

    Examples:
        >>> with pcx.commands.progress_bars() as progress:
        ...     data = pcx.load_data("shapes", limit=4, points=64, progress=progress)
    """
    errors = console(stderr=True)
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        console=errors,
        transient=True,
        refresh_per_second=2,
        disable=not (errors.is_terminal and leads()),
    )
    tasks: dict[str, rich.progress.TaskID] = {}

    def report(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = bars.add_task(task)
        bars.update(tasks[task], completed=done, total=total)
        if done >= total:
            bars.remove_task(tasks.pop(task))

    with redirect_stdout(sys.stderr), bars:
        yield report


def _heading(provenance: Provenance) -> Table:
    card, data = provenance.model, provenance.data
    heading = Table.grid(padding=(0, 2))
    heading.add_column(style="bold")
    heading.add_column(overflow="fold")
    heading.add_row("Model", f"{card.model}. {provenance.model_description}")
    if card.weights:
        heading.add_row("Weights", card.weights)
    split = f", {data.split} split" if data.split else ""
    heading.add_row("Data", f"{data.name}{split}: {data.objects:,} × {data.points:,} points")
    for note in provenance.notes:
        heading.add_row("Note", note, style="yellow")
    return heading


def show_table(results: Results, name: str) -> None:
    """Print one result's first table and its findings.

    Args:
        results: Those of a run or a study.
        name: The name of the result.

    Examples:
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), "accuracy")
        >>> pcx.commands.show_table(results, "accuracy")  # doctest: +ELLIPSIS
        Model  dgcnn...
    """
    out, verdict = console(), results[name]
    overall = next(figure for figure in verdict.figures if figure.kind == "table")
    table = Table(*overall.columns, box=None, caption=overall.caption, caption_justify="left")
    for row in zip(*overall.columns.values(), strict=True):
        table.add_row(*map(str, row))
    out.print(_heading(results.provenance), "", table, "", *verdict.findings, sep="\n")


def show_summary(results: Results) -> None:
    """Print each result's findings and metrics, as `pcx run` does.

    Args:
        results: Those of a run or a study.

    Examples:
        >>> results = pcx.interpret(pcx.load_model(), pcx.load_data(limit=2), "accuracy")
        >>> pcx.commands.show_summary(results)  # doctest: +ELLIPSIS
        Model  dgcnn...
    """
    out = console()
    firsts = zip(*(result.findings for result in results.values()), strict=False)
    shared = [texts[0] for texts in takewhile(lambda texts: len(set(texts)) == 1, firsts)]
    shared = shared if len(results) > 1 else []
    out.print(_heading(results.provenance))
    for warning in shared:  # It leads every result's findings, and is shown once.
        out.print(f"\n{warning}", style="bold yellow")
    for name, result in results.items():
        out.print(f"\n{name}" + f": {result.title}" * bool(result.title), style="bold cyan")
        for finding in result.findings[len(shared) :]:
            out.print(Padding(finding, (0, 0, 0, 2), expand=False))
        for text in filter(None, (result.about, result.yardstick)):
            out.print(Padding(text, (0, 0, 0, 2), style="dim", expand=False))
        out.print(Padding(_metrics(result), (0, 0, 0, 2), expand=False))


def _metrics(result: Result) -> Table:
    """Names stay whole, and a meaning is given once for the rows that share it."""
    metrics, said = Table.grid(padding=(0, 2)), None
    names = [result.metric_names.get(metric, metric) for metric in result.metrics]
    metrics.add_column(no_wrap=True, min_width=max(map(len, names), default=0))
    metrics.add_column(justify="right", style="bold", no_wrap=True)
    metrics.add_column(style="dim")
    for name, (metric, value) in zip(names, result.metrics.items(), strict=True):
        meaning = result.meanings.get(metric, "")
        metrics.add_row(name, f"{value:.4g}", meaning * (meaning != said))
        said = meaning
    return metrics
