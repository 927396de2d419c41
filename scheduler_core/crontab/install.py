"""Adding this project's line to the user's crontab, and taking it out."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from scheduler_core.crontab import user_file
from scheduler_core.crontab.installed import installed_lines, lines_in, wanted_line
from scheduler_core.crontab.line import TickLine, variables_above
from scheduler_core.crontab.trial import try_under_cron
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.system.processes import user_name


class Change(NamedTuple):
    added: str | None
    removed: list[str]
    warnings: list[str]


def install(engine: Engine, *, every: int = 1, trial: bool = True) -> Change:
    _refuse_root_in_other_users_project(engine)
    wanted = wanted_line(engine, every=every)
    text = user_file.read()
    warnings = []
    if trial:
        place = next((line.number for line in _replaceable(engine, text)), None)
        warnings = try_under_cron(engine, variables_above(text, place))
    with user_file.editing():
        # Read again: the trial took a while.
        text = user_file.read()
        old = _replaceable(engine, text)
        is_installed = [line.text for line in old] == [wanted]
        if not is_installed:
            user_file.write(_replace(text, old, wanted))
    warnings += _warnings_on_other_lines(engine)
    if is_installed:
        return Change(None, [], warnings)
    return Change(wanted, [line.text for line in old], warnings)


def remove(engine: Engine) -> Change:
    with user_file.editing():
        text = user_file.read()
        if old := _replaceable(engine, text):
            user_file.write(_replace(text, old, None))
    return Change(None, [line.text for line in old], _warnings_on_other_lines(engine))


def _replaceable(engine: Engine, text: str) -> list[TickLine]:
    return [line for line in lines_in(engine, text) if line.only_ticks]


def _replace(text: str, old: Sequence[TickLine], new: str | None) -> str:
    """The new line takes the first old one's place, under the same variables."""
    lines = text.removesuffix("\n").split("\n") if text else []
    for line in reversed(old):
        del lines[line.number - 1]
    if new:
        lines.insert(old[0].number - 1 if old else len(lines), new)
    return "".join(f"{line}\n" for line in lines)


def _warnings_on_other_lines(engine: Engine) -> list[str]:
    return [
        f"Line {line.number} of {'the crontab' if line.source == 'crontab' else line.source} "
        f"also ticks this project, and is yours to edit: {line.text}"
        for line in installed_lines(engine)
        if line.source != "crontab" or not line.only_ticks
    ]


def _refuse_root_in_other_users_project(engine: Engine) -> None:
    for folder in (engine.flask_command.deploy_safe_directory, engine.settings.state_dir):
        if os.geteuid() == 0 and folder.exists() and (owner := folder.stat().st_uid):
            name = user_name(owner)
            raise RefusedError(
                f"{folder} belongs to {name}. In root's crontab the line would run that user's "
                f"code as root, and leave files that they cannot open. Run this as {name}."
            )
