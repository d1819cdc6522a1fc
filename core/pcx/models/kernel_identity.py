"""Makes sure that a checkpoint runs with the kernel that it was trained with."""

from pathlib import Path
from typing import Any

from pcx.base.errors import PcxError
from pcx.contracts.card import ModelCard
from pcx.nn.convolution.probe import same_signature, signature
from pcx.plugins.parts import Part
from pcx.plugins.registry import Registry


def with_kernel(card: ModelCard, kernel: Part) -> ModelCard:
    return card.replace(
        kernel=kernel.name,
        kernel_distribution=kernel.distribution,
        kernel_signature=signature(kernel),
    )


def trained_kernel(card: ModelCard, path: Path, asked: Any, registry: Registry) -> Part:
    """The kernel that the user gave, or else the registered one that the card names."""
    chosen = _registered(card, path, registry) if asked is None else registry.find("kernel", asked)
    # Converted weights have no signature, and were made for the installed kernel of that name.
    expected = card.kernel_signature or signature(_registered(card, path, Registry()))
    if same_signature(expected, signature(chosen)):
        return chosen
    if asked is None and card.kernel_signature and (renamed := _renamed(card, registry)):
        return renamed
    if chosen.name != card.kernel:
        raise PcxError(
            f"{path} was trained with the kernel {card.kernel!r}, not {chosen.name!r}. Leave out "
            "--kernel, or train weights for it with `pcx train --kernel ...`."
        )
    origin = card.kernel_distribution or "your own code"
    raise PcxError(
        f"The {chosen} does not compute what the kernel {card.kernel!r} from {origin} did when "
        f"{path} was trained. Give that code as --kernel, or train new weights with `pcx train`."
    )


def _renamed(card: ModelCard, registry: Registry) -> Part | None:
    """The kernel that its package now offers under another name."""
    for part in registry.parts("kernel") if card.kernel_distribution else ():
        is_sibling = part.distribution == card.kernel_distribution
        if is_sibling and same_signature(card.kernel_signature, signature(part)):
            return part
    return None


def _registered(card: ModelCard, path: Path, registry: Registry) -> Part:
    """The card is a stranger's text, so it is only ever compared with the registered names."""
    named = [part for part in registry.parts("kernel") if part.name == card.kernel]
    own = [part for part in named if part.distribution == card.kernel_distribution]
    if own or named:
        return own[0] if own else registry.named("kernel", named[0].name)
    need = f"{path} needs the kernel {card.kernel!r}"
    if card.kernel_distribution:
        raise PcxError(f"{need}, from the package {card.kernel_distribution!r}. Install that.")
    raise PcxError(
        f"{need}, which came from a file or a function. A checkpoint holds no code, so name it "
        "again: --kernel FILE.py:NAME, or kernel=... in Python."
    )
