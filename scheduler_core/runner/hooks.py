"""Hooks, pings, mail and signals: which ones a run gets, and running one."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlsplit

from flask import Flask

from scheduler_core.definition.targets import signature_of
from scheduler_core.definition.task import Hook, Stage, Task
from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError
from scheduler_core.run_context import set_current_run
from scheduler_core.runner.environment import context_of
from scheduler_core.runner.execute import call
from scheduler_core.runner.hook_keys import by_key
from scheduler_core.runner.log_text import plain_text
from scheduler_core.signals import signals
from scheduler_core.store import runs
from scheduler_core.store.models import NOT_STARTED, Run


class PendingHook(NamedTuple):
    """A call to make in a child: `function(engine, key, run)`."""

    label: str
    function: Callable[[Engine, str, Run], None]
    # It means the same hook in any process and any release.
    key: str


def stages_of(run: Run) -> tuple[Stage, ...]:
    if run.is_live:
        return ("before",)
    if run.status in NOT_STARTED:
        return ()
    return ("after", "success" if run.succeeded else "failure")


def signals_of(run: Run) -> tuple[str, ...]:
    if run.is_live:
        return ("task_starting",)
    if run.status in NOT_STARTED:
        return (f"task_{run.status}",)
    return ("task_finished",) if run.succeeded else ("task_finished", "task_failed")


def hooks_for(app: Flask, task: Task | None, run: Run) -> list[PendingHook]:
    hooks = by_key(task.hooks).items() if task and task.hooks else ()
    stages = stages_of(run)
    return [
        *(PendingHook(_label(hook), _run_hook, key) for key, hook in hooks if hook.stage in stages),
        *(
            PendingHook(f"A receiver of {name}", _send_signal, name)
            for name in signals_of(run)
            if any(True for _ in signals[name].receivers_for(app))
        ),
    ]


def call_hook(function: Callable[..., object], run: Callable[[], Run]) -> None:
    """A hook takes the run, or nothing."""
    call(function, run()) if _takes_run(function) else call(function)


def _takes_run(function: Callable[..., object]) -> bool:
    try:
        parameters = signature_of(function).parameters.values()
    except ValueError:
        return False
    # An optional parameter is usually a bound value, as in `lambda name=name: ...`.
    return any(
        each.kind is each.VAR_POSITIONAL
        or (each.kind < each.VAR_POSITIONAL and (each.default is each.empty or each.name == "run"))
        for each in parameters
    )


def _label(hook: Hook) -> str:
    if hook.kind == "ping":
        # The rest of a ping URL is its secret.
        return f"The ping to {urlsplit(hook.target).hostname}"
    if hook.kind == "mail":
        return f"The mail to {', '.join(hook.target)}"
    return f"The {hook.stage} hook {getattr(hook.target, '__name__', type(hook.target).__name__)}"


def for_hooks(run: Run) -> Run:
    """An app may well log the whole of it."""
    return run._replace(slot=run.for_slot, hidden_params=None)


def _with_output(engine: Engine, run: Run) -> Run:
    run = for_hooks(run)
    if not run.output_size:
        return run
    with engine.store.read() as tx:
        is_stored = bool(runs.current(tx, [run]))
    return run._replace(output=plain_text(engine.store, run)) if is_stored else run


def _run_hook(engine: Engine, key: str, run: Run) -> None:
    # A fresh interpreter may have the code of a later deploy.
    task = engine.tasks_with(run.name).find(run.name)
    set_current_run(context_of(task, run))
    hook = by_key(task.hooks).get(key)
    if hook is None:
        raise NotFoundError("it is no longer defined")
    if hook.kind == "call":
        call_hook(hook.target, lambda: _with_output(engine, run))
    elif hook.kind == "ping":
        from scheduler_core.notify.ping import ping

        ping(hook.target)
    elif run.output_size or not run.succeeded:
        from scheduler_core.notify.mail import mail_output

        mail_output(engine.app, engine.settings, hook.target, _with_output(engine, run))


def _send_signal(engine: Engine, name: str, run: Run) -> None:
    set_current_run(context_of(engine.tasks_with(run.name).get(run.name), run))
    run = _with_output(engine, run)
    failures = []
    # One by one, so that a receiver that raises does not silence the others.
    for receiver in signals[name].receivers_for(engine.app):
        try:
            call(receiver, engine.app, run=run)
        except (Exception, SystemExit) as error:
            failures.append(error)
    if failures:
        raise failures[0]
