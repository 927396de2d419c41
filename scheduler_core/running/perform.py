"""Doing the work of a `command`, `call` or `job` task in this process."""

import asyncio
import inspect
import sys
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

import click
from flask import Flask

from scheduler_core.definition.targets import is_celery
from scheduler_core.definition.task import Task
from scheduler_core.errors import NotFoundError
from scheduler_core.running.commands import script_info, top_command
from scheduler_core.running.runtime import Runtime
from scheduler_core.running.surroundings import Surroundings


def perform_order(runtime: Runtime, name: str, around: Surroundings, job_id: str | None) -> int:
    # A fresh interpreter reads the definitions anew, and may find others.
    task = runtime.tasks.get(name)
    if task is None or task.error:
        print(task.error if task else f"{name} is no longer defined", file=sys.stderr)
        return 1
    around.enter()
    if _is_celery_job(task):
        from scheduler_core.integrations.queues.celery_tasks import act_as_worker

        act_as_worker(task, stores_result=job_id is not None)
    return perform(runtime.app, task, job_id)


def perform(app: Flask, task: Task, job_id: str | None = None) -> int:
    """Returns the exit code. What a callable returns is no part of it."""
    try:
        with app.app_context():
            if task.kind == "command":
                _invoke_command(app, task)
            elif _is_celery_job(task):
                from scheduler_core.integrations.queues.celery_tasks import apply

                apply(task, job_id)
            else:
                call(task.target, *task.args, **task.kwargs)
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return request.code or 0
        print(request.code, file=sys.stderr)
        return 1
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_next and trace.tb_frame.f_code.co_filename == __file__:
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        return 1
    return 0


def _is_celery_job(task: Task) -> bool:
    return task.kind == "job" and is_celery(task.target)


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a plain or an `async` function to its end."""
    result = function(*args, **kwargs)
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError("it is a generator, so calling it does none of its work")
    return asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _invoke_command(app: Flask, task: Task) -> None:
    command: click.Command | None
    if isinstance(task.target, click.Command):
        command, arguments = task.target, list(task.args)
    else:
        name, *arguments = task.target
        command = top_command(app, name)
    if command is None:
        raise NotFoundError(f"there is no command {task.target[0]!r}")
    # In standalone mode, so that a command's return value is not taken for an exit code.
    command.main(arguments, prog_name=f"flask {command.name}", obj=script_info(app))
