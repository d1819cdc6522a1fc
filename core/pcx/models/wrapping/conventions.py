"""The ways in which point networks take their input, and which of them a signature allows."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from types import SimpleNamespace
from typing import Any, Literal, get_args

import torch
import torch.nn.functional as F
from torch import Tensor

from pcx.models.wrapping.options import Layout
from pcx.models.wrapping.split import Split

Role = Literal["inputs", "points", "features", "batch", "ptr", "offset", "category"]
Bundle = Literal["data", "flat dict", "dense dict", "list"]
Features = Literal["none", "fields", "all"]
"""What goes in beside the coordinates: nothing, the fields, or the coordinates and the fields."""
CategoryForm = Literal["(B, K)", "(B, 1, K)", "(B, K, 1)", "(B,)"]

_NAMES: dict[Role, str] = {
    "batch": r"batch(_?(idx|index|indices|ids?|vec(tor)?))?",
    "ptr": r"ptr",
    "offset": r"o|offsets?",
    "category": r"l|y|cat|(.*_)?(cls|class|label|categor(y|ies)|one_?hot).*",
    "points": r"p\d?|pos(itions?)?|(.*_)?xyz|coord\w*",
    "features": r"[fh]\d?|x0?|feat\w*|norm(als?)?|colou?rs?|rgb",
}
_BUNDLES: dict[Bundle, str] = {
    "data": "a PyG Data",
    "flat dict": "a dict of coord, feat and offset",
    "dense dict": "a dict of pos and x",
    "list": "a list of coordinates, features and offsets",
}


@dataclass(frozen=True)
class Given:
    """One batch, in all the pieces that a convention may want. The tensors are (B, N, ·)."""

    points: Tensor
    fields: Tensor
    inputs: Tensor
    """Both, in the network's order."""
    named: dict[str, Tensor]
    categories: Tensor
    """(B,)."""
    split: Split


@dataclass(frozen=True)
class Convention:
    arguments: tuple[tuple[str, Role | Bundle], ...] = (("", "inputs"),)
    """Each one's keyword, which is empty if it goes by position, and what it gets."""
    layout: Layout | Literal["flat"] = "channels_last"
    features: Features = "none"
    features_layout: Layout | None = None
    """If it differs from that of the coordinates."""
    category: CategoryForm | None = None
    categories: int = 0

    def call(self, function: Callable[..., Any], given: Given) -> Any:
        values = [(keyword, self._argument(role, given)) for keyword, role in self.arguments]
        named = {keyword: value for keyword, value in values if keyword}
        return function(*(value for keyword, value in values if not keyword), **named)

    def _argument(self, role: Role | Bundle, given: Given) -> Any:
        def pieces(**roles: Role) -> dict[str, Any]:
            return {key: self._argument(own, given) for key, own in roles.items()}

        match role:
            case "inputs":
                return self._laid_out(given.inputs, given.split)
            case "points":
                return self._laid_out(given.points, given.split)
            case "features" if self.features == "none":
                return None
            case "features":
                values = given.inputs if self.features == "all" else given.fields
                return self._laid_out(values, given.split, self.features_layout)
            case "category":
                return self._category(given)
            case "data":
                named = {k: self._laid_out(own, given.split) for k, own in given.named.items()}
                return _data(named | pieces(pos="points", x="features", batch="batch", ptr="ptr"))
            case "flat dict":
                return pieces(coord="points", feat="features", offset="offset")
            case "dense dict":
                return pieces(pos="points", x="features")
            case "list":
                return list(pieces(p="points", x="features", o="offset").values())
        sizes = given.split.sizes(given.points.shape[1]).to(given.points.device)
        if role == "batch":
            return torch.repeat_interleave(sizes)
        return sizes.cumsum(0) if role == "offset" else F.pad(sizes.cumsum(0), (1, 0))

    def _laid_out(self, values: Tensor, split: Split, layout: Layout | None = None) -> Tensor:
        """A copy, which the network may overwrite."""
        if self.layout == "flat":
            values = split.flat(values)
        elif (layout or self.layout) == "channels_first":
            values = values.mT
        return values.clone(memory_format=torch.contiguous_format)

    def _category(self, given: Given) -> Tensor:
        if self.category == "(B,)":
            return given.categories
        rows = F.one_hot(given.categories, self.categories).to(given.points.dtype)
        if self.category == "(B, K)":
            return rows
        return rows.unsqueeze(1 if self.category == "(B, 1, K)" else 2)

    def describe(self, width: int) -> str:
        """For a network whose inputs have that many channels in all."""

        def shape(channels: int, layout: str | None = None) -> str:
            shapes = {"flat": "(ΣN, {})", "channels_first": "(B, {}, N)"}
            return shapes.get(layout or self.layout, "(B, N, {})").format(channels)

        features = shape(width - 3 * (self.features == "fields"), self.features_layout)
        what = (
            "the fields" if self.features == "fields" else "xyz" + " and the fields" * (width > 3)
        )
        features = "no features" if self.features == "none" else f"{what} as features {features}"
        words: dict[str, str] = {
            "inputs": shape(width),
            "points": f"xyz {shape(3)}",
            "features": features,
            "category": f"the category {self.category}".replace("K", str(self.categories)),
            **{bundle: f"{text}, with {features}" for bundle, text in _BUNDLES.items()},
        }
        return ", ".join(words.get(role, role) for _, role in self.arguments)


def _data(pieces: dict[str, Any]) -> Any:
    """A network that needs PyG has imported it."""
    if geometric := sys.modules.get("torch_geometric.data"):
        return geometric.Batch(**pieces)
    return SimpleNamespace(**pieces, num_graphs=len(pieces["ptr"]) - 1)


def conventions(
    function: Callable[..., Any], has_fields: bool, category_counts: dict[CategoryForm, list[int]]
) -> Iterator[list[Convention]]:
    """From the likeliest on. Those in one list differ only in the order of their axes."""
    for arguments in _assignments(function):
        roles = {role for _, role in arguments}
        is_flat = bool(roles & {"batch", "ptr", "offset", "data", "flat dict", "list"})
        choices: list[Features] = ["fields", "all"] if has_fields else ["none", "all"]
        if not roles & {"features", *_BUNDLES}:
            choices = [] if has_fields and "inputs" not in roles else ["none"]
        forms = [(form, count) for form, own in category_counts.items() for count in own]
        for features, (form, count) in product(
            choices, forms if "category" in roles else [(None, 0)]
        ):
            plain = Convention(arguments, "flat", features, None, form, count)
            dense = [replace(plain, layout=layout) for layout in get_args(Layout)]
            mixed = [replace(dense[1], features_layout="channels_first")] * (features != "none")
            yield [plain] if is_flat else dense + mixed


def _assignments(function: Callable[..., Any]) -> Iterator[tuple[tuple[str, Role | Bundle], ...]]:
    """What each parameter could get. Names are hints, and a trial decides."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # TorchScript has none.
        parameters = []
    parameters = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p for p in parameters if p.default is p.empty] or parameters[:1]
    optional = {role: p.name for p in parameters if p not in required and (role := _role(p.name))}
    keywords = [p.name * (p.kind == p.KEYWORD_ONLY) for p in required] or [""]
    hints: list[Role | None] = [_role(p.name) for p in required] if len(required) > 1 else [None]
    with_batch = [(optional[role], role) for role in ("batch", "offset") if role in optional][:1]
    for roles in _completed(hints, "points" in optional):
        arguments: list[tuple[str, Any]] = list(zip(keywords, roles, strict=True))
        if "inputs" not in roles:
            arguments += [
                (optional[r], r) for r in ("points", "features") if r in optional.keys() - roles
            ]
        if "inputs" in roles or len(arguments) > 1:
            if with_batch and not {"batch", "offset"} & {*roles}:
                yield (*arguments, *with_batch)
            yield tuple(arguments)
    if len(keywords) == 1:
        yield from (((keywords[0], bundle),) for bundle in _BUNDLES)


def _completed(hints: list[Role | None], has_optional_points: bool) -> Iterator[list[Role]]:
    """Roles for the required parameters. The first that is not taken gets the coordinates."""
    open_places = [n for n, hint in enumerate(hints) if hint in (None, "points", "features")]
    if not open_places or len(open_places) > 3:
        return
    first = hints.index("points") if "points" in hints else open_places[0]
    others = [place for place in open_places if place != first]
    choices: list[list[Role]] = [[hint] if hint else ["features", "category"] for hint in hints]
    for place in others:
        choices[place] = ["features", "category"]
    choices[first] = ["inputs", "points", *(["features"] if has_optional_points else [])]  # type: ignore[list-item]
    for roles in product(*choices):
        is_twice = len({*roles}) < len(roles) or {"inputs", "features"} <= {*roles}
        is_bare = roles[first] == "points" and not others and len(hints) > 1
        if not (is_twice or is_bare):
            yield list(roles)


def _role(name: str) -> Role | None:
    return next((role for role, own in _NAMES.items() if re.fullmatch(own, name, re.I)), None)
