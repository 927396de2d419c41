"""The app's own launcher, such as `manage.py`, for a web server or worker that it did not start.

Such a process cannot see the launcher's options and commands. So each tick leaves a note of how it
was started in the state folder, and SCHEDULE_LAUNCHER says it where that folder is not shared.
"""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scheduler_core.running.command_line import launcher_command
from scheduler_core.running.runtime import Runtime


class Start(NamedTuple):
    # The arguments that come before `schedule ...`.
    command: list[str]
    directory: Path


def new_start(runtime: Runtime) -> Start:
    """How to start the app as its ticks do."""
    boot = runtime.boot
    return known_launcher(runtime) or Start(
        boot.flask_command(runtime.app, runtime.settings.app), boot.directory
    )


def known_launcher(runtime: Runtime) -> Start | None:
    """None if there is none, or if this process has a launcher itself."""
    boot, settings = runtime.boot, runtime.settings
    if boot.has_own_launcher or (boot.program and boot.command[0] == "schedule"):
        return None
    if settings.launcher:
        return Start(launcher_command(settings.launcher), boot.directory)
    return None if settings.app else _read_note(_note_path(runtime))


def remember_launcher(runtime: Runtime) -> None:
    boot, path = runtime.boot, _note_path(runtime)
    # The tick's work does not depend on it.
    with suppress(OSError):
        if boot.has_own_launcher:
            start = Start(boot.lasting_command(runtime.app, None), boot.lasting_directory)
            if _read_note(path) != start:
                runtime.settings.make_state_dir()
                draft = path.with_suffix(f".{os.getpid()}")
                draft.touch(mode=0o600)
                draft.write_text(json.dumps([start.command, str(start.directory)]))
                draft.replace(path)
        elif boot.program:
            path.unlink(missing_ok=True)


def _read_note(path: Path) -> Start | None:
    try:
        with path.open() as note:
            # It names a program that we will run.
            if os.fstat(note.fileno()).st_uid != os.geteuid():
                return None
            command, directory = json.load(note)
    except (OSError, ValueError):
        return None
    return Start(command, Path(directory))


def _note_path(runtime: Runtime) -> Path:
    """One for each database and environment, as a launcher's options may choose those."""
    settings = runtime.settings
    key = zlib.crc32(ascii((settings.database_url, settings.environment)).encode())
    return settings.state_dir / f"launcher-{key:08x}.json"
