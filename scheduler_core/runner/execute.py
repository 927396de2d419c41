"""Executing a `command`, `call` or `job` task, inside its child process."""

import asyncio
import inspect
import os
import sys
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import copy
from functools import wraps
from typing import Any, NamedTuple

import click

from scheduler_core.definition.masking import mask
from scheduler_core.definition.targets import command_line, is_celery
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import InputError
from scheduler_core.reasons import Cause
from scheduler_core.run_context import secrets_of_current_run, set_current_run
from scheduler_core.runner.app_context import app_context, take_launcher_cleanup
from scheduler_core.runner.app_logger import log_info_records
from scheduler_core.runner.environment import RunEnvironment, context_of
from scheduler_core.runner.error_file import ErrorFile, summarise
from scheduler_core.runner.parameters import as_if_typed, with_arguments
from scheduler_core.runner.progress import ProgressFile
from scheduler_core.runner.stopping import unwinding_on_sigterm
from scheduler_core.store.models import Run
from scheduler_core.system.find_command import Commands


class Exit(NamedTuple):
    code: int
    # What it raised, in one line that holds no secret.
    error: str | None = None


def execute_in_child(engine: Engine, run: Run, env: RunEnvironment, spool: str) -> int:
    name, error_file, progress_file = run.name, ErrorFile(spool), ProgressFile(spool)
    # A fresh interpreter reads the definitions anew, and may find others.
    task = engine.tasks_with(name).get(name)
    if task is None or task.error:
        problem = str(task.error) if task else f"{name} is no longer defined"
        print(problem, file=sys.stderr)
        error_file.write(Cause.start_failed.words(error=problem))
        return 1
    if env.user:
        error_file.open()
        progress_file.open()
    # It stays set for the task's threads and `atexit` functions.
    set_current_run(context_of(task, run), progress_file.report)
    env.enter()
    if _is_celery_job(task):
        from scheduler_core.runner.celery_task import act_as_worker

        act_as_worker(task, stores_result=run.job_id is not None)
    log_info_records(engine.app)
    sys.argv = sys.argv[:1]
    pid = os.getpid()
    with unwinding_on_sigterm():
        code, error = execute(engine, task, run, take_launcher_cleanup(engine.flask_command))
        # A process that the task forked may come this way too.
        if error and os.getpid() == pid:
            error_file.write(error)
        return code


def execute(engine: Engine, task: Task, run: Run, cleanup: ExitStack) -> Exit:
    """What a callable returns is no part of its exit code."""
    values: dict[str, Any] = {}
    if run.params:
        from scheduler_core.definition.parameters.values import read_params

        try:
            values = read_params(task, run.all_params)
        except InputError as error:
            print(error, file=sys.stderr)
            return Exit(1, Cause.start_failed.words(error=str(error).rstrip(".")))
        task = task if task.kind == "command" else with_arguments(task, values)
    context = app_context(engine.app, cleanup)
    try:
        if task.kind == "command":
            _invoke_command(engine, task, values, context)
            return Exit(0)
        with context:
            if _is_celery_job(task):
                from scheduler_core.runner.celery_task import apply

                _require_work_done(apply(task, run.job_id))
            else:
                call(task.target, *task.args, **task.kwargs)
    except SystemExit as request:
        if not isinstance(request.code, int | None):
            print(request.code, file=sys.stderr)
            return Exit(1, summarise(engine, task, request))
        if not request.code:
            return Exit(0)
        raised = summarise(engine, task, request.__cause__) if request.__cause__ else None
        # A process keeps only the lowest byte, and a failure must not become 0 by that.
        return Exit(request.code % 256 or 1, raised)
    except BaseException as error:
        report_uncaught(error)
        return Exit(1, summarise(engine, task, error))
    return Exit(0)


def report_uncaught(error: BaseException) -> None:
    """As Python does before it exits, which is how error trackers learn of it."""
    trace = error.__traceback__
    while trace and trace.tb_next and trace.tb_frame.f_code.co_filename == __file__:
        trace = trace.tb_next
    if (secrets := secrets_of_current_run()) and sys.excepthook is sys.__excepthook__:
        printed = "".join(traceback.format_exception(error.with_traceback(trace)))
        sys.stderr.write(mask(printed, secrets))
        return
    try:
        sys.excepthook(type(error), error.with_traceback(trace), trace)
    except BaseException as failure:
        traceback.print_exception(failure)


def _is_celery_job(task: Task) -> bool:
    return task.kind == "job" and is_celery(task.target)


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a plain or an `async` function to its end."""
    result = function(*args, **kwargs)
    return _require_work_done(
        asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result
    )


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _require_work_done(result: Any) -> Any:
    """A decorator may have hidden a coroutine or a generator when the task was defined."""
    if inspect.iscoroutine(result) and inspect.getcoroutinestate(result) == inspect.CORO_CREATED:
        result.close()
        raise TypeError("it returned a coroutine that nothing awaits, so its work was not done")
    # What @contextmanager makes of a generator keeps it there.
    inner = getattr(result, "gen", None) if type(result).__module__ == "contextlib" else result
    is_unstarted = inspect.isgenerator(inner) and inspect.getgeneratorstate(inner) == "GEN_CREATED"
    if is_unstarted or (inspect.isasyncgen(inner) and inner.ag_frame):
        raise TypeError("it is a generator, so calling it does none of its work")
    return result


@contextmanager
def _results_of(command: click.Command) -> Iterator[list[Any]]:
    """What its function returns, which a group's result callback would hide."""
    results: list[Any] = []
    callback = command.callback

    def recording(*args: Any, **kwargs: Any) -> Any:
        results.append(callback(*args, **kwargs) if callback else None)
        return results[-1]

    command.callback = callback and wraps(callback)(recording)
    try:
        yield results
    finally:
        command.callback = callback


def _invoke_command(
    engine: Engine, task: Task, values: dict[str, Any], context: AbstractContextManager[None]
) -> None:
    """Through the launcher's group, as from a shell.

    That group's options and callback have already run in this process. So a copy without them
    is called, and given what they left behind.
    """
    with ExitStack() as entered:
        entered.enter_context(context)
        line = command_line(task.target, task.args)
        commands = Commands(engine.app, engine.flask_command)
        launcher, words, path, _ = commands.resolve(line)
        group: Any = copy(launcher.command)
        invoke = group.invoke
        results = entered.enter_context(_results_of(path[-1]))
        if values:
            entered.enter_context(as_if_typed(path[-1], values))
        # click prints these itself, and then exits.
        shown: list[Exception] = []

        def invoke_in_context(root: click.Context) -> Any:
            root.params = launcher.params
            root.meta.update(launcher.meta)
            # In here, so that teardown functions get the error before click has printed it.
            with entered.pop_all():
                try:
                    result = invoke(root)
                except (click.ClickException, click.Abort) as error:
                    shown.append(error)
                    raise
                # A chained group returns a list.
                for each in (*results, *(result if type(result) is list else ())):
                    _require_work_done(each)
                return result

        group.params, group.callback, group.load_dotenv = [], None, False
        group.invoke = invoke_in_context
        group.get_command = lambda _, name: (
            path[0] if name == words[0] else commands.of_launcher(launcher, name)
        )
        sys.argv = [*sys.argv[:1], *engine.flask_command.options, *words]
        # In standalone mode, so that a command's return value is not taken for an exit code.
        try:
            group.main(
                list(words),
                launcher.info_name,
                parent=launcher.parent,
                obj=launcher.obj,
                default_map=launcher.default_map,
                auto_envvar_prefix=launcher.auto_envvar_prefix,
            )
        except SystemExit as request:
            raise request from next(iter(shown), request.__cause__)
