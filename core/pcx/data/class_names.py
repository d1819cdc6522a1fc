"""How the names of classes are compared and ordered."""

import re
from collections.abc import Iterable, Sequence


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort class names by their number if all are numbers, and else as text.

    Args:
        names: The names.

    Returns:
        The sorted names.

    Examples:
        >>> pcx.in_natural_order(["10", "9"])
        ['9', '10']
    """
    ordered = sorted(names)
    return sorted(ordered, key=int) if are_numbers(ordered) else ordered


def are_numbers(names: Sequence[str] | None) -> bool:
    return bool(names) and all(name.isdecimal() and len(name) < 18 for name in names or ())


def numbered_names(classes: int) -> tuple[str, ...]:
    return tuple(f"class {label}" for label in range(classes))


def known_classes(names: Sequence[str]) -> dict[str, int]:
    """Each class by its name, and by the `plain` form of its name."""
    known = {plain(name): label for label, name in enumerate(names)}
    return known | {name: label for label, name in enumerate(names)}


def class_numbers(names: Iterable[str], among: Sequence[str]) -> list[int]:
    """Each name's position among a model's classes, or −1 if it is none of them."""
    known = known_classes(among)
    return [known.get(name, known.get(plain(name), -1)) for name in names]


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()
