"""Builders on which a misspelt method, or a wrong argument, makes only that chain invalid.

A `define` function gets them only after such a call has made it raise. So `hasattr` and `getattr`
with a default work as on any object, and a sound schedule pays nothing.
"""

import inspect
from difflib import get_close_matches
from functools import cache
from typing import Any

from scheduler_core.definition.builders import Chain
from scheduler_core.definition.chain import checked

_METHODS = [name for name in dir(Chain) if not name.startswith("_")]


def with_wrong_call(misspelt: frozenset[str] | None, error: Exception) -> frozenset[str] | None:
    """The names to tolerate from now on. Unchanged if that could not prevent this error."""
    if isinstance(error, AttributeError) and isinstance(error.obj, Chain) and error.name:
        return (misspelt or frozenset()) | {error.name}
    return misspelt or frozenset() if isinstance(error, TypeError) else misspelt


@cache
def tolerant(builder: type, misspelt: frozenset[str]) -> type:
    members: dict[str, Any] = {name: _missing(name) for name in misspelt}
    for name in _METHODS:
        if inspect.unwrap(method := getattr(builder, name)) is method:
            members[name] = checked(method)
    return type(builder.__name__, (builder,), {"__slots__": (), **members})


def _missing(name: str) -> property:
    def mark_invalid(chain: Chain) -> Any:
        close = get_close_matches(name, _METHODS, n=1)
        hint = f"; did you mean {close[0]}()?" if close else ""
        chain._mark_invalid(f"there is no method {name}(){hint}")
        return lambda *_, **__: chain

    return property(mark_invalid)
