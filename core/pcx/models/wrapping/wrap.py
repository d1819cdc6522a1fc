"""`pcx.wrap`."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import nn

from pcx.base.errors import PcxError, listing
from pcx.base.paths import public_name
from pcx.base.torch_internals import compiled_original
from pcx.contracts.blocks import BlockInputs, Blocks
from pcx.contracts.card import ModelCard, Task, class_fields
from pcx.contracts.fields import CATEGORY, UNNAMED, Field
from pcx.contracts.model import Model
from pcx.contracts.normalization import Normalization
from pcx.models.wrapping.autoencoder import Halves
from pcx.models.wrapping.default_layer import default_layer
from pcx.models.wrapping.feed import Call
from pcx.models.wrapping.model import Wrapped
from pcx.models.wrapping.options import PART, WrapOptions, ask
from pcx.models.wrapping.plan import Plan, probe
from pcx.plugins.options import parse
from pcx.plugins.parts import blaming
from pcx.plugins.user_files import UserFile


def wrap(
    net: nn.Module,
    *,
    task: Task | None = None,
    classes: int | Sequence[str] | None = None,
    outputs: Sequence[str] = (),
    inputs: Sequence[str] = (),
    call: Call | str | None = None,
    encoder: Callable[..., Any] | str | None = None,
    decoder: Callable[..., Any] | str | None = None,
    block_inputs: BlockInputs | str | None = None,
    **options: Any,
) -> Model:
    """Make a network ready for `pcx.interpret`. It is shared, not copied, and is left as it was.

    A probe finds its input layout, its answer and its layers. The result's `description` says what
    was chosen.

    Args:
        net: Any module that takes point clouds.
        task: `classification`, `segmentation`, `regression`, `autoencoder` or `embedding`. It can
            be left out if a final softmax, `classes`, `outputs` or the data's labels show it.
        classes: The names of a classifier's or a segmenter's classes, or their number.
        outputs: The names of the numbers that a regressor predicts.
        inputs: What its input channels are, in order, such as `["xyz", "color", "normal"]`.
        call: For a way of calling it that pcx does not find: `call(net, x)` is given (B, N, C)
            inputs, and returns the network's output.
        encoder: An autoencoder's module or method that makes the code, or its name. By default
            pcx finds the code.
        decoder: The one that makes a cloud from the code.
        block_inputs: With `block_size`: is given a `pcx.Block`, and makes all (N, C) inputs for it.
        **options: `up`, `normalization` and the others that `pcx list wrap` shows.

    Returns:
        A model for `interpret` and `explore`.

    Examples:
        >>> from torch import nn
        >>> net = nn.Sequential(nn.Conv1d(3, 8, 1), nn.AdaptiveMaxPool1d(1), nn.Flatten())
        >>> pcx.wrap(net, task="embedding").card.task
        'embedding'
    """
    if isinstance(net, Wrapped):
        net = net.net
    elif isinstance(net, Model):
        raise PcxError(f"This {net.card.model} is a pcx.Model already. Use it as it is.")
    if not isinstance(net, nn.Module):
        raise PcxError(f"pcx.wrap takes an instance of torch.nn.Module, not {type(net).__name__}.")
    if any(nn.parameter.is_lazy(weight) for weight in net.parameters()):
        raise PcxError("The model has lazy layers without weights. Load or train it first.")
    given = {"task": task, "outputs": outputs, "inputs": inputs}
    functions = {"call": call, "block_inputs": block_inputs}
    files = {name: own for name, own in functions.items() if isinstance(own, str)}
    halves = Halves.of(unwrapped(net), encoder, decoder) if encoder or decoder else None
    given |= files | ({"task": task or "autoencoder"} if halves else {})
    given |= {
        k: own
        for k, own in {"encoder": encoder, "decoder": decoder}.items()
        if isinstance(own, str)
    }
    chosen = parse(WrapOptions, PART, options | {key: own for key, own in given.items() if own})
    _check_options(chosen)
    blocks = _blocks(chosen, block_inputs is not None)
    net, named = unwrapped(net), class_fields(classes)
    plan = probe(net, chosen, named.get("classes"), _function(call, "call"), halves)
    fields = plan.feed.fields
    if not fields and plan.feed.channels > 3 and chosen.extra == "data":
        if chosen.axes:
            raise PcxError(
                "With wrap.axes, pcx must know which of the model's other channels turn with the "
                f"points. Name them: {ask('inputs', 'xyz,color,normal')}."
            )
        fields = (Field(name=UNNAMED, channels=plan.feed.channels - 3),)
    categories = chosen.category_names
    if count := plan.feed.convention.categories or chosen.category_count:
        categories = categories or tuple(map(str, range(count)))
    if plan.feed.convention.category and chosen.category is None:
        fields += (Field.parse(CATEGORY),)
    card = ModelCard(
        model=type(net).__name__,
        options=chosen.model_dump(mode="json") | {k: public_name(v) for k, v in files.items()},
        class_names=named.get("class_names") if plan.head.classes else None,
        points=plan.feed.points if plan.fixed_count else chosen.points,
        categories=categories,
        fields=fields,
        up=chosen.up,
        normalization=Normalization(kind=chosen.normalization),
        blocks=blocks,
        notes=_notes(plan, chosen),
    )
    model = Wrapped(plan, card, chosen, _function(block_inputs, "block_inputs"))
    model.default_layer = default_layer(model)
    return model


def _check_options(options: WrapOptions) -> None:
    if options.axes and (options.up or len({axis[-1] for axis in options.axes}) < 3):
        raise PcxError("wrap.axes must name x, y and z once each, and does not go with wrap.up.")
    if options.inputs and (options.channels or options.extra != "data"):
        raise PcxError(
            "wrap.inputs names channels that come from the data. Leave out wrap.channels and "
            "wrap.extra."
        )


def _blocks(options: WrapOptions, has_function: bool) -> Blocks | None:
    if options.block_size is None:
        if has_function or "block_origin" in options.model_fields_set:
            raise PcxError(f"Give the side of a block too: {ask('block_size', 'SIDE')}.")
        return None
    if options.points is None or options.axes:
        raise PcxError(
            f"With wrap.block_size, give the points in a block as {ask('points', 'N')}, and the "
            "vertical axis as wrap.up in place of wrap.axes."
        )
    return Blocks(size=options.block_size, origin=options.block_origin)


def _function(given: Any, option: str) -> Any:
    if not isinstance(given, str):
        return given
    location, _, name = given.rpartition(":")
    if not location.endswith(".py"):
        raise PcxError(f"Write wrap.{option} as FILE.py:FUNCTION, not as {given!r}.")
    with blaming(f"file {location}", "could not be imported"):
        return UserFile.read(location, name).load()


def unwrapped(net: nn.Module) -> nn.Module:
    """The network inside `DataParallel` or `torch.compile`, whose copies hooks would not reach."""
    if isinstance(net, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(net.module)
    return net if (original := compiled_original(net)) is None else unwrapped(original)


def _notes(plan: Plan, options: WrapOptions) -> tuple[str, ...]:
    notes = []
    if options.axes:
        notes.append(f"The model is given the data's axes as {', '.join(options.axes)}.")
    elif options.up is None and not options.block_size:
        notes.append("The model's up axis is not known, so the data is not turned (wrap.up).")
    if not options.model_fields_set & {"normalization", "block_size"}:
        notes.append("The clouds are neither centred nor scaled for it (wrap.normalization).")
    if plan.feed.channels > 3 and options.extra != "data":
        what = "normals that pcx estimates" if options.extra == "normals" else options.extra
        notes.append(f"Its input channels after x, y and z are filled with {what}.")
    if any(layer.patches for layer in plan.layers.values()):
        notes.append("In a layer of patches, each point is drawn with the mean of those it is in.")
    elif any(layer.sampler for layer in plan.layers.values()):
        notes.append("In a downsampled layer, each point is drawn with the nearest sample's value.")
    if plan.is_random:
        notes.append(
            "The network is random even in evaluation mode. Explanations are means over several "
            "draws, and other results are those of one draw (--seed)."
        )
    if plan.left_out:
        notes.append(
            f"pcx cannot tell which points these layers hold, and leaves them out: "
            f"{listing(plan.left_out, 6)} (wrap.layers)."
        )
    return tuple(notes)
