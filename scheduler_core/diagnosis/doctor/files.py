"""Findings about this machine's state files that belong to another user."""

import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scheduler_core.crontab import installed
from scheduler_core.diagnosis.answers import Finding, Fix
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError
from scheduler_core.store.models import Host
from scheduler_core.system.processes import user_name
from scheduler_core.text import listed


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
        path: user_name(about.st_uid)
        for path, about in details.items()
        if about.st_uid != uid and not about.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    }
    if foreign:
        user = user_name(uid)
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
