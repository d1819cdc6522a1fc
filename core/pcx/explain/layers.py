"""Which of a model's layers an interpreter looks at."""

from collections.abc import Sequence

from pcx.base.errors import PcxError, listing, unknown
from pcx.contracts.interpreter import Run
from pcx.plugins.options import Options


class LayerOptions(Options):
    layer: str | None = None
    """The layer whose features are used. By default the last that serves."""


def chosen_layers(run: Run, names: Sequence[str]) -> list[str]:
    """The named layers, checked; all of the model's if none is named."""
    for name in names:
        if name not in run.model.layers:
            raise unknown("layer", name, run.model.layers)
    return list(dict.fromkeys(names or run.model.layers))


def one_layer(run: Run, options: LayerOptions) -> str:
    if not (name := options.layer or run.model.main_layer):
        raise PcxError(
            "No layer that pcx can read lies on the model's main path to its output. Use a method "
            "that reads no layer, such as occlusion, or choose one with the option `layer`: "
            f"{listing(run.model.layers)}."
        )
    return chosen_layers(run, [name])[0]
