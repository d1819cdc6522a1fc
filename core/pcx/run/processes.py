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
    """One process, or all of torch's default group. Only the leader writes and reports."""

    rank: int = 0
    size: int = 1

    @classmethod
    def of(cls, distributed: bool) -> "ProcessGroup":
        # Never by detection: a host's own group may well call pcx from one rank alone.
        return cls(dist.get_rank(), dist.get_world_size()) if distributed else cls()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, count: int, step: int) -> NDArray[np.int64]:
        """This process's stretch of `range(count)`, which starts at a multiple of `step`."""
        steps = -(-count // step)
        start, stop = (step * (steps * rank // self.size) for rank in (self.rank, self.rank + 1))
        return np.arange(start, min(stop, count))

    def total(self, number: float) -> float:
        """The sum over all processes, each of which must call this."""
        if self.size == 1:
            return number
        dist.all_reduce(cell := torch.tensor(number, dtype=torch.float64))
        return cell.item()

    def collect(self, arrays: Arrays) -> list[Arrays]:
        """The leader gets the others' arrays, in rank order. They travel unpickled."""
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
