"""The parameters of a function, from its signature."""

import inspect
import sys
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import partial
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from scheduler_core.definition.masking import looks_secret
from scheduler_core.definition.parameter_types import (
    BY_CLASS,
    UNTYPED,
    Parameter,
    ValueType,
    as_json,
    json_of,
    one_of,
)
from scheduler_core.definition.targets import is_celery, signature_of

_EMPTY = inspect.Parameter.empty


def function_parameters(
    names: Sequence[str], target: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[Parameter]:
    """`args` and `kwargs` are what the definition passes. Raises ValueError."""
    function = target
    if is_celery(target):
        function, args, kwargs = _celery_call(target, args, kwargs)
    declared = signature_of(function).parameters
    positional = [name for name, each in declared.items() if each.kind < each.VAR_POSITIONAL]
    passed = dict(zip(positional, args, strict=False)) | dict(kwargs)
    named = {n: p for n, p in declared.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in declared.values())
    found = []
    for name in names:
        if name not in named and not takes_any:
            raise ValueError(
                f"the function has no argument {name!r}; it has {', '.join(named) or 'none'}"
            )
        each = named.get(name) or inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
        position = positional.index(name) if name in positional[: len(args)] else None
        if each.kind is each.POSITIONAL_ONLY and position is None:
            raise ValueError(f"{name} can be passed only by position; move it behind the /")
        default = passed.get(name, each.default)
        parameter = _parameter(name, _annotation(function, each), default)
        found.append(
            parameter._replace(position=position, is_required=name in named and default is _EMPTY)
        )
    return found


def _celery_call(
    target: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, Sequence[Any], Mapping[str, Any]]:
    # A signature is a dictionary.
    if not isinstance(target, dict):
        return target.run, args, kwargs
    signature: Any = target
    if getattr(signature, "tasks", None) or signature.args or signature.immutable:
        raise ValueError("for Celery, give the task itself, or a signature made by .s(keyword=…)")
    return signature.type.run, args, {**signature.kwargs, **kwargs}


def _annotation(function: Any, declared: inspect.Parameter) -> Any:
    """Only this one is evaluated, as the others may name what exists for type checkers only."""
    if declared.annotation is _EMPTY:
        return _EMPTY
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    module = sys.modules.get(getattr(function, "__module__", ""))
    names = getattr(function, "__globals__", None) or getattr(module, "__dict__", {})
    try:
        alone = SimpleNamespace(__annotations__={"it": declared.annotation})
        hint = get_type_hints(alone, names)["it"]
    except NameError as error:
        raise ValueError(f"the annotation of {declared.name} cannot be read: {error}") from None
    return hint


def _parameter(name: str, hint: Any, default: Any) -> Parameter:
    if hint is _EMPTY:
        has_type = type(default) in BY_CLASS or isinstance(default, Enum)
        hint = type(default) if has_type else Any
    # What `type Region = ...` stands for.
    hint = getattr(hint, "__value__", hint)
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    takes_none = NoneType in options or default is None
    options = tuple(each for each in options if each is not NoneType)
    hint = float if set(options) == {int, float} else options[0] if len(options) == 1 else Any
    item = get_args(hint)[0] if get_origin(hint) in (list, Sequence) and get_args(hint) else None
    item_type = _type_of(item) if item else None
    is_list = item_type is not None and item_type.kind != "json" and item_type is not UNTYPED
    if not (value_type := item_type if is_list else _type_of(hint)):
        raise ValueError(
            f"{name} is a {getattr(hint, '__name__', hint)}, which a request cannot hold;"
            " take text, a number, a bool, a date, a Literal, an Enum, or a list of those"
        )
    is_hidden = looks_secret(name) and value_type.kind != "flag"
    shown = None if is_hidden or default is _EMPTY else as_json(default)
    return Parameter(name, value_type, shown, False, is_list, takes_none, is_hidden)


def _type_of(hint: Any) -> ValueType | None:
    hint = getattr(hint, "__supertype__", hint)
    origin = get_origin(hint) or hint
    if origin is Literal:
        return one_of(get_args(hint))
    if isinstance(origin, type) and issubclass(origin, Enum):
        return one_of(origin)
    if origin in (dict, Mapping, list, Sequence):
        return json_of(dict if origin in (dict, Mapping) else list)
    return UNTYPED if origin in (Any, object) else BY_CLASS.get(origin)
