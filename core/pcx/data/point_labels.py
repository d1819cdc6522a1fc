"""From the labels that files give their points to a segmenter's classes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pcx.base.errors import PcxError, listing, unknown
from pcx.contracts.card import ModelCard
from pcx.contracts.dataset import Array, Computed, Dataset
from pcx.data.class_names import known_classes, numbered_names, plain
from pcx.data.origin import sampled_clouds, whole_object

IGNORE, OTHERS = "ignore", "*"
_MOST_CLASSES = 1000
_HOW_TO_MAP = "--label-map {0} (in Python, the argument `label_map` of pcx.load_data)"


def parse_label_map(given: Any) -> dict[str, str]:
    """From a dict, from text such as `2=ground,1=ignore`, or from a file of such entries."""
    if isinstance(given, Mapping):
        return {str(key): IGNORE if to in (None, -1) else str(to) for key, to in given.items()}
    text = str(given)
    if "=" not in text:
        try:
            text = Path(text).expanduser().read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise PcxError(
                f"The label map is neither entries such as 2=ground,1={IGNORE} nor a UTF-8 file "
                f"of them: {error}."
            ) from error
    mapping: dict[str, str] = {}
    for entry in filter(str.strip, re.split(r"[,\n]", re.sub(r"(?m)^\s*#.*", "", text))):
        key, _, to = (word.strip() for word in entry.partition("="))
        if not (key and to):
            raise PcxError(f"The label map has {entry.strip()!r} where LABEL=CLASS belongs.")
        if mapping.setdefault(key, to := IGNORE if to == "-1" else to) != to:
            raise PcxError(f"The label map gives {key} both to {mapping[key]} and to {to}.")
    if not mapping:
        raise PcxError(f"The label map {given} has no entries. Write one on each line: 2=ground.")
    return mapping


def label_field(data: Dataset) -> str | None:
    """Under which name `whole_object` gives the points' labels."""
    return data.point_labels.field if data.parts is None else "label"


def as_codes(values: Array, field: str) -> Array:
    """Whole numbers. NaN stands for no label."""
    if values.size == len(values) and values.dtype.kind in "iu":
        return values.reshape(-1)
    codes = np.nan_to_num(values.astype(np.float64), nan=-1).reshape(-1)
    if len(codes) != len(values) or (codes % 1).any():
        raise PcxError(f"Its field {field!r} must hold one whole number for each point.")
    return codes.astype(np.int64)


def with_parts(data: Dataset) -> Dataset:
    """Sampled data, whose field of labels becomes its `parts` if it has none."""
    if data.parts is not None or (field := data.point_labels.field) is None:
        return data
    if field not in data.fields:
        if field != "label":
            raise unknown(f"field of {data.name} named", field, data.fields)
        return data

    def codes(row: int) -> Array:
        stored = data.field_table.at(row).get(field)
        return np.full(len(data.clouds[row]), -1) if stored is None else as_codes(stored, field)

    names = whole_object(data, 0, fields=True).label_names
    return replace(
        data,
        parts=replace(sampled_clouds(data), column=Computed(len(data), codes)),
        point_labels=replace(data.point_labels, standard_names=names),
    )


def match_parts(data: Dataset, card: ModelCard) -> Dataset:
    """The parts as the model's classes, and −1 for the points that are ignored."""
    assert card.classes is not None
    own_names = data.part_names if len(data.part_names or ()) == card.classes else None
    names = card.class_names or own_names or numbered_names(card.classes)
    if not (present := _present(data)):
        return replace(data, parts=None, part_names=names)
    classes, by_position = _classes(data, present, card, names)
    note = "Labels are matched to the model's classes by position, for lack of common names."
    return replace(_relabelled(data, classes, names), notes=data.notes + (note,) * by_position)


def named_parts(data: Dataset) -> Dataset:
    """For a model that is to be trained, or is no segmenter: the data's own classes, in order."""
    if not (present := _present(data)):
        return replace(data, parts=None)
    mapping, stored = data.point_labels.mapping, _stored_names(data)
    if data.part_names and not mapping:
        return data
    if len(present) > _MOST_CLASSES:
        raise PcxError(
            f"The points of {data.name} have {len(present):,} different labels, and pcx takes up "
            f"to {_MOST_CLASSES:,} classes. If they are instances, name the field of the classes "
            "as --label-field."
        )
    if not (stored or mapping) and present == list(range(len(present))):
        return data
    renamed = {
        code: _mapped(code, stored, mapping) or mapping.get(OTHERS) or stored.get(code, str(code))
        for code in present
    }
    names = list(dict.fromkeys(name for name in renamed.values() if name not in (None, IGNORE)))
    if all(str(name).isdecimal() for name in names):
        names.sort(key=lambda name: int(str(name)))
    classes = {code: names.index(name) if name in names else -1 for code, name in renamed.items()}
    return _relabelled(data, classes, tuple(map(str, names)))


def _present(data: Dataset) -> list[int]:
    if (parts := data.parts) is None:
        return []
    codes = {code for row in range(len(data)) for code in np.unique(parts[row]).tolist()}
    present = sorted(int(code) for code in codes if code >= 0)
    # A format with standard classes has the field even if nobody has labelled the points.
    return [] if data.point_labels.standard_names and present in ([0], [1]) else present


def _stored_names(data: Dataset) -> Mapping[int, str | None]:
    return dict(enumerate(data.part_names or ())) or data.point_labels.standard_names


def _mapped(code: int, stored: Mapping[int, str | None], mapping: Mapping[str, str]) -> str | None:
    return mapping.get(str(code)) or mapping.get(stored.get(code) or "")


def _classes(
    data: Dataset, present: list[int], card: ModelCard, names: Sequence[str]
) -> tuple[dict[int, int], bool]:
    """Each label's class, and whether any was found only by its position."""
    mapping, stored = data.point_labels.mapping, _stored_names(data)
    known = known_classes(card.class_names or ())

    def chosen(name: str) -> int:
        found = {IGNORE: -1, **known_classes(names)}
        if (label := found.get(name, found.get(plain(name)))) is not None:
            return label
        if not (name.isdecimal() and int(name) < len(names)):
            raise PcxError(f"In the label map: {unknown('class', name, [*names, IGNORE])}")
        return int(name)

    targets = {name: chosen(name) for name in mapping.values()}
    classes = {c: targets[name] for c in present if (name := _mapped(c, stored, mapping))}
    by_name = {
        code: known[spelling]
        for code in present
        for spelling in (str(code), plain(stored.get(code) or ""), stored.get(code))
        if spelling in known
    }
    has_common_names = bool(by_name or (data.part_names and known) or OTHERS in mapping)
    if has_common_names:
        classes = {c: -1 for c in present if stored.get(c, "") is None} | by_name | classes
    rest = [code for code in present if code not in classes]
    if OTHERS in mapping:
        return classes | dict.fromkeys(rest, targets[mapping[OTHERS]]), False
    fits = len(data.part_names or names) == len(names) and not has_common_names
    if strange := [code for code in rest if not fits or code >= len(names)]:
        labels = [f"{c} ({stored[c]})" if stored.get(c) else str(c) for c in strange]
        raise PcxError(
            f"The model does not know these labels of {data.name}: {listing(labels)}. Its classes "
            f"are: {listing(names, 20)}. Say which class each label is, or that it is to be "
            f"ignored, as in {_HOW_TO_MAP.format(f'{strange[0]}={IGNORE}')}; '{OTHERS}={IGNORE}' "
            "ignores all that are left. Or run without labels (--ignore-labels)."
        )
    return classes | {code: code for code in rest}, bool(rest)


def _relabelled(data: Dataset, classes: Mapping[int, int], names: tuple[str, ...]) -> Dataset:
    parts = data.parts
    assert parts is not None
    settled = replace(data.point_labels, mapping={}, standard_names={})
    data = replace(data, part_names=names, point_labels=settled)
    if all(code == label for code, label in classes.items()):
        return data
    codes, labels = np.array([(-1, -1), *sorted(classes.items())]).T

    def relabelled(row: int) -> Array:
        return np.asarray(labels[codes.searchsorted(np.asarray(parts[row], np.int64).clip(min=-1))])

    return replace(
        data, parts=replace(sampled_clouds(data), column=Computed(len(data), relabelled))
    )
