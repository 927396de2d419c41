"""`app.logger.info(...)` in a run, which under Python's default level would print nothing."""

import logging
from typing import Any

from flask import Flask

from scheduler_core.runner.streams import is_console


class _Level(int):
    """Equal to a level that the app may set, and yet told apart from it."""


_OUR_LEVEL = _Level(logging.INFO)


def log_info_records(app: Flask) -> None:
    """Let the app's own INFO records into the run's log, unless the app has chosen a level.

    For a process that ends with the run. Libraries stay quiet: their records hold URLs and SQL.
    """
    root, package = logging.root, app.name.partition(".")[0]
    own = logging.getLogger(package)
    if app.debug or own.level or root.handlers or root.level != logging.WARNING:
        return

    def is_added(record: logging.LogRecord) -> bool:
        """Whether the record exists only because of the level that is set here."""
        level = logging.getLogger(record.name).getEffectiveLevel()
        return level is _OUR_LEVEL and record.levelno < logging.WARNING

    def passes(handler: logging.Handler, record: logging.LogRecord) -> Any:
        if handler is logging.lastResort:
            # It serves the loggers of the app's modules, which have no handler.
            return record.levelno >= logging.WARNING or is_added(record)
        # A handler that mails or files each record must not get more of them than from a shell.
        if is_added(record) and not is_console(getattr(handler, "stream", None)):
            return False
        return logging.Filterer.filter(handler, record)

    def set_root_level(level: int | str) -> None:
        # As a command's --verbose does. From then on the choice is the app's.
        if own.level is _OUR_LEVEL:
            own.setLevel(logging.NOTSET)
        logging.Logger.setLevel(root, level)

    own.setLevel(_OUR_LEVEL)
    root.setLevel = set_root_level  # type: ignore[method-assign]
    # On the class, for the handlers that the task adds too.
    logging.Handler.filter = passes  # type: ignore[assignment]
    if logging.lastResort:
        logging.lastResort.setLevel(logging.INFO)
