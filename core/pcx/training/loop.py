"""One epoch of training, and the scoring of held-out data."""

import math
from contextlib import ExitStack

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import update_bn

from pcx.base.devices import device_of
from pcx.base.errors import PcxError
from pcx.base.progress import Progress
from pcx.base.seeding import mixed, seeded
from pcx.contracts.dataset import Batch, Dataset
from pcx.contracts.model import Trainable, evaluating
from pcx.contracts.recipe import Recipe
from pcx.run.accumulators import Rows
from pcx.run.processes import ProcessGroup
from pcx.training.augmentation import augmented
from pcx.training.optimizers import make_optimizer

FEWEST_POINTS = 64
_SETTLING_BATCHES = 8


class Objective(nn.Module):
    """A model's training loss on an augmented batch, as a module that DDP can wrap.

    Args:
        model: The model.
        recipe: The recipe, which says how clouds are augmented.

    Examples:
        >>> objective = pcx.training.Objective(pcx.load_model(), pcx.Recipe(jitter=0.01))
        >>> objective(pcx.load_data(points=64).batch([0, 1])).shape
        torch.Size([])
    """

    def __init__(self, model: Trainable, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.recipe = model, recipe

    def forward(self, batch: Batch, point_share: float = 1) -> Tensor:
        """Augment a batch, and compute its loss.

        Args:
            batch: The objects, prepared for the model.
            point_share: The share of each cloud's points to use.

        Returns:
            The loss, as a single number.
        """
        card = self.model.card
        points, truth = augmented(batch.inputs, self.recipe, card), batch.truth(card.task)
        count = points.shape[1]
        kept = max(FEWEST_POINTS, round(count * point_share))
        if kept >= count:
            return self.model.loss(points, truth)
        order = torch.randperm(count)
        if card.task == "segmentation" and truth is not None:
            truth = truth[:, order[:kept]]
        with self.model.thinned(points[:, order], kept) as given:
            return self.model.loss(given, truth)


def epoch_objects(data: Dataset, balance: float) -> Tensor:
    """Shuffled. With `balance`, the objects of small classes are drawn more often."""
    order = torch.randperm(len(data))
    if not balance or data.labels is None:
        return order
    labels = torch.from_numpy(data.labels)[order]
    due = (labels.bincount().double()[labels] ** -balance).cumsum(0)
    marks = (torch.arange(len(data)) + torch.rand(1).double()) / len(data)
    return order[torch.searchsorted(due / due[-1], marks)][torch.randperm(len(data))]


class Learner:
    """A model with its optimiser. Processes split every batch, so its size keeps its meaning."""

    def __init__(self, model: Trainable, recipe: Recipe, processes: ProcessGroup) -> None:
        self.model, self.recipe, self.processes = model, recipe, processes
        self.optimizer = make_optimizer(model, recipe)
        objective = Objective(model, recipe)
        self._objective = DistributedDataParallel(objective) if processes.size > 1 else objective

    @torch.enable_grad()
    def epoch(self, data: Dataset, epoch: int, seed: int, progress: Progress) -> float:
        """Return the mean loss, or NaN if it or the weights stopped being finite."""
        self.model.train()
        steps, total, device = self._steps(len(data)), 0.0, device_of(self.model)
        with seeded(mixed(seed, epoch), device), ExitStack() as own_stream:
            batches = epoch_objects(data, self.recipe.balance).tensor_split(steps)
            # All processes share the shuffle, and each has its own augmentation.
            if not self.processes.leads:
                own_stream.enter_context(seeded(mixed(seed, epoch, self.processes.rank), device))
            for step, rows in enumerate(batches, epoch * steps):
                total += len(rows) * self._step(data, rows, step, self.recipe.epochs * steps)
                if not math.isfinite(total):
                    return math.nan
                progress("Training", step + 1, self.recipe.epochs * steps)
        broken = sum(not tensor.isfinite().all() for tensor in self.model.state_dict().values())
        return math.nan if self.processes.total(broken) else total / len(data)

    def settle_norms(self, data: Dataset, seed: int) -> None:
        """Measure the batch norms' statistics anew on whole clouds, if they saw thinned ones."""
        if min(self.recipe.point_shares) < 1:
            device = device_of(self.model)
            with seeded(mixed(seed), device):
                epoch = epoch_objects(data, self.recipe.balance).tensor_split(
                    self._steps(len(data))
                )
                batches = (data.batch(rows.numpy(), device) for rows in epoch[:_SETTLING_BATCHES])
                update_bn(batches, Objective(self.model, self.recipe))

    def _steps(self, objects: int) -> int:
        """Even batches use every object and leave none alone, which batch norm could not take."""
        most = objects // (2 * self.processes.size)
        if not most:
            raise PcxError(f"{objects} objects are too few for {self.processes.size} processes.")
        return min(math.ceil(objects / self.recipe.batch_size), most)

    def _step(self, data: Dataset, rows: Tensor, step: int, steps: int) -> float:
        own = rows[self.processes.rank :: self.processes.size]
        batch, share = data.batch(own.numpy(), device_of(self.model)), len(own) / len(rows)
        loss = self._objective(batch, self.recipe.point_share_at((step + 1) / steps)) * share
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.learning_rate_at(step / steps)
        self.optimizer.zero_grad()
        (loss * self.processes.size).backward()
        self.optimizer.step()
        return self.processes.total(loss.item())


def score(model: Trainable, data: Dataset, progress: Progress) -> dict[str, float]:
    """The means of the model's own figures over prepared data."""
    device, rows = device_of(model), Rows()
    with evaluating(model):
        for batch in data.batches(data.pass_size(device), device):
            rows.add(**model.evaluate(batch.inputs, batch.truth(model.card.task)))
            progress("Scoring", int(batch.indices[-1]) + 1, len(data))
    known = {name: values[~np.isnan(values)] for name, values in rows.items()}
    return {name: float(own.mean(dtype=np.float64)) for name, own in known.items() if own.size}
