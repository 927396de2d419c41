"""Findings about queues whose jobs cannot run."""

from collections.abc import Iterator

from scheduler_core.diagnosis.answers import Finding, Fix, Severity
from scheduler_core.engine import Engine
from scheduler_core.queues.overview import QueueReport, is_configured


def examine_queues(engine: Engine) -> Iterator[Finding]:
    if not is_configured(engine):
        return
    report = QueueReport(engine)
    if error := report.broker.error:
        fix = "Start the broker, or correct" if report.broker.address else "Correct"
        yield _finding(error, f"{fix} SCHEDULE_QUEUE. Until then every job fails.")
        return
    for error in report.broker.misrouted.values():
        yield _finding(error, "Correct its on_queue(), or Celery's task_queues and task_routes.")
    for queue in report.queues:
        if warning := report.state_of(queue).warning:
            is_needed = any(run.queue == queue for run in report.waiting)
            yield _finding(warning, _advice(report, queue), "problem" if is_needed else "notice")


def _finding(why: str, advice: str, severity: Severity = "problem") -> Finding:
    return Finding("in_queue", severity, f"Jobs cannot run: {why.rstrip('.')}.", Fix(advice))


def _advice(report: QueueReport, queue: str) -> str:
    if report.workers_without_app(queue):
        return "Start it with an -A module that imports the Flask app, or add that to `imports`."
    if report.workers_on(queue):
        return "Run `rq resume`."
    if report.library == "celery":
        return f"Start one: celery -A <your module> worker -Q {queue}"
    return f"Start one: flask schedule queue work --queue {queue}"
