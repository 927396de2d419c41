"""What keeps an app from being forked, and which library is behind it."""

import gc
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

# Each step up from an object to those that hold it is a pass over all objects.
_MOST_STEPS, _MOST_HOLDERS = 6, 50


class Obstacle(NamedTuple):
    """Something that the import of the app did, such as "starts the thread X"."""

    action: str
    # Looks for the object that it left behind, which only the words need.
    find_thing: Callable[[], object] = lambda: None

    def __str__(self) -> str:
        if library := _library_behind(self.find_thing()):
            return f"{library} {self.action} when the app is imported"
        return f"the app {self.action} when it is imported"


def is_library(module: str) -> bool:
    """Installed, and not part of Python."""
    return "-packages/" in (getattr(sys.modules.get(module), "__file__", None) or "")


def _library_behind(thing: object) -> str | None:
    """The nearest code, other than Python's own, that made it or holds it."""
    things = [] if thing is None else [thing]
    for _ in range(_MOST_STEPS):
        for module in map(_module_of, things):
            package = module.partition(".")[0]
            if package == "scheduler_core" or package in sys.stdlib_module_names:
                continue
            # What Flask holds, such as the configuration, is the app's.
            return package if is_library(module) and package != "flask" else None
        searched = tuple(each for each in things if not _is_namespace(each))[:_MOST_HOLDERS]
        holders = gc.get_referrers(*searched) if searched else []
        things = [each for each in holders if each is not things and each is not searched]
    return None


def _module_of(thing: Any) -> str:
    if _is_namespace(thing):
        return str(thing.get("__name__"))
    # Not isinstance(), which would make a proxy look for its object.
    is_definition = type(thing) is FunctionType or issubclass(type(thing), type)
    return str((thing if is_definition else type(thing)).__module__)


def _is_namespace(thing: Any) -> bool:
    return type(thing) is dict and "__spec__" in thing
