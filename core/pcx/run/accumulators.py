"""What an interpreter keeps between batches, in a form that processes can merge."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor


class Rows(Mapping[str, NDArray[Any]]):
    """Collects values of the objects batch by batch, and gives each column back as one array.

    Examples:
        >>> rows = pcx.Rows()
        >>> rows.add(size=torch.tensor([1, 2]))
        >>> rows.add(size=[3])
        >>> rows["size"].tolist()
        [1, 2, 3]
    """

    def __init__(self) -> None:
        self._chunks: dict[str, list[NDArray[Any]]] = defaultdict(list)

    def add(self, **columns: Tensor | ArrayLike) -> None:
        """Take one batch's values, as copies on the CPU.

        Args:
            **columns: Tensors or arrays, by the name of their column.
        """
        for name, values in columns.items():
            # A copy, because a view would keep the whole batch's signal alive.
            array = values.numpy(force=True) if isinstance(values, Tensor) else values
            self._chunks[name].append(np.array(array))

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._chunks:
            raise KeyError(name)
        chunks = self._chunks[name]
        if len(chunks) > 1:
            chunks[:] = [np.concatenate(chunks)]
        return chunks[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self._chunks)

    def __len__(self) -> int:
        return len(self._chunks)


class Sums(Rows):
    """Adds the batches' values up, in float64, so that its size does not grow with the data.

    Examples:
        >>> sums = pcx.Sums()
        >>> sums.add(counts=[1, 0])
        >>> sums.add(counts=[2, 5])
        >>> sums["counts"].tolist()
        [3.0, 5.0]
    """

    def add(self, **columns: Tensor | ArrayLike) -> None:
        super().add(**columns)
        for name in columns:
            self._chunks[name] = [reduce(np.add, self._chunks[name], np.zeros(()))]
