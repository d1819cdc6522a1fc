"""Builds models: untrained, from a checkpoint, or with their demonstration weights."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pcx.base.devices import resolve_device
from pcx.base.errors import PcxError, listing, unknown
from pcx.base.files import StrPath
from pcx.base.precision import plain_float32
from pcx.contracts.card import ModelCard, Task, Up, class_fields
from pcx.contracts.fields import Field, parse_inputs
from pcx.contracts.model import Model, Preset, Trainable
from pcx.models.checkpoint import checked_finite, read_checkpoint, weights_digest, write_checkpoint
from pcx.models.kernel_identity import trained_kernel, with_kernel
from pcx.models.state_dicts import entries, several_entries
from pcx.nn.convolution.probe import uses_normals
from pcx.plugins.options import Settings, parse, reject_strays
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry

DEFAULT_PRESET = "quick"
_VARIED_TASKS = ("segmentation", "regression")


@plain_float32()
def load_model(
    model: Any = None,
    *,
    weights: StrPath | None = None,
    task: Task | None = None,
    kernel: Any = None,
    preset: str | None = None,
    classes: int | Sequence[str] | None = None,
    outputs: Sequence[str] = (),
    inputs: Sequence[str] = (),
    up: Up | None = None,
    options: Settings | None = None,
    device: str | torch.device = "cpu",
    registry: Registry | None = None,
) -> Model:
    """A model as an `nn.Module` on (B, N, 3) points, followed by any fields that it takes.

    With `weights` it is that checkpoint, in evaluation mode. Else with `preset` or `classes` it is
    untrained, in training mode. With none of them it is the bundled demonstration model.

    Args:
        model: A model plugin's name. By default it is the checkpoint's, or the DGCNN. A module or
            `MODULE:FACTORY` is your own network, and is wrapped.
        weights: A checkpoint.
        task: `segmentation` or `regression`, for an untrained or a demonstration model. For your
            own network, any task of `pcx.wrap`.
        kernel: A name, `FILE.py:NAME`, a function or a class. By default the checkpoint's.
        preset: The size of an untrained network.
        classes: Their number or their names.
        outputs: The names of the numbers that an untrained regressor predicts.
        inputs: The fields that an untrained network takes, such as `["xyz", "normal"]`.
        up: The vertical axis of its training data, if the checkpoint does not say.
        options: The model's, such as `{"dgcnn": {"k": 10}}`.
        device: Where it runs. `auto` prefers CUDA.
        registry: Where to find models and kernels.

    Returns:
        The model, whose `card` says how it is to be fed.

    Examples:
        >>> pcx.load_model("dgcnn", kernel="edge")(torch.rand(2, 100, 3)).shape
        torch.Size([2, 10])
    """
    if isinstance(model, torch.nn.Module) or (isinstance(model, str) and ":" in model):
        if kernel is not None or preset is not None:
            raise PcxError("Your own network takes no kernel and no preset. Leave them out.")
        from pcx.models.wrapping.loading import load_wrapped  # The bundled models never need it.

        given = {"task": task, "outputs": outputs, "inputs": inputs, "up": up}
        given = {key: own for key, own in given.items() if own}
        options = {**(options or {}), "wrap": {**(options or {}).get("wrap", {}), **given}}
        return load_wrapped(model, weights=weights, classes=classes, options=options, device=device)
    registry = registry or Registry()
    part = find_model(model, weights, registry)
    reject_strays(options, [part.name])
    task = task or ("regression" if outputs else None)
    part = part if weights else for_task(part, task)
    if weights is None and (preset is not None or classes is not None or outputs):
        if classes is None and (part.load().classifies or task == "segmentation"):
            raise PcxError("This untrained model needs `classes`: a number, or their names.")
        fields = input_fields(part, inputs, [_kernel_part(part, kernel, registry)])
        card = ModelCard(model=part.name, task=task, fields=fields, up=up, **class_fields(classes))
        card = card.replace(outputs=outputs or ["output 0"] * (task == "regression"))
        return untrained_model(part, card, kernel, preset, options, registry).to(
            resolve_device(device)
        )
    if preset is not None or inputs or outputs:
        raise PcxError("A checkpoint fixes its network. Leave out the preset, inputs and outputs.")
    path = Path(weights).expanduser() if weights else _demonstration(part, kernel, registry)
    network = _trained_model(part, path, kernel, classes, options, registry).eval()
    if task not in (None, network.card.task):
        raise PcxError(f"{path} was trained for {network.card.task}. Leave out --task.")
    if up and network.card.training and network.card.up not in (None, up):
        raise PcxError(f"{path} was trained with {network.card.up} up. Leave out --model-up.")
    network.card = network.card.replace(up=up or network.card.up)
    if not weights:
        note = (
            f"This is the demonstration model: a small {part.name} trained on the built-in "
            f"{network.card.training['data']!r}. Pass --weights to interpret your own."
        )
        network.card = network.card.replace(weights=None, notes=(note,))
    return network.to(resolve_device(device))


def find_model(model: Any, weights: StrPath | None, registry: Registry) -> Part:
    """The model that is named, or else the checkpoint's, or else the default."""
    if model is not None:
        return registry.find("model", model)
    card = read_checkpoint(Path(weights).expanduser()).card if weights else None
    return registry.named("model", card.model) if card else registry.default("model")


def stored_task(part: Part, weights: StrPath | None) -> Task | None:
    """The task of a checkpoint, if one of the model's variants serves it."""
    variants = part.load().variants
    card = read_checkpoint(Path(weights).expanduser()).card if weights and variants else None
    return card.task if card and card.task in variants else None


def for_task(part: Part, task: Task | None) -> Part:
    """The model plugin, with the class that serves that task."""
    architecture = part.load()
    if task in architecture.variants:
        return replace(part, target=architecture.variants[task])
    if (task and (task == "classification") != architecture.classifies) or task in _VARIED_TASKS:
        own = ["classification"] * architecture.classifies + list(architecture.variants)
        advice = f"Choose from: {listing(own)}." if own else "Leave out --task."
        raise PcxError(f"The {part} cannot be trained for {task}. {advice}")
    return part


def input_fields(
    model: Part, inputs: Sequence[str], kernels: Iterable[Part | None]
) -> tuple[Field, ...]:
    """Those that are named, and normals if a kernel asks for them."""
    fields, normal = parse_inputs(inputs), Field.parse("normal")
    if normal not in fields and any(map(uses_normals, filter(None, kernels))):
        fields += (normal,)
    if fields and not model.load().takes_fields:
        raise PcxError(f"The {model} takes only x, y and z. Leave out --inputs.")
    return fields


def save_model(model: Model, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a model from `load_model` or `train` as a checkpoint.

    Args:
        model: The model.
        path: The file to write, which usually ends in .safetensors.
        overwrite: Whether to replace a file that is there.

    Examples:
        >>> pcx.save_model(pcx.load_model(), "copy.safetensors")
    """
    if Path(path).exists() and not overwrite:
        raise PcxError(f"{path} exists. Choose another name, or pass overwrite=True.")
    write_checkpoint(Path(path), model.card, model.state_dict())


def find_preset(part: Part, name: str | None) -> Preset:
    presets: dict[str, Preset] = part.load().presets
    if (name := name or DEFAULT_PRESET) not in presets:
        raise unknown(f"{part.name} preset", name, presets)
    return presets[name]


def untrained_model(
    part: Part,
    card: ModelCard,
    kernel: Any,
    preset: str | None,
    options: Settings | None,
    registry: Registry,
) -> Trainable:
    values = {**find_preset(part, preset).options, **(options or {}).get(part.name, {})}
    chosen = _kernel_part(part, kernel, registry)
    card = with_kernel(card, chosen) if chosen else card
    return _build(part, card.replace(options=values), chosen)


def _kernel_part(part: Part, kernel: Any, registry: Registry) -> Part | None:
    default = part.load().default_kernel
    if default is None and kernel is not None:
        raise PcxError(f"The {part} takes no kernel. Leave out --kernel.")
    return registry.find("kernel", kernel or default) if default else None


def _build(part: Part, card: ModelCard, kernel: Part | None) -> Trainable:
    options = parse(part.load().Options, part.name, card.options)
    card = card.replace(options=options.model_dump(mode="json"))
    # The weights follow the host's seed, but its random stream is left where it was.
    with torch.random.fork_rng(devices=[]), part.guard("could not be built"):
        network: Trainable = part.load()(card, options, kernel)
    return network


def _demonstration(part: Part, kernel: Any, registry: Registry) -> Path:
    chosen = _kernel_part(part, kernel, registry)
    path: Path | None = part.load().demonstration(chosen and chosen.name)
    if path is None:
        what, flag = (f" with the {chosen}", f" --kernel {chosen.name}") if chosen else ("", "")
        raise PcxError(
            f"No trained weights come with {part.name}{what}. Make some with `pcx train --model "
            f"{part.name}{flag} --data DATA --out FILE`, and pass them as --weights."
        )
    return path


def _trained_model(
    part: Part,
    path: Path,
    kernel: Any,
    classes: int | Sequence[str] | None,
    options: Settings | None,
    registry: Registry,
) -> Trainable:
    card, tensors = _read(part, path)
    part = for_task(part, card.task) if card.task in part.load().variants else part
    if classes is not None:
        named = class_fields(classes)
        if named["classes"] != card.classes:
            raise PcxError(f"{path} has {card.classes} classes, not {named['classes']}.")
        if card.training and "class_names" in named:
            _check_order(path, card.class_names or (), named["class_names"])
        card = card.replace(**named)
    if part.load().default_kernel:
        chosen: Part | None = trained_kernel(card, path, kernel, registry)
        if kernel is None and chosen:
            card = card.replace(kernel=chosen.name)
    else:
        chosen = _kernel_part(part, kernel, registry)
    network = _build(part, _adjusted(part, card, options), chosen)
    expected = network.state_dict()
    shapes = [{name: tuple(t.shape) for name, t in side.items()} for side in (expected, tensors)]
    if misfits := sorted({name for name, _ in shapes[0].items() ^ shapes[1].items()}):
        raise PcxError(
            f"These weights of {path} are missing or do not fit the {part}: {listing(misfits, 4)}. "
            "If its code or its kernel's has changed, train it again."
        )
    network.load_state_dict(tensors)
    return network


def _check_order(path: Path, trained: Sequence[str], given: Sequence[str]) -> None:
    """Classes may be renamed, but a name that the checkpoint knows cannot move."""
    for position, name in enumerate(given):
        if name in trained and trained.index(name) != position:
            raise PcxError(
                f"{path} was trained with {name!r} as class {trained.index(name)}, and --classes "
                f"makes it class {position}. The checkpoint names its classes, and the data's are "
                "matched to them by name. Leave out --classes."
            )


def _read(part: Part, path: Path) -> tuple[ModelCard, Mapping[str, Tensor]]:
    checkpoint = read_checkpoint(path)
    if checkpoint.card is None:
        with part.guard(f"could not read {path}"):
            converted = {
                name: part.load().convert(own) for name, own in entries(checkpoint.tensors)
            }
        fits = {weights_digest(own.tensors): (name, own) for name, own in converted.items() if own}
        if len(fits) > 1:
            raise several_entries(path, [name for name, _ in fits.values()])
        if not fits:
            raise PcxError(
                f"{path} is neither a pcx checkpoint nor in a layout that {part.name} knows. Its "
                f"keys are {listing(checkpoint.tensors, 4)}. Make one with `pcx train`."
            )
        ((_, imported),) = fits.values()
        return imported.card.replace(weights=str(path)), checked_finite(imported.tensors, path)
    if (name := checkpoint.card.model) != part.name:
        raise PcxError(f"{path} holds the model {name!r}, not {part.name!r}. Use --model {name}.")
    return checkpoint.card, checkpoint.tensors


def _adjusted(part: Part, card: ModelCard, options: Settings | None) -> ModelCard:
    schema, asked = part.load().Options, (options or {}).get(part.name, {})
    trained = parse(schema, part.name, card.options)
    wanted = parse(schema, part.name, {**card.options, **asked})
    for key in asked.keys() - part.load().adjustable:
        if getattr(wanted, key) != getattr(trained, key):
            raise PcxError(
                f"These weights were trained with {part.name}.{key}={getattr(trained, key)}, and "
                "it cannot change afterwards. Set it in `pcx train`."
            )
    return card.replace(options=wanted.model_dump(mode="json"))
