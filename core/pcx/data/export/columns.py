"""Fields as the single columns of numbers that most formats hold."""

from collections.abc import Mapping

import numpy as np

from pcx.contracts.dataset import Array


def flat_columns(fields: Mapping[str, Array]) -> dict[str, Array]:
    """A field of several channels becomes NAME_0, NAME_1 and so on."""
    columns: dict[str, Array] = {}
    for name, values in fields.items():
        values = values.view(np.uint8) if values.dtype == bool else values
        wide = {f"{name}_{c}": own for c, own in enumerate(values.T)} if values.ndim > 1 else {}
        columns |= wide or {name: values}
    return columns
