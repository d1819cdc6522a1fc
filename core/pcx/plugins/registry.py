"""Finds parts by name, among installed packages and what a host tool adds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import pluggy

from pcx.base.errors import PcxError, PluginError, listing, unknown
from pcx.plugins.hookspecs import Hooks, hookimpl
from pcx.plugins.installed import distribution_of, entry_points_in, installation
from pcx.plugins.parts import KINDS, Kind, Part, blaming
from pcx.plugins.user_files import UserFile

_HOOKS = [name for name in vars(Hooks) if name.startswith("pcx_")]


class Registry:
    """The parts that pcx can use: those of the installed packages, and any that a host adds.

    Args:
        installed: With False, it starts empty.

    Examples:
        >>> registry = pcx.Registry()
        >>> registry.add("kernel", "offset", lambda x_i, x_j: x_j - x_i)
        >>> registry.find("kernel", "offset").name
        'offset'
    """

    def __init__(self, *, installed: bool = True) -> None:
        self._manager = pluggy.PluginManager("pcx")
        self._manager.add_hookspecs(Hooks)
        self._origins: dict[str, str | None] = {}
        self.installed = installed
        self.problems: dict[str, PluginError] = {}
        """The plugins whose hooks have failed. A failure hides only that plugin's parts."""
        if installed:
            self._add_installed()

    def register(self, plugin: object) -> None:
        """Add all the parts of a plugin.

        Args:
            plugin: An object or a module that has `@pcx.hookimpl` functions.
        """
        self._register(plugin, getattr(plugin, "__name__", type(plugin).__name__))

    def add(self, kind: Kind, name: str, target: object) -> None:
        """Add one part.

        Args:
            kind: The kind of part, such as `"interpreter"`.
            name: What it is to be called.
            target: The function or class, or a part that another registry found.
        """
        if kind not in KINDS:
            raise unknown("kind of part", kind, KINDS)
        self._offer(kind, [replace(Part.of(kind, target), name=name)])

    def parts(self, kind: Kind) -> list[Part]:
        """List parts, without importing any.

        Args:
            kind: The kind of part.

        Returns:
            All of that kind, sorted by name.
        """

        def as_parts(offered: Any, origin: str | None) -> list[Part]:
            return [
                part if isinstance(part, Part) else Part(kind, name, part, origin)
                for name, part in offered.items()
            ]

        found = [part for parts in self._answers(f"pcx_{kind}s", as_parts) for part in parts]
        return sorted(found, key=lambda part: part.name)

    def find(self, kind: Kind, wanted: Any) -> Part:
        """Find a part in any of the ways that a user may name it.

        Args:
            kind: The kind of part.
            wanted: A name, `FILE.py:NAME`, or the function or class itself.

        Returns:
            The part.
        """
        if not isinstance(wanted, str):
            return Part.of(kind, wanted)
        location, _, attr = wanted.rpartition(":")
        if location.endswith(".py") and attr.isidentifier():
            return Part(kind, attr.lower(), UserFile.read(location, attr))
        if ":" in wanted or wanted.endswith(".py"):
            raise PcxError(f"Name a {kind} in a file as FILE.py:NAME, not as {wanted!r}.")
        return self.named(kind, wanted)

    def named(self, kind: Kind, wanted: str) -> Part:
        """Find a registered part. No name makes this run a file, so it may come from a stranger.

        Args:
            kind: The kind of part.
            wanted: Its name.

        Returns:
            The part.
        """
        parts = self.parts(kind)
        matches = [part for part in parts if part.name == wanted]
        if not matches:
            error = unknown(kind, wanted, (part.name for part in parts))
            raise PcxError(" ".join(map(str, [error, *self.problems.values()])))
        if len(matches) > 1:
            rivals = " and the ".join(map(str, matches))
            raise PcxError(f"The {rivals} have the same name. Uninstall or rename one.")
        return matches[0]

    def find_all(self, kind: Kind, wanted: Any) -> list[Part]:
        """Find several parts, as `find` does.

        Args:
            kind: The kind of part.
            wanted: One name or object, or several.

        Returns:
            Each part once, in order.
        """
        wanted = (
            wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        )
        parts = [self.find(kind, one) for one in dict.fromkeys(wanted)]
        if len({part.name for part in parts}) < len(parts):
            raise PcxError(f"Two of these {kind}s have one name: {listing(p.name for p in parts)}.")
        return parts

    def default(self, kind: Kind) -> Part:
        """Find the part to use when the user names none. The latest plugin decides.

        Args:
            kind: `"model"` or `"dataset"`.

        Returns:
            The part.
        """
        names = list(filter(None, self._answers("pcx_defaults", lambda given, _: given.get(kind))))
        if not (names or self.installed):
            names = [Registry().default(kind).name]
        if not names:
            raise PcxError(f"No plugin gives a default {kind}. Name one.")
        return self.named(kind, names[-1])

    def swaps_axes(self, class_names: Iterable[str]) -> bool:
        """Ask the plugins how a known data set changes its up axis.

        Args:
            class_names: The classes by which the data set is known.

        Returns:
            True if it exchanges y and z, and False if it takes a quarter turn.
        """
        names = tuple(class_names)
        return any(self._answers("pcx_swaps_axes", lambda swaps, _: swaps, class_names=names))

    def _answers(
        self, hook_name: str, convert: Callable[[Any, str | None], Any], **arguments: Any
    ) -> Iterator[Any]:
        # Calling the hook as a whole would let one plugin's failure abort the others.
        for hook in getattr(self._manager.hook, hook_name).get_hookimpls():
            origin = self._origins.get(hook.plugin_name, hook.plugin_name)
            try:
                with blaming(f"plugin {origin!r}", f"failed in {hook_name}"):
                    given = hook.function(*(arguments[name] for name in hook.argnames))
                    answer = convert(given, origin)
            except PluginError as error:
                self.problems[hook.plugin_name] = error
            else:
                yield answer

    def _add_installed(self) -> None:
        for kind in KINDS:
            points = entry_points_in(f"pcx.{kind}s")
            self._offer(kind, [Part(kind, p.name, p, distribution_of(p)) for p in points])
        # pcx's own hooks come first, so that any other package's defaults win over them.
        for point in sorted(entry_points_in("pcx"), key=lambda point: point.name != "bundled"):
            origin = distribution_of(point) or point.name
            try:
                with blaming(f"plugin {origin!r}", "could not be loaded"):
                    self._register(point.load(), origin)
            except PluginError as error:
                self.problems[origin] = error

    def _register(self, plugin: object, origin: str) -> None:
        for name in dir(plugin):
            is_marked = self._manager.parse_hookimpl_opts(plugin, name) is not None
            if is_marked and name not in _HOOKS:
                raise PluginError(f"The plugin {origin!r}: {unknown('hook', name, _HOOKS)}")
            if name in _HOOKS and not is_marked:
                raise PluginError(f"The plugin {origin!r} must put @pcx.hookimpl above {name}.")
        with blaming(f"plugin {origin!r}", "has a hook with the wrong arguments"):
            self._origins[str(self._manager.register(plugin))] = origin

    def _offer(self, kind: Kind, parts: list[Part]) -> None:
        # Parts carry their own names. Keyed by those, one of two rivals would vanish.
        hook = hookimpl(lambda: dict(enumerate(parts)))
        self._manager.register(SimpleNamespace(**{f"pcx_{kind}s": hook}))


def installed_registry() -> Registry:
    """For reading only. Making a registry takes as long as interpreting a small object."""
    return _registry_of(installation())


@lru_cache(1)
def _registry_of(installation: object) -> Registry:
    return Registry()
