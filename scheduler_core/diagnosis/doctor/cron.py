"""Findings about this machine's crontab line, and the errors that it has logged."""

import shlex
from collections.abc import Iterator

from scheduler_core.crontab import installed
from scheduler_core.crontab.line import TickLine
from scheduler_core.diagnosis.answers import Finding, Fix, command
from scheduler_core.diagnosis.doctor.ticks import every_minute
from scheduler_core.engine import Engine
from scheduler_core.errors import INVALID_TASK
from scheduler_core.text import listed, moment


def examine_cron(engine: Engine) -> Iterator[Finding]:
    lines = installed.installed_lines(engine)
    for line in lines:
        yield from _examine_line(line)
    if len(lines) > 1:
        message = f"Cron has {len(lines)} lines for this app: {listed([_place(n) for n in lines])}."
        fix = Fix("Keep one. This replaces those in your crontab.", command("crontab", "install"))
        yield Finding("cron_lines_doubled", "problem", message, fix)
    failure = installed.current_failure(engine, lines)
    # An invalid task is a finding of its own, unless it is invalid only under cron.
    if failure and not (engine.tasks.invalid and failure.summary.endswith(INVALID_TASK)):
        message = (
            f"The app failed under cron at {moment(failure.at, engine.settings.zone)}, "
            f"with exit code {failure.exit_code}: {failure.summary}"
        )
        log = next((line.log for line in lines if line.log), installed.log_path(engine))
        advice = "Read the whole error. Cron sees .env, but not a shell's variables or PATH."
        fix = Fix(advice, shlex.join(["tail", "-n", "40", str(log)]))
        yield Finding("cron_failing", "problem", message, fix)


def _examine_line(line: TickLine) -> Iterator[Finding]:
    about = f"The cron line ({_place(line)})"
    reinstall = Fix("Install it again, from the current release.", command("crontab", "install"))
    pinned = installed.pinned_paths(line)
    if installed.runs_old_release(line):
        message = f"{about} points at an old release: {(pinned or [line.directory])[0]}."
        yield Finding("cron_old_release", "problem", message, reinstall)
    elif line.missing_paths:
        message = f"{about} names {line.missing_paths[0]}, which does not exist."
        yield Finding("cron_path_missing", "problem", message, reinstall)
    elif pinned:
        message = f"{about} names one release, {pinned[0]}, and would run it after the next deploy."
        yield Finding("cron_pinned_release", "problem", message, reinstall)
    if not line.ticks_every_minute:
        message = f"{about} runs at `{line.expression}`, which is rarer than every minute."
        yield Finding("cron_line_rare", "problem", message, every_minute(line.period))


def _place(line: TickLine) -> str:
    return f"{line.source}:{line.number}"
