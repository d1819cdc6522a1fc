"""Visits tensors at known sites while a network runs. Nothing stays attached afterwards."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from pcx.base.errors import PcxError
from pcx.models.wrapping.attention import AttentionWatcher
from pcx.models.wrapping.sampling import Sample, as_sample, may_be_owners, may_hold_points
from pcx.models.wrapping.sites import Sampler, Site
from pcx.models.wrapping.tensors import operator_name, replaced, tensors_in

Visit = Callable[[Tensor], Tensor]
"""Gets the tensor at a site, and returns the one that the network goes on with."""


@dataclass(frozen=True, eq=False)
class _Trail:
    tensor: Tensor
    operators: tuple[str, ...]
    """Those that are still to come."""
    visit: Visit


class Capture(TorchFunctionMode):
    """Serves one pass on (B, N, 3) `points`. `samplers` say where samples of them appear."""

    def __init__(
        self,
        points: Tensor,
        samplers: Collection[Sampler],
        *,
        is_uneven: bool = False,
        sees_attention: bool = False,
    ) -> None:
        super().__init__()
        sources = {sampler.source for sampler in samplers}
        self.visits: list[tuple[Site, Visit]] = [
            (site, self._keep_sample) for site in sources if isinstance(site, Site)
        ]
        self.attention: list[Tensor] = []
        """(B, heads, tokens, tokens) for each use of it."""
        self._points, self._samplers = points, {name for name in sources if isinstance(name, str)}
        self._watcher = AttentionWatcher(len(points)) if sees_attention else None
        self._needs_owners = bool(samplers) and (
            is_uneven or any(s.kind == "means" for s in samplers)
        )
        self._owners: dict[int, Tensor] = {}
        self._known: dict[int, Sample | None] = {}
        self._stack, self._watching = ExitStack(), False
        self._entered: Counter[nn.Module] = Counter()
        self._left: Counter[nn.Module] = Counter()
        self._trails: list[_Trail] = []
        self._samples: list[Tensor] = []

    @contextmanager
    def attached(self) -> Iterator[None]:
        sites = [site for site, _ in self.visits]
        with self._stack as stack:
            # They refer back to it, and the cycle would keep each pass's features alive.
            stack.callback(self.visits.clear)
            for module in {site.module for site in sites if site.key is None}:
                stack.enter_context(module.register_forward_pre_hook(self._before))
            for module in {site.module for site in sites if site.key is not None}:
                stack.enter_context(module.register_forward_hook(self._after))
            if self._samplers or self._watcher or self._needs_owners:
                self._watch_operators()
            yield

    def sample(self, sampler: Sampler, total: int) -> Sample | None:
        """The latest of that kind with that many rows in all. None stands for the input itself."""
        found = []
        for number, tensor in enumerate(self._samples):
            rows = tensor.numel() // 3
            if rows == total or (sampler.kind == "patches" and not rows % total):
                if number not in self._known:
                    self._known[number] = as_sample(tensor, self._points, [*self._owners.values()])
                own = self._known[number]
                if (
                    own
                    and own.total == total
                    and (own.kind == "patches") == (sampler.kind == "patches")
                ):
                    found.append(own)
        if len(found) > 1 and sampler.kind != "patches":
            # The neighbours of a later sample can be as many, but they repeat each other.
            return max(
                reversed(found), key=lambda own: (own.kind == sampler.kind, own.distinct_share)
            )
        if not found and total != self._points.shape[:2].numel():
            raise PcxError(
                f"A layer has {total // len(self._points)} rows, and pcx saw no sample of that "
                "size being drawn. Leave it out with --set wrap.layers=..., or give the point "
                "count as wrap.points."
            )
        return found[-1] if found else None

    def _watch_operators(self) -> None:
        """As late as possible: it slows a loop of small operators, such as one that samples."""
        if not self._watching:
            self._watching = True
            self._stack.enter_context(self)

    def _keep_sample(self, tensor: Tensor) -> Tensor:
        self._samples.append(tensor)
        return tensor

    def _before(self, module: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self._entered[module] += 1
        for site, visit in self.visits:
            if (site.module, site.call, site.key) == (module, self._entered[module], None):
                args = (visit(args[0]), *args[1:])
        return args

    def _after(self, module: nn.Module, _: Any, output: Any) -> Any:
        self._left[module] += 1
        for site, visit in self.visits:
            if (site.module, site.call) == (module, self._left[module]) and site.key is not None:
                output = self._follow(output, site.key, site.operators, visit)
        return output

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result, operator = func(*args, **(kwargs or {})), operator_name(func)
        if operator in self._samplers and may_hold_points(result):
            self._samples.append(result)
        if (
            self._needs_owners
            and may_be_owners(result)
            and len(result)
            and result.max() < len(self._points)
        ):
            self._owners[len(result)] = result
        if self._watcher:
            weights = self._watcher.weights(operator, func, args, kwargs or {}, result)
            self.attention += [] if weights is None else [weights]
        for trail in self._trails and [t for t in self._trails if t.operators[0] == operator]:
            # `x.shape` and `x.mT` are both `__get__`, but only one gives a tensor.
            if any(arg is trail.tensor for arg in args) and (made := tensors_in(result)):
                self._trails.remove(trail)
                result = self._follow(result, next(iter(made)), trail.operators[1:], trail.visit)
        return result

    def _follow(self, value: Any, key: str, operators: tuple[str, ...], visit: Visit) -> Any:
        tensor = tensors_in(value)[key]
        if operators:
            self._trails.append(_Trail(tensor, operators, visit))
            self._watch_operators()
            return value
        successor = visit(tensor)
        self._trails = [
            replace(trail, tensor=successor) if trail.tensor is tensor else trail
            for trail in self._trails
        ]
        return replaced(value, tensor, successor)
