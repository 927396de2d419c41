"""The `flask schedule` processes that `work` and `serve` start, and pass their stop signals to."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import FrameType
from typing import Generic, TypeVar

from flask import Flask

from scheduler_core.settings import Settings
from scheduler_core.system.flask_command import FlaskCommand
from scheduler_core.system.processes import stop_signals

Label = TypeVar("Label")


class ChildGroup(Generic[Label]):
    """From the moment that it is made, it handles this process's SIGTERM, SIGINT and SIGHUP."""

    def __init__(self, app: Flask, flask_command: FlaskCommand, settings: Settings) -> None:
        self._directory = flask_command.deploy_safe_directory
        self._flask = flask_command.deploy_safe_arguments(app, settings.app)
        # Without what `flask` took from .env, so that each child reads that file anew.
        self._environment = flask_command.environment(self._directory)
        self._running: dict[int, tuple[Label, subprocess.Popen[bytes]]] = {}
        self.is_stopping = False
        for number in stop_signals():
            signal.signal(number, self.stop)

    @property
    def is_empty(self) -> bool:
        return not self._running

    def start(
        self,
        label: Label,
        arguments: Sequence[str],
        pass_fds: Sequence[int] = (),
        stderr: int | None = None,
    ) -> None:
        child = subprocess.Popen(
            [*self._flask, "schedule", *arguments],
            stdin=subprocess.DEVNULL,
            stderr=stderr,
            cwd=self._directory,
            env=self._environment,
            pass_fds=pass_fds,
            # A terminal's Ctrl-C is to reach each child once, through us.
            start_new_session=True,
        )
        self._running[child.pid] = label, child
        if self.is_stopping:
            os.kill(child.pid, signal.SIGTERM)

    def ended(self) -> Iterator[tuple[Label, int]]:
        """The children that have ended since the last call, with their exit codes."""
        with suppress(ChildProcessError):
            # Not only our own: process 1 of a container inherits every orphan.
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                if found[0] in self._running:
                    label, child = self._running.pop(found[0])
                    child.returncode = os.waitstatus_to_exitcode(found[1])
                    yield label, child.returncode

    def terminate(self, label: Label) -> None:
        for pid, (its_label, _) in self._running.items():
            if its_label is label:
                os.kill(pid, signal.SIGTERM)

    def kill(self, label: Label) -> None:
        """End that child at once, with the processes that it has started."""
        for pid, (its_label, _) in self._running.items():
            if its_label is label:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)

    def stop(self, number: int = signal.SIGTERM, _frame: FrameType | None = None) -> None:
        """SIGTERM gives runs their grace period. A second Ctrl-C stops them at once."""
        at_once = self.is_stopping and number == signal.SIGINT
        self.is_stopping = True
        for pid in list(self._running):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGINT if at_once else signal.SIGTERM)
