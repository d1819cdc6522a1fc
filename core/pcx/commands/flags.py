"""The options that several commands share, and how `--set` and `--config` become settings."""

import shlex
import tomllib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from pcx.base.errors import PcxError, unknown
from pcx.base.paths import public_command
from pcx.plugins.parts import Kind
from pcx.plugins.registry import Registry

Command = TypeVar("Command", bound=Callable[..., Any])
Tables = dict[str, dict[str, Any]]
_TABLES = "pcx.tables"


def _read_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Plain keys become the defaults of the command's flags; tables hold the parts' options."""
    if path is None:
        return
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise PcxError(f"Cannot read {path} as UTF-8 TOML: {error}.") from error
    flags = {flag.opts[0].removeprefix("--"): flag for flag in context.command.params}
    del flags["config"]
    context.meta[_TABLES] = {key: v for key, v in content.items() if isinstance(v, dict)}
    context.default_map = {}
    for key in content.keys() - context.meta[_TABLES].keys():
        if key not in flags:
            raise PcxError(f"{path}: {unknown(f'`pcx {context.info_name}` flag', key, flags)}")
        values = [
            str(v) for v in (content[key] if isinstance(content[key], list) else [content[key]])
        ]
        if len(values) != 1 and not flags[key].multiple:
            raise PcxError(f"{path}: {key} takes one value, not a list.")
        context.default_map[str(flags[key].name)] = values if flags[key].multiple else values[0]


def stack(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def options_flags(command: Command) -> Command:
    """Add --set and --config to a click command.

    Args:
        command: Its function, which gets `assignments` for `gather_settings`.

    Returns:
        The same function.

    Examples:
        >>> import click
        >>> [flag.name for flag in click.command(pcx.commands.options_flags(lambda **_: 0)).params]
        ['assignments', 'config']
    """
    return stack(
        click.option(
            "--set",
            "assignments",
            multiple=True,
            metavar="PART.OPTION=VALUE",
            help="Set an option. `pcx list NAME` shows a part's options.",
        ),
        click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            is_eager=True,
            expose_value=False,
            callback=_read_config,
            help="A TOML file with any of these flags, and a table of options for each part.",
        ),
    )(command)


def settings_flags(command: Command) -> Command:
    """Add --set, --config and --overwrite to a click command that writes files.

    Args:
        command: Its function, which gets `assignments` and `overwrite`.

    Returns:
        The same function.

    Examples:
        >>> import click
        >>> [flag.name for flag in click.command(pcx.commands.settings_flags(lambda **_: 0)).params]
        ['assignments', 'config', 'overwrite']
    """
    text = "Replace what is in the way at --out."
    return stack(options_flags, click.option("--overwrite", is_flag=True, help=text))(command)


def data_flags(command: Command) -> Command:
    """Add the flags that choose the data, the seed and the device to a click command.

    Args:
        command: Its function, which gets each flag under its own name.

    Returns:
        The same function.

    Examples:
        >>> import click
        >>> [flag.name for flag in click.command(pcx.commands.data_flags(lambda **_: 0)).params]
        ['data', 'limit', 'points', 'up', 'seed', 'device']
    """
    count = click.IntRange(min=1)
    return stack(
        click.option(
            "--data", help="A file, a folder or a built-in data set.  [default: built-in]"
        ),
        click.option("--limit", type=count, help="Use a seeded sample of this many objects."),
        click.option(
            "--points",
            type=count,
            help=("How many points each cloud is given.  [default: the model's]"),
        ),
        click.option("--up", type=click.Choice(["y", "z"]), help="The data's vertical axis."),
        click.option(
            "--seed",
            type=click.IntRange(0, 2**32 - 1),
            default=0,
            help="Seed for sampling points and objects, and for random methods.",
        ),
        click.option(
            "--device",
            default="auto",
            help=(
                "Where to compute, such as cpu or cuda. With auto, a GPU is used if there is one."
            ),
        ),
    )(command)


def truth_flags(command: Command) -> Command:
    """Add the flags that give the right answers, where the data's files do not.

    Args:
        command: A click command's function, which gets each flag under its own name.

    Returns:
        The same function.

    Examples:
        >>> import click
        >>> [flag.name for flag in click.command(pcx.commands.truth_flags(lambda **_: 0)).params]
        ['targets', 'label_field', 'label_map']
    """
    return stack(
        click.option(
            "--targets", metavar="FILE.csv[:COLUMN]", help="The numbers to predict, matched by id."
        ),
        click.option(
            "--label-field",
            metavar="NAME",
            help="The field that holds each point's label.  [default: label, or the like]",
        ),
        click.option(
            "--label-map",
            metavar="LABEL=CLASS,...",
            help="The model's class for each of the points' labels, such as 2=ground,1=ignore, or "
            "a file of such entries. *=ignore ignores all labels that have no class.",
        ),
    )(command)


def task_flag(command: Command) -> Command:
    """Add --task to a click command that trains.

    Args:
        command: Its function, which gets `task`.

    Returns:
        The same function.

    Examples:
        >>> import click
        >>> click.command(pcx.commands.task_flag(lambda task: 0)).params[0].opts
        ['--task']
    """
    tasks = click.Choice(["classification", "segmentation", "regression"])
    text = "What the network is to learn.  [default: classification, or regression with --targets]"
    return click.option("--task", type=tasks, help=text)(command)


def inputs_flag(command: Command) -> Command:
    """Add --inputs to a click command that trains.

    Args:
        command: Its function, which gets `inputs` as text for `listed`.

    Returns:
        The same function.

    Examples:
        >>> import click
        >>> click.command(pcx.commands.inputs_flag(lambda inputs: 0)).params[0].opts
        ['--inputs']
    """
    text = "What the network takes, such as xyz,color,normal.  [default: xyz]"
    return click.option("--inputs", metavar="FIELD,...", help=text)(command)


def listed(text: str | None) -> list[str]:
    """Split a flag's value at its commas.

    Args:
        text: The value, or None if the flag was not given.

    Returns:
        The words.

    Examples:
        >>> pcx.commands.listed("xyz, color")
        ['xyz', 'color']
    """
    return [word.strip() for word in (text or "").split(",") if word.strip()]


def dataset_name(source: Any, registry: Registry) -> str:
    """Tell what --set calls the plugin that reads some data.

    Args:
        source: The value of --data.
        registry: Where to find data-set plugins.

    Returns:
        The plugin's name.

    Examples:
        >>> np.savetxt("scan.xyz", np.eye(3))
        >>> pcx.commands.dataset_name("scan.xyz", pcx.Registry())
        'files'
    """
    from pcx.data.loading import find_source

    return find_source(source, registry)[0].name


def gather_settings(assignments: Iterable[str], in_use: Collection[str]) -> Tables:
    """Join the tables of --config with --set, which wins. Call it inside a click command.

    Args:
        assignments: The values of --set.
        in_use: The names of the command's parts. An option for any other part is refused.

    Returns:
        The options, by the name of their part.

    Examples:
        >>> import click
        >>> with click.Context(click.Command("mine")):
        ...     pcx.commands.gather_settings(["dgcnn.k=10"], ["dgcnn"])
        {'dgcnn': {'k': '10'}}
    """
    from pcx.plugins.options import reject_strays

    settings: Tables = click.get_current_context().meta.get(_TABLES, {})
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        part, _, option = key.strip().rpartition(".")
        if not (part and option and equals):
            raise PcxError(
                f"--set takes PART.OPTION=VALUE, such as dgcnn.k=10, not {assignment!r}."
            )
        settings.setdefault(part, {})[option] = value
    reject_strays(settings, in_use)
    return settings


def part_names(registry: Registry, kind: Kind, wanted: Iterable[str]) -> list[str]:
    """Tell what --set calls some parts.

    Args:
        registry: Where to find them.
        kind: Their kind, such as `"renderer"`.
        wanted: Their names, or `FILE.py:NAME`.

    Returns:
        The names.

    Examples:
        >>> pcx.commands.part_names(pcx.Registry(), "renderer", ["html", "html"])
        ['html']
    """
    return [part.name for part in registry.find_all(kind, wanted)]


def only(settings: Tables, *parts: str) -> Tables:
    """Pick out the options of some parts.

    Args:
        settings: All the options, from `gather_settings`.
        *parts: The names of the parts.

    Returns:
        Their options.

    Examples:
        >>> pcx.commands.only({"dgcnn": {"k": 10}, "html": {"sketches": False}}, "dgcnn")
        {'dgcnn': {'k': 10}}
    """
    return {part: settings[part] for part in parts if part in settings}


def command_line(settings: Tables) -> str:
    """A command that repeats this one, with the config file's content spelled out."""
    context = click.get_current_context()
    words = ["pcx", str(context.info_name)]
    for flag in context.command.params:
        name, source = str(flag.name), context.get_parameter_source(str(flag.name))
        if name in ("assignments", "config") or source is click.core.ParameterSource.DEFAULT:
            continue
        for value in context.params[name] if flag.multiple else [context.params[name]]:
            words += flag.opts[:value] if isinstance(value, bool) else [flag.opts[0], str(value)]
    for part, options in settings.items():
        for option, value in options.items():
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            words += ["--set", f"{part}.{option}={text}"]
    return public_command(shlex.join(words))
