"""A bar on the last line of a terminal, which gives way to the output above it."""

import os
import sys
from contextlib import suppress
from typing import Self

import click

from scheduler_core.store.models import Progress

_WIDTH = 20
_CLEAR_LINE = "\r\x1b[K"


class ProgressBar:
    """Where standard error is no terminal, it prints nothing."""

    def __init__(self) -> None:
        self.is_shown = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._line = self._drawn = ""
        self._is_mid_line = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._draw("")

    def show(self, progress: Progress | None) -> None:
        self._line = _render(progress) if progress and self.is_shown else ""
        self._draw("" if self._is_mid_line else self._line)

    def print(self, text: str, *, err: bool = False) -> None:
        self._draw("")
        with suppress(OSError):
            click.echo(text, nl=False, err=err)
        if text and (err or sys.stdout.isatty()):
            self._is_mid_line = not text.endswith("\n")
        self._draw("" if self._is_mid_line else self._line)

    def _draw(self, line: str) -> None:
        if line != self._drawn:
            self._drawn = line
            with suppress(OSError):
                click.echo(_CLEAR_LINE + line, nl=False, err=True)


def _render(progress: Progress) -> str:
    from wcwidth import wcswidth

    line = str(progress)
    if (percent := progress.percent) is not None:
        line = f"[{'#' * (percent * _WIDTH // 100):-<{_WIDTH}}] {percent:3}% {line}"
    # A line that wraps could not be cleared.
    columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    while wcswidth(line) >= columns:
        line = line[:-1]
    return line
