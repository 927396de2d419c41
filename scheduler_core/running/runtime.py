"""What a supervisor and its children work with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from flask import Flask

from scheduler_core.clock import Clock
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.running.boot import Boot
from scheduler_core.settings import Settings
from scheduler_core.store.database import Store
from scheduler_core.store.records import Run

T = TypeVar("T")
# Work that the supervisor's loop advances in turns. It yields when it has to wait, and may say
# for how many seconds at most.
Steps = Generator[float | None, None, T]


@dataclass
class Runtime(ABC):
    app: Flask
    settings: Settings
    clock: Clock
    store: Store
    boot: Boot

    @property
    @abstractmethod
    def tasks(self) -> TaskSet: ...


class Order(NamedTuple):
    """What a child does: `function(runtime, *args)`, which returns its exit code. Pickled."""

    function: Callable[..., int]
    args: tuple[Any, ...]


class Reporter:
    """Hears what a supervisor does. This one keeps it to itself."""

    def recorded(self, run: Run) -> None:
        """A run ended, or slots were skipped or missed."""

    def said(self, text: str) -> None:
        """A hook or a condition printed this."""

    def warning(self, message: str) -> None:
        """Something went wrong around a task."""
