"""Typed values from JSON that came from the queue, a runner or a server. A mismatch raises ValueError."""

from collections.abc import Mapping
from types import UnionType
from typing import Any, get_args, get_origin


def field(data: Any, name: str, kind: Any) -> Any:
    """One field of a JSON object."""
    return decode(decode(data, dict).get(name), kind, name)


def decode(value: Any, kind: Any, name: str = "the message") -> Any:
    """`value` as `kind`: a plain type, `X | None`, `tuple[X, ...]`, `Mapping[str, X]` or a NamedTuple."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else decode(value, arguments[0], name)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(decode(item, arguments[0], name) for item in value)
    if origin is Mapping and isinstance(value, dict):
        return {key: decode(item, arguments[1], key) for key, item in value.items()}
    if hasattr(kind, "_fields") and isinstance(value, dict):
        wanted = [key for key in kind._fields if key in value or key not in kind._field_defaults]
        return kind(**{key: field(value, key, kind.__annotations__[key]) for key in wanted})
    if type(value) is not kind or (kind is int and not 0 <= value < 2**53):
        raise ValueError(f"{name} is missing, out of range or of the wrong type")
    return value
