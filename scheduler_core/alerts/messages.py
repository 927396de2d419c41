"""What each alert says. None holds output, the arguments of a program or a task's variables."""

from collections.abc import Collection
from datetime import timedelta, tzinfo
from urllib.parse import urlencode

from scheduler_core.definition.masking import mask, secrets_of_task
from scheduler_core.definition.task import Task
from scheduler_core.store.models import Run
from scheduler_core.store.outbox import Alert
from scheduler_core.text import counted, moment
from scheduler_core.timing.durations import format_duration

# A title is the task's name and these words.
_VERBS = {
    "failed": "failed",
    "timed_out": "timed out",
    "lost": "was lost",
    "stopped": "was stopped",
    "max_instances": "is skipped",
    "dependency": "is skipped for a dependency",
    "removed": "cannot run as requested",
    "waiting": "has not started",
    "condition_error": "is skipped: its condition fails",
    "missed": "was missed",
    "invalid": "is invalid",
    "slow": "is running far longer than usual",
    "recovered": "recovered",
}


def failure(task: Task | None, run: Run, zone: tzinfo) -> Alert:
    title = _title(run.name, run.outcome)
    # An earlier release stored its reasons unmasked.
    reason = mask(run.reason or run.status, secrets_of_task(task) if task else ())
    attempts = f", at attempt {run.attempt}" if run.attempts else ""
    where = "" if run.cause in ("dependency", "removed") else f" on {run.host}"
    text = f"{title}{where}{attempts}: {reason}. {_describe_run(run, zone)}"
    return Alert(run.outcome, title, text, _run_link(run), run.name)


def condition_error(run: Run, zone: tzinfo) -> Alert:
    title = _title(run.name, "condition_error")
    # The message of an exception can quote anything.
    raised = f" with {run.error_type}" if run.error_type else ""
    text = f"{title} on {run.host}{raised}. {_describe_run(run, zone)}"
    return Alert("condition_error", title, text, _run_link(run), run.name)


def miss(run: Run, zone: tzinfo) -> Alert:
    span = moment(run.for_slot or run.due_at, zone)
    if run.slot_count > 1:
        span = f"from {span} to {moment(run.due_at, zone)}"
    where = f" on {run.scope}" if run.scope else ""
    text = f"{run.name} missed {counted(run.slot_count, 'slot')}{where}, {span}: {run.reason}."
    return Alert("missed", _title(run.name, "missed"), text, _run_link(run), run.name)


def invalid(task: Task, host: str) -> Alert:
    # The message of an exception can quote anything, even a secret that no mask knows.
    error = task.safe_error or task.error
    text = f"{task.name} is invalid on {host}, and does not run. {task.location}: {error}"
    return Alert("invalid", _title(task.name, "invalid"), text, _task_link(task.name), task.name)


def waiting(run: Run, waited: timedelta, zone: tzinfo) -> Alert:
    cause = f": {run.reason}" if run.reason else ""
    text = (
        f"{run.name} has been waiting for {run.waiting_for} for {format_duration(waited)}{cause}. "
        f"{_describe_run(run, zone)}"
    )
    return Alert("waiting", _title(run.name, "waiting"), text, _run_link(run), run.name)


def slow(run: Run, elapsed: timedelta, usual: timedelta | None, zone: tzinfo) -> Alert:
    usually = "has no success yet" if usual is None else f"usually takes {format_duration(usual)}"
    text = (
        f"{run.name} has been running on {run.host} for {format_duration(elapsed)}, "
        f"and {usually}. {_describe_run(run, zone)}"
    )
    return Alert("slow", _title(run.name, "slow"), text, _run_link(run), run.name)


def recovery(name: str, kinds: Collection[str], run: Run | None, zone: tzinfo) -> Alert:
    if run and run.succeeded:
        text = f"{name} recovered: it succeeded on {run.host}. {_describe_run(run, zone)}"
    elif run:
        text = f"{name} recovered: its condition answers again."
    elif "invalid" in kinds:
        text = f"{name} recovered: it is no longer invalid."
    else:
        text = f"{name} recovered: the server that had the trouble is retired."
    link = _run_link(run) if run else _task_link(name)
    return Alert("recovered", _title(name, "recovered"), text, link, name)


def _title(name: str, kind: str) -> str:
    return f"{name} {_VERBS[kind]}"


def _describe_run(run: Run, zone: tzinfo) -> str:
    if run.is_requested:
        slot = f" for {moment(run.for_slot, zone)}" if run.for_slot else ""
        return f"Run {run.id}{slot}, {run.origin}."
    return f"Run {run.id}, due {moment(run.slot or run.due_at, zone)}."


def _run_link(run: Run) -> str:
    return f"/runs/{run.id}"


def _task_link(name: str) -> str:
    return f"/task?{urlencode({'name': name})}"
