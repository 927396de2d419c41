"""The base of every builder. It records the calls of a chain, such as `.daily().timeout("1h")`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, cast

from scheduler_core.definition.timing_terms import InvalidTerm, Term
from scheduler_core.text import message_of

_Method = TypeVar("_Method", bound=Callable[..., Any])


class ChainBase:
    """One level of settings: a task's own, a group's or the defaults."""

    __slots__ = ("_settings", "_terms")

    def __init__(self) -> None:
        # By the name of the Task field that each becomes.
        self._settings: dict[str, Any] = {}
        self._terms: tuple[Term, ...] = ()

    def _set(self, field: str, value: object, method: str) -> Self:
        if self._settings.setdefault(field, value) != value:
            self._mark_invalid(f"{method}() is given two different values; keep one")
        return self

    def _add(self, field: str, *values: object) -> Self:
        self._settings[field] = (*self._settings.get(field, ()), *values)
        return self

    def _extend(self, other: "ChainBase") -> Self:
        """Add the other chain's calls, as if they had been made on this one."""
        for field, value in other._settings.items():
            if isinstance(value, tuple):
                self._add(field, *value)
            elif isinstance(value, dict):
                self._settings[field] = self._settings.get(field, {}) | value
            else:
                self._set(field, value, field)
        return self._add_timing(*other._terms)

    def _add_timing(self, *terms: Term) -> Self:
        self._terms += terms
        return self

    def _mark_invalid(self, problem: str) -> Self:
        self._settings.setdefault("error", problem)
        return self

    def _mark_timing_invalid(self, problem: str) -> Self:
        return self._add_timing(InvalidTerm(problem))


def _guard(on_error: Callable[[ChainBase, str], ChainBase]) -> Callable[[_Method], _Method]:
    def decorate(function: _Method) -> _Method:
        @wraps(function)
        def guarded(self: ChainBase, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return function(self, *args, **kwargs)
            except Exception as error:
                cause = message_of(error).removeprefix(f"{function.__qualname__}() ")
                return on_error(self, f"{function.__name__}(): {cause}")

        return cast(_Method, guarded)

    return decorate


# A bad value makes its task invalid. Raising would take down the app that is being imported.
checked = _guard(ChainBase._mark_invalid)
checked_timing = _guard(ChainBase._mark_timing_invalid)
