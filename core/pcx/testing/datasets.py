"""The checks on a data-set plugin."""

import tempfile
from pathlib import Path

import numpy as np

from pcx.contracts.dataset import Dataset
from pcx.contracts.source import DataRequest, DataSource, Layout
from pcx.plugins.options import options_of
from pcx.testing.suite import SkippedError, Suite, essential

OBJECTS = 20
"""That are read from each split."""


class DatasetChecks(Suite):
    splits: list[Dataset]

    def _load(self) -> list[Dataset]:
        path = None if self.data is None else Path(self.data).expanduser()
        source = self.part.load()(options_of(self.part, None), DataRequest(path))
        self.require(
            isinstance(source, DataSource), "has no `splits`. Set it to () if there are none."
        )
        splits = [source.load(split) for split in source.splits or [None]]
        self.require(all(isinstance(s, Dataset) for s in splits), "must return a pcx.Dataset.")
        return splits

    @essential
    def check_recognition(self) -> None:
        """Claims only its own files."""
        self.require_members("load")
        if not isinstance(layout := self.part.load(), Layout):
            return
        recognizes = layout.recognizes
        with tempfile.TemporaryDirectory() as folder:
            claimed = recognizes(Path(folder))
            (stranger := Path(folder, "notes.unrelated")).write_bytes(b"\xff\0")
            claimed = claimed or recognizes(stranger) or recognizes(Path(folder))
        self.require(not claimed, "claims an unrelated file or folder. Narrow `recognizes`.")

    @essential
    def check_loading(self) -> None:
        """Loads each split."""
        if isinstance(layout := self.part.load(), Layout):
            if self.data is None:
                raise SkippedError("It reads files. Give it a sample with --data PATH.")
            known = layout.recognizes(Path(self.data).expanduser())
            self.require(known, f"does not recognise {self.data}. Check that, and `recognizes`.")
        self.splits = self._load()

    @essential
    def check_clouds(self) -> None:
        """Gives finite (n, 3) clouds, with a part for each point if it has parts."""
        for data in self.splits:
            for row in data.sample(OBJECTS).tolist():
                cloud, name = np.asarray(data.clouds[row]), data.ids[row]
                shaped = cloud.ndim == 2 and cloud.shape[1] >= 3 and len(cloud) > 0
                self.require(shaped, f"gives {name!r} as {cloud.shape}. Make it (points, 3).")
                self.require(np.isfinite(cloud).all(), f"gives NaN in {name!r}. Drop those points.")
                self.require(
                    data.parts is None or np.shape(data.parts[row]) == (len(cloud),),
                    f"gives {name!r} more or fewer parts than points. Give one for each point.",
                )

    def check_ids(self) -> None:
        """Names its objects and classes consistently."""
        for data in self.splits:
            distinct = len(set(data.ids)) == len(data) and all(isinstance(i, str) for i in data.ids)
            self.require(distinct, "repeats an id, or has one that is no string. Make them unique.")
        self.require(
            len({data.class_names for data in self.splits}) == 1,
            "names other classes in each split. List all classes in all splits, in one order.",
        )

    def check_repeatable(self) -> None:
        """Gives the same objects each time, in any order of reading."""
        for data, again in zip(self.splits, self._load(), strict=True):
            rows = data.sample(OBJECTS).tolist()
            self.require(
                list(data.ids) == list(again.ids)
                and _contents(data, rows) == _contents(again, rows[::-1])[::-1],
                "gives other objects when it is read again. Sort what a folder lists, and give "
                "each object its own seeded random stream.",
            )

    def check_disjoint(self) -> None:
        """Has no object in two splits."""
        samples = [set(_contents(data, data.sample(OBJECTS).tolist())) for data in self.splits]
        self.require(
            len(set.union(*samples)) == sum(map(len, samples)),
            "has one cloud in two splits, which flatters every score. Put the split in the seed.",
        )


def _contents(data: Dataset, rows: list[int]) -> list[bytes]:
    return [np.asarray(data.clouds[row]).tobytes() for row in rows]
