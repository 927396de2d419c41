"""Findings about queues whose jobs cannot run."""

from collections.abc import Iterator

from scheduler_core.diagnosis.answers import Finding, Fix, Severity
from scheduler_core.engine import Engine
from scheduler_core.queues import overview


def examine_queues(engine: Engine) -> Iterator[Finding]:
    for level, message, advice in overview.problems(engine):
        severity: Severity = "problem" if level == "error" else "notice"
        yield Finding("in_queue", severity, f"Jobs cannot run: {message.rstrip('.')}.", Fix(advice))
