"""The app's own launcher, such as `manage.py`, for a web server or worker that it did not start.

Such a process cannot see the launcher's options and commands. So each tick leaves a note of how it
was started in the state folder, and SCHEDULE_LAUNCHER says it where that folder is not shared.
"""

import json
import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import click
from flask import Flask

from scheduler_core.definition.task_set import TaskSet
from scheduler_core.settings import Settings
from scheduler_core.system.command_line import launcher_command
from scheduler_core.system.flask_command import FlaskCommand


class Launcher(NamedTuple):
    # The arguments that come before `schedule ...`.
    command: list[str]
    directory: Path
    # The first words of the tasks' commands that it found. None if nobody has said.
    has: list[str] | None = None
    # The options that take a secret, by the words that come before a command's first option.
    hidden: dict[str, list[str]] | None = None
    # By the same words, the parameters that requests may set. See `describe_for_stand_in`.
    parameters: dict[str, dict[str, Any]] | None = None

    def stand_in(self, line: Sequence[str], names: Sequence[str]) -> click.Command | None:
        from scheduler_core.definition.parameters.of_command import stand_in

        return stand_in((self.parameters or {}).get(_command_of(line), {}), names)

    def may_have(self, name: str) -> bool:
        return self.has is None or name in self.has

    def hidden_options(self, line: Sequence[str]) -> list[str]:
        return self.hidden.get(_command_of(line), []) if self.hidden else []


def _command_of(line: Sequence[str]) -> str:
    return " ".join(takewhile(re.compile(r"[^-][^=:]*").fullmatch, line))


def known_launcher(flask_command: FlaskCommand, settings: Settings) -> Launcher | None:
    """None if there is none, or if this process has a launcher itself."""
    if flask_command.has_own_launcher or (
        flask_command.program and flask_command.command[0] == "schedule"
    ):
        return None
    if settings.launcher:
        known = (note.hidden, note.parameters) if (note := _read_note(_note_path(settings))) else ()
        return Launcher(launcher_command(settings.launcher), flask_command.directory, None, *known)
    return None if settings.app else _read_note(_note_path(settings))


def remember_launcher(
    app: Flask, flask_command: FlaskCommand, settings: Settings, tasks: TaskSet
) -> None:
    path = _note_path(settings)
    # The tick's work does not depend on it.
    with suppress(OSError):
        if flask_command.has_own_launcher:
            command = flask_command.deploy_safe_arguments(app, None)
            directory = flask_command.deploy_safe_directory
            valid = (task for task in tasks if task.kind == "command" and not task.error)
            lines = {t.target: t.hidden_options for t in valid if isinstance(t.target, tuple)}
            has = sorted({line[0] for line in lines})
            hidden = {_command_of(line): sorted(each) for line, each in lines.items() if each}
            parameters = _parameters_of(tasks)
            if _read_note(path) != Launcher(command, directory, has, hidden, parameters):
                settings.make_state_dir()
                draft = path.with_suffix(f".{os.getpid()}")
                draft.touch(mode=0o600)
                draft.write_text(json.dumps([command, str(directory), has, hidden, parameters]))
                draft.replace(path)
        elif flask_command.program:
            path.unlink(missing_ok=True)


def _parameters_of(tasks: TaskSet) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for task in tasks:
        if task.parameters and isinstance(task.target, tuple):
            from scheduler_core.definition.parameters.of_command import describe_for_stand_in

            described = {each.name: describe_for_stand_in(each) for each in task.parameters}
            found.setdefault(_command_of(task.target), {}).update(described)
    return found


def _read_note(path: Path) -> Launcher | None:
    try:
        with path.open() as note:
            # It names a program that we will run.
            if os.fstat(note.fileno()).st_uid != os.geteuid():
                return None
            command, directory, *known = json.load(note)
    except (OSError, ValueError):
        return None
    return Launcher(command, Path(directory), *known)


def _note_path(settings: Settings) -> Path:
    """One for each database and environment, as a launcher's options may choose those."""
    key = zlib.crc32(ascii((settings.database_url, settings.environment)).encode())
    return settings.state_dir / f"launcher-{key:08x}.json"
