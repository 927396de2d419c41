"""A key for each of a task's hooks, which stays the same when a deploy adds or removes others."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from hashlib import blake2b
from types import CodeType

from scheduler_core.definition.targets import callable_name
from scheduler_core.definition.task import Hook


def by_key(hooks: Sequence[Hook]) -> dict[str, Hook]:
    """In their order. A key is a digest, because a ping's URL is a secret."""
    names = [
        (hook.stage, callable_name(hook.target) if hook.kind == "call" else str(hook.target))
        for hook in hooks
    ]
    seen: Counter[str] = Counter()
    keyed = {}
    for hook, name in zip(hooks, names, strict=True):
        # A function is known by its name if it has one of its own, so that it may be edited.
        is_named = names.count(name) == 1 and not name[1].endswith("<lambda>")
        identity = ascii((name, None if is_named else _traits(hook.target)))
        seen[identity] += 1
        keyed[blake2b(f"{identity}{seen[identity]}".encode(), digest_size=8).hexdigest()] = hook
    return keyed


def _traits(value: object, depth: int = 6) -> object:
    """What tells two callables of one name apart, and is the same in every process."""
    if isinstance(value, str | bytes | int | float | None):
        return value
    parts: list[object] = []
    if isinstance(value, tuple):
        parts = list(value)
    elif isinstance(value, partial):
        parts = [value.func, value.args, tuple(value.keywords.items())]
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, value.co_consts]
    elif hasattr(value, "__code__"):
        parts = [value.__code__, getattr(value, "__defaults__", None)]
        for cell in getattr(value, "__closure__", None) or ():
            with suppress(ValueError):
                parts.append(cell.cell_contents)
    return [_traits(part, depth - 1) for part in parts] if depth else None
