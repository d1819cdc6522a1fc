"""`pcx.diff`."""

import hashlib
from datetime import UTC, datetime

import numpy as np

import pcx
from pcx_plugins.studies.diff.pair import Pair
from pcx_plugins.studies.diff.sections import (
    answers_section,
    layers_section,
    maps_section,
    measures_section,
)


def diff(
    first: pcx.Results,
    second: pcx.Results,
    *,
    names: tuple[str, str] = ("A", "B"),
    examples: int = 40,
) -> pcx.Results:
    """Compare the results of two models on the same objects. It needs neither model.

    Args:
        first: From `interpret` or `load_results`.
        second: The other model's results.
        names: What to call the two.
        examples: How many objects are drawn. Those on which the models disagree come first.

    Returns:
        Results to render or save, with those of `answers`, `measures`, `layers` and `maps` that
        apply to the two.

    Examples:
        >>> data = pcx.load_data("shapes", limit=10)
        >>> models = [pcx.load_model(kernel=name) for name in ("edge", "center")]
        >>> list(pcx.diff(*(pcx.interpret(model, data, ["cam"]) for model in models)))
        ['answers', 'layers', 'maps']
    """
    if len(set(names)) != 2:
        raise pcx.PcxError("The two results need two different names.")
    pair = Pair(first, second, names)
    answers = answers_section(pair)
    differing = answers.arrays["disagreeing"] if answers else np.zeros(0, np.int64)
    shuffled = np.random.default_rng(0).permutation(len(first.objects.ids))
    wanted = shuffled[np.argsort(~np.isin(shuffled, differing), kind="stable")[:examples]]
    sections = {
        "answers": answers,
        "measures": measures_section(pair),
        "layers": layers_section(pair),
        "maps": maps_section(pair, wanted),
    }
    both = dict(zip(names, (first.provenance, second.provenance), strict=True))
    hashes = "".join(own.weights_sha256 for own in both.values())
    notes = [f"{name}: {note}" for name, own in both.items() for note in own.notes]
    notes += ["The two models got different points of the objects."] * (not pair.has_same_points)
    changes = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "title": f"{names[0]} against {names[1]}, on {first.provenance.data.name}",
        "model_description": " ".join(f"{n}: {own.model_description}" for n, own in both.items()),
        "weights_sha256": hashlib.sha256(hashes.encode()).hexdigest(),
        "weights_location": None,
        "notes": tuple(notes),
        "command": None,
    }
    return pcx.Results(
        {name: own for name, own in sections.items() if own},
        first.objects.model_copy(update={"predicted": None, "layer_grams": {}}),
        first.provenance.model_copy(update=changes),
    )
