"""Which of a model's layers an interpreter looks at."""

from collections.abc import Sequence

from pcx.base.errors import PcxError, listing, unknown
from pcx.contracts.interpreter import Run
from pcx.plugins.options import Options


class LayerOptions(Options):
    """The option of a method that reads one layer. `one_layer` resolves it.

    Examples:
        >>> pcx.explain.LayerOptions(layer="conv2").layer
        'conv2'
    """

    layer: str | None = None
    """The layer whose features are used. `pcx layers` shows the default, mostly the last."""


def chosen_layers(run: Run, names: Sequence[str]) -> list[str]:
    """Check the layers that a user has named.

    Args:
        run: The run.
        names: The names. If there are none, all layers are meant.

    Returns:
        Each layer's name once.

    Examples:
        >>> pcx.explain.chosen_layers(pcx.testing.example_run(), [])
        ['conv1', 'conv2', 'conv3', 'conv4', 'conv5']
    """
    for name in names:
        if name not in run.model.layers:
            raise unknown("layer", name, run.model.layers)
    return list(dict.fromkeys(names or run.model.layers))


def one_layer(run: Run, options: LayerOptions) -> str:
    """Find the layer that a method is to read.

    Args:
        run: The run.
        options: The method's options.

    Returns:
        The name of the layer that they give, or else of the model's default one.

    Examples:
        >>> pcx.explain.one_layer(pcx.testing.example_run(), pcx.explain.LayerOptions())
        'conv5'
    """
    if not (name := options.layer or run.model.main_layer):
        raise PcxError(
            "No layer that pcx can read lies on the model's main path to its output. Use a method "
            "that reads no layer, such as occlusion, or choose one with the option `layer`: "
            f"{listing(run.model.layers)}."
        )
    return chosen_layers(run, [name])[0]
