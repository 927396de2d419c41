"""What every chain of builder calls is recorded in."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, cast

from scheduler_core.definition.combine_timing import Fault, Term

_Method = TypeVar("_Method", bound=Callable[..., Any])


class ChainBase:
    """One level of settings: a task's own, a group's or the defaults."""

    __slots__ = ("_settings", "_terms")

    def __init__(self) -> None:
        # By the name of the Task field that each becomes.
        self._settings: dict[str, Any] = {}
        self._terms: tuple[Term, ...] = ()

    def _set(self, field: str, value: object, word: str) -> Self:
        if self._settings.setdefault(field, value) != value:
            self._refuse(f"{word}() is given two different values; keep one")
        return self

    def _add(self, field: str, *values: object) -> Self:
        self._settings[field] = (*self._settings.get(field, ()), *values)
        return self

    def _go_on_with(self, other: "ChainBase") -> Self:
        """As if the other chain had been written on this one."""
        for field, value in other._settings.items():
            if isinstance(value, tuple):
                self._add(field, *value)
            elif isinstance(value, dict):
                self._settings[field] = self._settings.get(field, {}) | value
            else:
                self._set(field, value, field)
        return self._time(*other._terms)

    def _time(self, *terms: Term) -> Self:
        self._terms += terms
        return self

    def _refuse(self, problem: str) -> Self:
        self._settings.setdefault("error", problem)
        return self

    def _refuse_timing(self, problem: str) -> Self:
        return self._time(Fault(problem))


def _guard(refuse: Callable[[ChainBase, str], ChainBase]) -> Callable[[_Method], _Method]:
    def decorate(method: _Method) -> _Method:
        @wraps(method)
        def guarded(self: ChainBase, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return method(self, *args, **kwargs)
            except (ValueError, TypeError) as error:
                cause = str(error).removeprefix(f"{method.__qualname__}() ")
                return refuse(self, f"{method.__name__}(): {cause}")

        return cast(_Method, guarded)

    return decorate


# A bad value makes its task invalid. Raising would take down the app that is being imported.
checked = _guard(ChainBase._refuse)
checked_timing = _guard(ChainBase._refuse_timing)
