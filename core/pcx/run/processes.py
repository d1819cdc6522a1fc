"""The processes that work on one job through torch.distributed."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class ProcessGroup:
    """The processes that share one job. Only the leader, of rank 0, writes and reports.

    Attributes:
        rank: This process's number.
        size: How many processes there are.

    Examples:
        >>> pcx.ProcessGroup(rank=1, size=2).share(count=8, step=2).tolist()
        [4, 5, 6, 7]
    """

    rank: int = 0
    size: int = 1

    @classmethod
    def of(cls, distributed: bool) -> "ProcessGroup":
        """Describe this process's place in a job.

        Args:
            distributed: Whether all processes of torch's default group share the job.

        Returns:
            That group, or else this process alone.
        """
        # Never by detection: a host's own group may well call pcx from one rank alone.
        return cls(dist.get_rank(), dist.get_world_size()) if distributed else cls()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, count: int, step: int) -> NDArray[np.int64]:
        """Find this process's stretch of the work.

        Args:
            count: How many items there are.
            step: Each stretch starts at a multiple of this.

        Returns:
            The positions of its items.
        """
        steps = -(-count // step)
        start, stop = (step * (steps * rank // self.size) for rank in (self.rank, self.rank + 1))
        return np.arange(start, min(stop, count))

    def total(self, number: float) -> float:
        """Add a number up over all processes, each of which must make this call.

        Args:
            number: This process's.

        Returns:
            The sum.
        """
        if self.size == 1:
            return number
        dist.all_reduce(cell := torch.tensor(number, dtype=torch.float64))
        return cell.item()

    def collect(self, arrays: Arrays) -> list[Arrays]:
        """Send arrays to the leader, without pickling. Each process must make this call.

        Args:
            arrays: This process's, by name.

        Returns:
            For the leader, those of the others in the order of their ranks. The others get none.
        """
        if self.leads:
            return [_receive(rank) for rank in range(1, self.size)]
        np.savez(archive := io.BytesIO(), allow_pickle=False, **arrays)
        content = torch.frombuffer(archive.getbuffer(), dtype=torch.uint8)
        dist.send(torch.tensor(len(content)), 0)
        dist.send(content, 0)
        return []


def _receive(rank: int) -> Arrays:
    dist.recv(size := torch.tensor(0), rank)
    dist.recv(content := torch.empty(int(size), dtype=torch.uint8), rank)
    return dict(np.load(io.BytesIO(content.numpy().tobytes()), allow_pickle=False))
