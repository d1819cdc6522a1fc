"""Finds how a network must be fed, by trying."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, get_args

from torch import nn

from pcx.base.errors import PcxError
from pcx.contracts.fields import XYZ, Field, columns_of, parse_inputs
from pcx.models.wrapping.conventions import CategoryForm, Convention, conventions
from pcx.models.wrapping.cuda import is_about_cuda
from pcx.models.wrapping.feed import Call, Feed, are_alike, main_output
from pcx.models.wrapping.options import WrapOptions, ask

_USUAL_COUNTS = (1024, 2048, 512, 2500, 4096, 256, 128, 64)
_USUAL_CHANNELS = (3, 6, 4, 5, 7, 9)
_SHAPENET_CATEGORIES = 16
_MOST_CATEGORIES_TRIED = 64
_FAILURES_SHOWN = 3


def find_feed(
    net: nn.Module,
    options: WrapOptions,
    call: Call | None,
    entry: tuple[Callable[..., Any], Callable[..., Any]] | None = None,
) -> Feed:
    """`entry` is what to call in place of the network, and a function with its signature."""
    function, signature = entry or (net, net.forward)
    fields = parse_inputs(options.inputs)
    counts = [options.points] if options.points else _USUAL_COUNTS
    widths = [options.channels] if options.channels else _USUAL_CHANNELS
    if options.inputs:
        widths = [3 + sum(field.channels for field in fields)]
    order, category_counts = _order(options.inputs, fields), _category_counts(net, options)
    trials = _Trials()
    for count, width in product(counts, widths):
        if call:
            groups = [[Convention(layout=options.layout or "channels_last")]]
            function = lambda inputs: call(net, inputs)  # noqa: E731
        else:
            groups = list(conventions(signature, width > 3, category_counts))
        for group in groups:
            feeds = [
                Feed(net, function, own, width, count, fields, order, options.fixed_category or 0)
                for own in group
                if own.layout == "flat" or options.layout in (None, own.layout)
            ]
            if working := [feed for feed in map(trials.tried, feeds) if feed]:
                return working[0] if len(working) == 1 else _tell_apart(working)
    advice = f" If it takes each object's category, give their number as {ask('categories', 'N')}."
    raise PcxError(
        f"{type(net).__name__} ran on no input that pcx tried. {trials.reasons()} If it takes an "
        f"unusual number of points or channels, give it as {ask('points', 'N')} or wrap.channels."
        f"{advice * trials.has_category} For any other way of calling it, write a function "
        "`call(net, x)` that gets (B, N, C) inputs, and give it as wrap.call=FILE.py:FUNCTION."
    )


class _Trials:
    def __init__(self) -> None:
        self._failures: dict[str, Feed] = {}
        self._names_cuda = self.has_category = False

    def tried(self, feed: Feed) -> Feed | None:
        """The feed, if it works."""
        feed = replace(feed, names_cuda=self._names_cuda)
        # What torch says of a wrong guess would only puzzle the user.
        with warnings.catch_warnings(action="ignore"):
            failure = feed.failure()
        if failure and is_about_cuda(failure) and not self._names_cuda:
            self._names_cuda = True
            return self.tried(feed)
        if failure:
            self._failures.setdefault(failure, feed)
            self.has_category |= feed.convention.category is not None
        return None if failure else feed

    def reasons(self) -> str:
        firsts = list(self._failures.items())[:_FAILURES_SHOWN]
        return " ".join(f"On {feed} with N = {feed.points}: {why}." for why, feed in firsts)


def _category_counts(net: nn.Module, options: WrapOptions) -> dict[CategoryForm, list[int]]:
    """How many categories there may be, for each form in which they can be given."""
    if options.category_count:
        return {form: [options.category_count] for form in get_args(CategoryForm)}
    tables = [own.num_embeddings for own in net.modules() if isinstance(own, nn.Embedding)]
    widths = [weight.shape[1] for weight in net.parameters() if weight.ndim >= 2]
    # A one-hot row is often joined to features whose width is a power of two.
    widths += [width - (1 << width.bit_length() - 1) for width in widths]
    few = {width for width in widths if 1 < width <= _MOST_CATEGORIES_TRIED}
    counts = [_SHAPENET_CATEGORIES, *sorted(few - {_SHAPENET_CATEGORIES})]
    return {"(B,)": tables[:1], "(B, K)": counts, "(B, 1, K)": counts, "(B, K, 1)": counts}


def _order(inputs: tuple[str, ...], fields: tuple[Field, ...]) -> tuple[int, ...] | None:
    if not inputs or inputs[0] == XYZ:
        return None
    spans = (columns for _, columns in columns_of(fields))
    slices = [slice(0, 3) if name == XYZ else next(spans) for name in inputs]
    return tuple(column for own in slices for column in range(own.start, own.stop))


def _tell_apart(feeds: list[Feed]) -> Feed:
    """Fed the wrong way round, a network depends on the order of the points."""
    probe, order = feeds[0].probe(), feeds[0].shuffle()
    outputs = [main_output(feed(probe)) for feed in feeds]
    if all(are_alike(outputs[0], output) for output in outputs):  # It turns its input by itself.
        return feeds[0]
    orderless = []
    for feed, output in zip(feeds, outputs, strict=True):
        axes = [axis for axis in range(1, output.ndim) if output.shape[axis] == len(order)]
        expected = [output, *(output.index_select(axis, order.to(output.device)) for axis in axes)]
        shuffled = main_output(feed(probe[:, order]))
        if any(are_alike(own, shuffled) for own in expected):
            orderless.append(feed)
    if len({feed.convention.layout for feed in orderless}) != 1:
        raise PcxError(
            f"{type(feeds[0].net).__name__} runs on both {feeds[0]} and {feeds[1]}, with different "
            f"results. Say which it was trained on: {ask('layout', 'channels_first')}, or "
            "channels_last."
        )
    return orderless[0]
