"""A Python child's standard output and error, however the app has wrapped them."""

import io
import logging
import os
import sys
from contextlib import suppress
from functools import partial
from typing import Any


def log_handlers() -> list[logging.Handler]:
    references = logging._handlerList  # type: ignore[attr-defined]
    return [handler for reference in references if (handler := reference())]


def standard_streams() -> list[Any]:
    """The app's and the original ones, with what each of them wraps, outermost first."""
    found = [sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__]
    found += [stream for handler in log_handlers() if is_console(stream := _inside(handler))]
    for stream in found:
        if (inner := _inside(stream)) is not None and len(found) < 100:
            found.append(inner)
    return [stream for stream in found if stream is not None]


def is_console(stream: Any) -> bool:
    try:
        return leads_to_console(stream.fileno())
    except (OSError, ValueError, TypeError, AttributeError):
        return False


def leads_to_console(fd: int) -> bool:
    """Whether it is standard output or error, or a second way there, as /dev/stdout is."""
    return fd in (1, 2) or any(os.path.sameopenfile(fd, standard) for standard in (1, 2))


def console_streams() -> list[Any]:
    return list(filter(is_console, standard_streams()))


def unbuffer(streams: list[Any]) -> None:
    """So that a log is live, in order, and whole after a kill.

    The streams are changed in place, because log handlers and the app hold on to them.
    """
    for stream in streams:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(write_through=True)
            # Logs are read as UTF-8, whatever the locale.
            if (stream.encoding, stream.errors) != ("utf-8", "backslashreplace"):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        elif isinstance(stream, io.BufferedWriter):
            stream.write = partial(_write_through, stream)  # type: ignore[method-assign]


def open_streams() -> None:
    sys.stdin = sys.__stdin__
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(
            io.FileIO(fd, "w", closefd=False), "utf-8", "backslashreplace", write_through=True
        )
        for fd in (1, 2)
    )


def _inside(wrapper: object) -> Any:
    for name in ("stream", "buffer"):
        with suppress(AttributeError, ValueError):
            return getattr(wrapper, name)
    return None


def _write_through(buffer: io.BufferedWriter, data: bytes) -> int:
    count = io.BufferedWriter.write(buffer, data)
    buffer.flush()
    return count
