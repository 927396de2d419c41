"""`app.logger.info(...)` in a run, which under Python's default level would print nothing."""

import logging

from flask import Flask

from scheduler_core.running.streams import is_console, log_handlers


def show_info(app: Flask) -> None:
    """Let the app's own INFO records into the run's log, unless the app has chosen a level.

    For a process that ends with the run. Libraries stay quiet: their records hold URLs and SQL.
    """
    root, package = logging.root, app.name.partition(".")[0]
    own = logging.getLogger(package)
    if app.debug or own.level or root.handlers or root.level != logging.WARNING:
        return

    def is_added(record: logging.LogRecord) -> bool:
        """Whether the record exists only because of the level that is set below."""
        logger = logging.getLogger(record.name)
        while not logger.level and logger.parent:
            logger = logger.parent
        return logger is own and own.level == logging.INFO and record.levelno < logging.WARNING

    def set_root_level(level: int | str) -> None:
        # As a command's --verbose does. From then on the choice is the app's.
        own.setLevel(logging.NOTSET)
        logging.Logger.setLevel(root, level)

    own.setLevel(logging.INFO)
    root.setLevel = set_root_level  # type: ignore[method-assign]
    for handler in log_handlers():
        # A handler that mails or files each record must not get more of them than from a shell.
        if not is_console(getattr(handler, "stream", None)):
            handler.addFilter(lambda record: not is_added(record))
    # It serves the loggers of the app's modules, which have no handler.
    if fallback := logging.lastResort:
        fallback.filters = [lambda record: record.levelno >= logging.WARNING or is_added(record)]
        fallback.setLevel(logging.INFO)
