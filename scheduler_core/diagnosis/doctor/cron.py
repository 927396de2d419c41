"""Findings about this machine: its crontab line, that line's error log, and the state folder."""

import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scheduler_core.crontab import installed
from scheduler_core.crontab.line import TickLine
from scheduler_core.diagnosis.answers import Finding, Fix, command
from scheduler_core.diagnosis.doctor.ticks import every_minute
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError
from scheduler_core.store.models import Host
from scheduler_core.text import listed, moment


def examine_cron(engine: Engine) -> Iterator[Finding]:
    lines = installed.installed_lines(engine)
    for line in lines:
        yield from _line(line)
    if len(lines) > 1:
        message = f"Cron has {len(lines)} lines for this app: {listed([_place(n) for n in lines])}."
        fix = Fix("Keep one. This replaces those in your crontab.", command("crontab", "install"))
        yield Finding("cron_lines_doubled", "problem", message, fix)
    failure = installed.current_failure(engine, lines)
    # An invalid task makes a tick exit 1, and is a finding of its own.
    if failure and not (engine.tasks.invalid and " is invalid: " in failure.summary):
        message = (
            f"The app failed under cron at {moment(failure.at, engine.settings.zone)}, "
            f"with exit code {failure.exit_code}: {failure.summary}"
        )
        log = next((line.log for line in lines if line.log), installed.log_path(engine))
        advice = "Read the whole error. Cron sees .env, but not a shell's variables or PATH."
        fix = Fix(advice, shlex.join(["tail", "-n", "40", str(log)]))
        yield Finding("cron_failing", "problem", message, fix)


def _line(line: TickLine) -> Iterator[Finding]:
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


def examine_owners(engine: Engine, host: Host | None) -> Iterator[Finding]:
    """`host` is the record of this machine's ticks, if it has any."""
    folder = engine.settings.state_dir
    details = {}
    for path in _state_files(engine):
        with suppress(OSError):
            details[path] = path.stat()
    uid = host.profile.get("uid") if host else None
    if uid is None:
        # Root may well be looking at the installation of whoever owns the folder.
        uid = os.geteuid() or (details[folder].st_uid if folder in details else 0)
    if uid == 0:
        details.pop(folder, None)
    foreign = {
        path: installed.user_name(about.st_uid)
        for path, about in details.items()
        if about.st_uid != uid and not about.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    }
    if foreign:
        user = installed.user_name(uid)
        message = (
            f"The scheduler runs as {user}, and state files are owned by another user: "
            f"{listed([f'{path} ({owner})' for path, owner in foreign.items()])}."
        )
        advice = "Hand them back, and run cron, the web server and `flask schedule` as one user."
        line = shlex.join(["sudo", "chown", "-R", user.lstrip("#"), *map(str, foreign)])
        yield Finding("state_files_foreign", "problem", message, Fix(advice, line))


def _state_files(engine: Engine) -> Iterator[Path]:
    """Ours only: the state folder is usually the app's instance folder."""
    folder = engine.settings.state_dir
    yield from (folder, installed.log_path(engine))
    with suppress(OSError):
        yield from sorted([*folder.glob("spool-*"), *folder.glob("outage-*")])
    with suppress(SettingError):
        if not engine.store.is_shareable:
            yield from (
                Path(engine.store.address + end) for end in ("", "-journal", "-wal", "-shm")
            )
