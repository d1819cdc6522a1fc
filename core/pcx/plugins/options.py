"""Every part's settings are a pydantic class that rejects unknown keys."""

import inspect
from collections.abc import Collection, Mapping
from types import UnionType
from typing import Any, Protocol, TypeVar, Union, get_args, get_origin, runtime_checkable

import pydantic

from pcx.base.errors import PcxError, listing, unknown
from pcx.plugins.parts import Part

Settings = Mapping[str, Mapping[str, Any]]
"""Option values by the name of their part, such as `{"entropy": {"gamma": 0.15}}`."""


class Options(pydantic.BaseModel):
    """The base of a part's `Options`. A docstring under a field is its help text.

    Examples:
        >>> class Mine(pcx.Options):
        ...     sizes: tuple[int, ...] = (8,)
        >>> Mine(sizes="16,32").sizes
        (16, 32)
    """

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """`help()` shows only a class's own docstring, so the options are added to that."""
        lines = [
            f"    {name}: {' '.join((field.description or '').split())}"
            for name, field in cls.model_fields.items()
        ]
        cls.__doc__ = "\n".join([inspect.cleandoc(cls.__doc__ or ""), "", "Attributes:", *lines])

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _split_lists(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        """Let `a,b`, `[a, b]` and a lone value stand for a list."""
        if not _takes_list(cls.model_fields[str(info.field_name)].annotation):
            return value
        if isinstance(value, str):
            return [item.strip(" \"'") for item in value.strip("[]()").split(",") if item.strip()]
        return [value] if isinstance(value, int | float) else value


@runtime_checkable
class HasOptions(Protocol):
    Options: type["Options"]


_Parsed = TypeVar("_Parsed", bound=Options)


def _takes_list(annotation: Any) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        return any(map(_takes_list, get_args(annotation)))
    return get_origin(annotation) in (list, tuple)


def parse(schema: type[_Parsed], owner: str, values: Mapping[str, Any]) -> _Parsed:
    """Validate `values`, or raise an error that names the option as `owner.option`."""
    for key in values:
        if key not in schema.model_fields:
            raise unknown(f"{owner} option", key, schema.model_fields)
    try:
        return schema.model_validate(values)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        where = "".join(f".{key}={first['input']!r}" for key in first["loc"][:1])
        raise PcxError(f"Bad option {owner}{where}: {first['msg']}.") from None


def options_of(part: Part, settings: Settings | None) -> Options:
    """A part's validated options. One that declares no `Options` takes none.

    Args:
        part: A part, as a `Registry` finds it.
        settings: Option values by the name of their part.

    Returns:
        An instance of the part's `Options`.

    Examples:
        >>> lime = pcx.Registry().find("interpreter", "lime")
        >>> pcx.options_of(lime, {"lime": {"patches": "8"}}).patches
        8
    """
    schema = target.Options if isinstance(target := part.load(), HasOptions) else Options
    return parse(schema, part.name, (settings or {}).get(part.name, {}))


def reject_strays(settings: Settings | None, in_use: Collection[str]) -> None:
    """Refuse settings that would silently do nothing."""
    for name in settings or {}:
        if name not in in_use:
            raise PcxError(
                f"There are options for {name!r}, which is not part of this run. "
                f"Its parts are: {listing(in_use, 40)}."
            )
