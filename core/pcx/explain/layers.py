"""Which of a model's layers an interpreter looks at."""

from collections.abc import Sequence

from pcx.base.errors import unknown
from pcx.contracts.interpreter import Run
from pcx.plugins.options import Options


class LayerOptions(Options):
    layer: str | None = None
    """The layer whose features are used. By default the last."""


def chosen_layers(run: Run, names: Sequence[str]) -> list[str]:
    """The named layers, checked; all of the model's if none is named."""
    for name in names:
        if name not in run.model.layers:
            raise unknown("layer", name, run.model.layers)
    return list(dict.fromkeys(names or run.model.layers))


def one_layer(run: Run, options: LayerOptions) -> str:
    return chosen_layers(run, [options.layer] if options.layer else [])[-1]
