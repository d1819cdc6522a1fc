"""`pcx.interpret`: streams a data set through a model once, for all the interpreters."""

from collections.abc import Iterable
from typing import Any

from pcx.base.progress import Progress, silent
from pcx.contracts.model import Model
from pcx.plugins.options import Settings
from pcx.plugins.registry import Registry, installed_registry
from pcx.results.results import Results
from pcx.run.request_checks import check_request, needs_parts
from pcx.run.session import EXAMPLES, Session


def interpret(
    model: Model,
    data: Any,
    interpreters: Iterable[Any] | str,
    *,
    objects: str | Iterable[str] | None = None,
    target: str | int | None = None,
    region: Any = None,
    options: Settings | None = None,
    points: int | None = None,
    block_overlap: int = 1,
    examples: int = EXAMPLES,
    seed: int = 0,
    allow_unusual_input: bool = False,
    distributed: bool = False,
    registry: Registry | None = None,
    progress: Progress = silent,
) -> Results:
    """Run interpreters on the device that the model is on.

    Args:
        model: From `load_model`, `train` or `wrap`.
        data: A `Dataset`, or anything that `load_data` takes. It is brought to the model's point
            count, up axis, normalisation, fields and classes. For a model that takes blocks,
            scenes are cut into blocks, which then are the objects.
        interpreters: Their names or classes.
        objects: The objects to draw and explain: ids, `"mistakes"` or `"worst:N"`. Metrics such
            as accuracy still cover all the data.
        target: What to explain: `"predicted"`, `"label"`, a class or an output, or `"A:B"` for
            "why A and not B".
        region: For a model that answers for each point, the points to explain: `"point:I"`,
            `"part:NAME"`, `"class:NAME"`, `"sphere:X,Y,Z,R"`, `"mistakes"`, or a mask.
        options: The interpreters', such as `{"entropy": {"gamma": 0.15}}`.
        points: In place of the model's point count.
        block_overlap: From 1 to 4. With 2, blocks start every half side, so that a point lies in
            four. That takes four times as long, and gives a little more accuracy.
        examples: How many objects are drawn if `objects` names none. Up to half are mistakes.
        seed: For sampling points and objects, and for random methods and networks.
        allow_unusual_input: Go on even if the model seems to be fed wrongly.
        distributed: All processes of torch's default group make this call and share the objects.
            Rank 0 gets the results, and the others empty ones.
        registry: Where to find the parts.
        progress: Called with a task's name, the amount done and the total.

    Returns:
        Each interpreter's `Result`. One that fails is listed in `failures`, unless all do.

    Examples:
        >>> data = pcx.load_data("shapes", limit=4)
        >>> results = pcx.interpret(pcx.load_model(), data, ["cam"])
        >>> results["cam"].arrays["values"].shape
        (4, 1024)
    """
    registry = registry or installed_registry()
    parts = registry.find_all("interpreter", interpreters)
    check_request(model, parts, options)
    session = Session(
        model,
        data,
        points=points,
        block_overlap=block_overlap,
        parts=needs_parts(parts, region),
        seed=seed,
        allow_unusual_input=allow_unusual_input,
        registry=registry,
        progress=progress,
    )
    return session.interpret(
        parts,
        objects=objects,
        target=target,
        region=region,
        options=options,
        examples=examples,
        distributed=distributed,
    )
