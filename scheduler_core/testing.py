"""For an application's own tests: ask what is due, and run a task. No database, no waiting."""

import io
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from datetime import datetime
from functools import partial
from typing import Any
from unittest.mock import patch

from flask import Flask

from scheduler_core.clock import JUST
from scheduler_core.definition.adjustments import Adjustments
from scheduler_core.definition.parameters.values import check_params
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.run_context import as_current_run
from scheduler_core.runner.attempts import outcome_of
from scheduler_core.runner.conditions import first_refusal
from scheduler_core.runner.environment import RunEnvironment, context_of, inherited_variables
from scheduler_core.runner.execute import Exit, execute
from scheduler_core.runner.hooks import call_hook, for_hooks, stages_of
from scheduler_core.scheduling.run_or_skip import decide
from scheduler_core.store.claims import Claim
from scheduler_core.store.models import Run
from scheduler_core.timing.instants import parse_instant

__all__ = ["due_at", "next_due", "run_task"]


def due_at(app: Flask, instant: datetime | str, *, conditions: bool = True) -> list[str]:
    """The names of the tasks that would start at this instant, in the order of definition.

    A time with no offset is in the app's timezone. Raises if any task is invalid.
    """
    engine = _engine(app)
    slot = _instant(engine, instant)
    with app.app_context():
        return [
            task.name
            for task in _valid_tasks(engine)
            if next(task.slots_after(slot - JUST), None) == slot
            and not decide(task, engine.settings.environment, (), slot)
            and not (conditions and _is_refused(task, slot))
        ]


def next_due(app: Flask, name: str, after: datetime | str) -> datetime | None:
    """The task's first slot strictly after an instant, in the app's timezone."""
    engine = _engine(app)
    slot = next(_valid_tasks(engine).find(name).slots_after(_instant(engine, after)), None)
    return slot and slot.astimezone(engine.settings.zone)


def run_task(
    app: Flask,
    name: str,
    slot: datetime | str | None = None,
    params: Mapping[str, Any] | None = None,
) -> Run:
    """Run a task in this process, where the test's mocks apply, and return how it went.

    `slot` and `params` are what `current_run` and the task get. Any time will do as the slot.
    Retries follow at once, and its hook functions are called; one that raises fails the test.
    Pings, mail, alerts, signals, `sys.excepthook`, output files,
    `timeout` and `user` are left out.
    """
    engine = _engine(app)
    task = _valid_tasks(engine).find(name)._replace(user=None)
    now = engine.clock.now()
    run = Run(task.name, 0, 0, "", None, now, 1, "manual", "queued", host=engine.settings.host)
    asked_slot = None if slot is None else _instant(engine, slot)
    run = run._replace(asked_slot=asked_slot, **check_params(task, params)._asdict())
    _call_hooks(app, task, run)
    while True:
        reports: list[Any] = [None]
        with as_current_run(context_of(task, run), partial(_keep_last, reports)):
            ending, output = _attempt(engine, task, run)
        run = run._replace(progress=reports[0])
        run = run._replace(output=run.output + output, **outcome_of(*ending)._asdict())
        if run.succeeded or run.attempt > task.retries:
            break
        run = run._replace(attempts=[*(run.attempts or ()), str(run.reason)])
    run = run._replace(started_at=now, finished_at=engine.clock.now())
    _call_hooks(app, task, run)
    return for_hooks(run)


def _keep_last(reports: list[Any], *report: Any) -> None:
    reports[0] = list(report)


def _is_refused(task: Task, slot: datetime) -> bool:
    with as_current_run(context_of(task, Claim(task, slot).as_run)):
        return first_refusal(task) is not None


def _engine(app: Flask) -> Engine:
    """A new one each time, because tests change settings."""
    engine: Engine = app.extensions["scheduler"].new_engine()
    # No database is read, so a spread draws its offset from the task's name alone.
    engine.adjustments = Adjustments()
    return engine


def _valid_tasks(engine: Engine) -> TaskSet:
    if invalid := engine.tasks.invalid:
        raise RefusedError("\n".join(task.invalid_message for task in invalid))
    return engine.tasks


def _instant(engine: Engine, instant: datetime | str) -> datetime:
    text = instant if isinstance(instant, str) else instant.isoformat()
    return parse_instant(text, engine.settings.zone, engine.clock.now())


def _attempt(engine: Engine, task: Task, run: Run) -> tuple[Exit, str]:
    env = RunEnvironment.of(task, run)
    if task.kind == "exec":
        done = subprocess.run(
            task.target,
            shell=isinstance(task.target, str),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **env.popen_arguments(inherited_variables()),
        )
        return Exit(done.returncode), done.stdout.decode(errors="replace")
    captured = io.BytesIO()
    stream = io.TextIOWrapper(captured, encoding="utf-8", write_through=True)
    with (
        patch.dict("os.environ", env.variables),
        patch.multiple(sys, stdin=io.StringIO(), argv=sys.argv[:1], excepthook=sys.__excepthook__),
        chdir(env.cwd or "."),
        redirect_stdout(stream),
        redirect_stderr(stream),
    ):
        ending = execute(engine, task, run, ExitStack())
    return ending, captured.getvalue().decode(errors="replace")


def _call_hooks(app: Flask, task: Task, run: Run) -> None:
    for hook in task.hooks:
        if hook.kind == "call" and hook.stage in stages_of(run):
            with app.app_context(), as_current_run(context_of(task, run)):
                call_hook(hook.target, lambda: for_hooks(run))
