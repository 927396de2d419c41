from datetime import timedelta

import click

from scheduler_core.actions import failed_jobs
from scheduler_core.cli.options import Parsed, actor, json_option, number_option, pass_engine
from scheduler_core.cli.printing import TickPrinter, outcome, print_json, print_table, warn, when
from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError, SchedulerError
from scheduler_core.queues import overview, workers
from scheduler_core.queues.serve_worker import serve_one, serve_worker
from scheduler_core.queues.worker_protocol import Job
from scheduler_core.status.as_json import run_json
from scheduler_core.store.models import Run
from scheduler_core.system.processes import leave_an_init_behind
from scheduler_core.text import counted
from scheduler_core.timing.durations import parse_duration

_HOURS_IN_A_CENTURY = 876_600


def _seconds_or_duration(text: str) -> timedelta:
    return parse_duration(f"{text}s" if text.replace(".", "", 1).isdecimal() else text)


@click.group()
def queue() -> None:
    """Run workers, and look after failed jobs."""


@queue.command()
@click.option(
    "--queue",
    "names",
    multiple=True,
    metavar="NAME[,NAME]",
    help="Listen on these, first ones first, and not on all that the schedule uses.",
)
@click.option("--stop-when-empty", is_flag=True, help="Exit when no job is waiting.")
@click.option(
    "--max-time",
    type=Parsed("time", _seconds_or_duration),
    help="Take no new job after this long, such as 50 or 15m. The last one is finished.",
)
@pass_engine
def work(
    engine: Engine, names: tuple[str, ...], stop_when_empty: bool, max_time: timedelta | None
) -> None:
    """Run an RQ worker for this app.

    On SIGTERM or Ctrl-C it finishes its job and exits. A second one ends the job.
    """
    chosen = [name.strip() for each in names for name in each.split(",") if name.strip()]
    leave_an_init_behind()
    workers.work(engine, chosen, burst=stop_when_empty, max_time=max_time)


@queue.command()
@pass_engine
def restart(engine: Engine) -> None:
    """Have the workers finish their job and exit.

    For the end of a deploy. Whatever supervises them starts them again.
    """
    count = workers.restart(engine, actor())
    exiting = f"{counted(count, 'worker')} will exit after the current job."
    click.echo(exiting if count else "No worker is running.")


@queue.command()
@json_option
@pass_engine
def failed(engine: Engine, as_json: bool) -> None:
    """List the jobs that failed, timed out or were lost, newest first."""
    failures, zone = overview.failed_jobs(engine), engine.settings.zone
    if as_json:
        print_json(
            run_json(run, zone) | {"queue": run.queue, "job_id": run.job_id} for run in failures
        )
    else:
        rows = [
            [str(run.id), run.name, run.queue or "-", when(run.finished_at, zone), outcome(run)]
            for run in failures
        ]
        print_table(["Run", "Task", "Queue", "Ended", "Outcome"], rows, "No failed jobs.")


@queue.command()
@click.argument("wanted", metavar="RUN...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Retry every failed job.")
@pass_engine
def retry(engine: Engine, wanted: tuple[str, ...], everything: bool) -> None:
    """Queue failed jobs again, each as a new run that respects the overlap lock.

    RUN is a number from `queue failed`, the queue's own id of the job, or `all`.

    Exits 1 if one of them could not be queued.
    """
    if not (wanted or everything):
        raise click.UsageError("Name a run from `flask schedule queue failed`, or pass --all.")
    failures = overview.failed_jobs(engine)[::-1]
    if not (everything or "all" in wanted):
        failures = _named(wanted, failures)
    if not failures:
        click.echo("No failed jobs.")
    queued = [_report(*each) for each in failed_jobs.retry_jobs(engine, failures, actor())]
    if not all(queued):
        raise SystemExit(1)


def _named(words: tuple[str, ...], failures: list[Run]) -> list[Run]:
    """Each one once, in the order of the words."""
    known = {word: run for run in reversed(failures) for word in (str(run.id), run.job_id)}
    for word in words:
        if word not in known:
            raise NotFoundError(f"{word!r} is not a run that `flask schedule queue failed` lists.")
    return [*{known[word].id: known[word] for word in words}.values()]


def _report(failure: Run, run: Run | SchedulerError) -> bool:
    """Returns whether it was queued."""
    if isinstance(run, SchedulerError):
        warn(f"Run {failure.id} was not retried: {run}")
        return False
    if run.is_live or run.started_at:
        click.echo(f"Run {failure.id} of {run.name} is retried as run {run.id}.")
        return True
    warn(f"Run {failure.id} of {run.name} was not retried: run {run.id} {outcome(run)}.")
    return False


@queue.command("prune-failed")
@number_option(
    "--hours", 24, 0, _HOURS_IN_A_CENTURY, "Keep the jobs that failed within this many hours."
)
@pass_engine
def prune_failed(engine: Engine, hours: int) -> None:
    """Take old failures off the list of failed jobs. Their runs stay in the history."""
    count = failed_jobs.prune_failed(engine, timedelta(hours=hours), actor())
    click.echo(f"Pruned {counted(count, 'failed job')}.")


@queue.command(hidden=True)
@click.option("--worker", "workers", multiple=True)
@click.argument("run_id", type=int, required=False)
@click.argument("job_id", required=False)
@pass_engine
def supervise(
    engine: Engine, workers: tuple[str, ...], run_id: int | None, job_id: str | None
) -> None:
    """The entry point of the process that a queue's worker starts for its jobs."""
    reporter = TickPrinter(engine.settings.zone, quiet=True)
    if run_id and job_id:
        serve_one(engine, reporter, Job(run_id, job_id, list(workers)))
    else:
        serve_worker(engine, reporter)
