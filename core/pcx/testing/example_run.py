"""A run outside any interpreter, for trying out the pieces of one."""

from pcx.base.progress import silent
from pcx.contracts.card import Task
from pcx.contracts.interpreter import Passes, Run
from pcx.data.loading import load_data
from pcx.models.loading import load_model
from pcx.run.outcomes import Outcomes
from pcx.run.selection import ObjectSelection
from pcx.run.session import Session


def example_run(task: Task | None = None, *, objects: int = 4, points: int = 128) -> Run:
    """Make the `Run` that an interpreter would get, for a demonstration model on built-in data.

    Args:
        task: `segmentation` or `regression`, in place of classification.
        objects: How many objects the data has.
        points: How many points each of them has.

    Returns:
        The run. Its model's weights are frozen.

    Examples:
        >>> pcx.testing.example_run().inputs([0, 1]).shape
        torch.Size([2, 128, 3])
    """
    model = load_model(task=task).requires_grad_(False)
    source = load_data(model.default_data, limit=objects, points=points)
    data = Session(model, source, points=points).data
    passes = Passes(model=model, data=data, seed=0, progress=silent)
    selection = ObjectSelection(Outcomes(passes), None, objects)
    return Run(**vars(passes), selection=selection, source=source)
