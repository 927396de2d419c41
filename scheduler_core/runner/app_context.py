"""The one app context in which a child does the app's work.

From a shell, the launcher opens a context, the command runs in it, and it is torn down once. A
child takes that same context over, so `g` and the teardown functions behave as they do there.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click
from flask import Flask
from flask.ctx import AppContext

from scheduler_core.system.flask_command import FlaskCommand


def take_launcher_cleanup(flask_command: FlaskCommand) -> ExitStack:
    """All that the launcher would close after its command. The caller closes it instead."""
    cleanup = ExitStack()
    for context in _launcher_contexts(flask_command):
        for is_sync, callback in _callbacks(context._exit_stack.pop_all()):
            cleanup._push_exit_callback(callback, is_sync)  # type: ignore[attr-defined]
    return cleanup


def launcher_has_cleanup(flask_command: FlaskCommand) -> bool:
    """Whether the launcher closes anything but app contexts, which forked runs would share."""
    stacks = (context._exit_stack for context in _launcher_contexts(flask_command))
    return not all(_is_app_context(callback) for s in stacks for _, callback in _callbacks(s))


@contextmanager
def app_context(app: Flask, cleanup: ExitStack) -> Iterator[None]:
    with cleanup:
        if not any(_is_app_context(callback) for _, callback in _callbacks(cleanup)):
            cleanup.enter_context(app.app_context())
        try:
            yield
        except (SystemExit, click.exceptions.Exit) as request:
            # A teardown function that is given an exception rolls back.
            if not (request.code if isinstance(request, SystemExit) else request.exit_code):
                cleanup.close()
            raise


def _launcher_contexts(flask_command: FlaskCommand) -> list[click.Context]:
    """Outermost first."""
    contexts, context = [], flask_command.context if flask_command.program else None
    while context:
        contexts.append(context)
        context = context.parent
    return contexts[::-1]


def _callbacks(stack: ExitStack) -> Any:
    return stack._exit_callbacks  # type: ignore[attr-defined]


def _is_app_context(callback: object) -> bool:
    return isinstance(getattr(callback, "__self__", None), AppContext)
