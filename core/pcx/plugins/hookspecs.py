"""The hooks that a plugin may implement. The first seven return its parts of one kind, by name."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import pluggy

hookspec = pluggy.HookspecMarker("pcx")
hookimpl = pluggy.HookimplMarker("pcx")


class Hooks(Protocol):
    @hookspec
    def pcx_kernels(self) -> Mapping[str, object]:
        """Point convolutions: see `pcx.contracts.kernel`."""

    @hookspec
    def pcx_models(self) -> Mapping[str, object]:
        """Networks that pcx can build and train: see `pcx.Trainable`."""

    @hookspec
    def pcx_interpreters(self) -> Mapping[str, object]:
        """Analyses of a model on data: see `pcx.contracts.interpreter`."""

    @hookspec
    def pcx_renderers(self) -> Mapping[str, object]:
        """Ways to draw results: see `pcx.results.rendering`."""

    @hookspec
    def pcx_datasets(self) -> Mapping[str, object]:
        """Data layouts and generators: see `pcx.contracts.source`."""

    @hookspec
    def pcx_readers(self) -> Mapping[str, object]:
        """Functions that read a file, by its suffix without the dot: see `pcx.ReadRequest`."""

    @hookspec
    def pcx_commands(self) -> Mapping[str, object]:
        """`click` commands that become `pcx NAME`."""

    @hookspec
    def pcx_defaults(self) -> Mapping[str, str]:
        """The name of the `model` and of the `dataset` to use when the user names none."""

    @hookspec
    def pcx_swaps_axes(self, class_names: Sequence[str]) -> bool:
        """Whether data with these classes goes from z up to y up by exchanging y and z."""
