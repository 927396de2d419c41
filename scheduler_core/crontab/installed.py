"""This project's crontab line: what it should be, what is installed, and what it has logged."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from scheduler_core.clock import MINUTE
from scheduler_core.crontab import error_log, line, user_file
from scheduler_core.crontab.error_log import LoggedError
from scheduler_core.crontab.line import TickLine, option_value
from scheduler_core.crontab.machine import own_home
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError, SettingError
from scheduler_core.settings import read_env_files
from scheduler_core.store.models import Host
from scheduler_core.system.command_line import (
    deploy_safe_value,
    is_python,
    split_options,
    split_script,
)
from scheduler_core.system.flask_command import original_environment
from scheduler_core.system.releases import deploy_safe_path, same_in_any_release, through_current

_FLASK_OPTIONS = {"FLASK_APP": ("--app", "-A"), "FLASK_ENV_FILE": ("--env-file", "-e")}


def wanted_line(engine: Engine, *, every: int = 1) -> str:
    directory = engine.flask_command.deploy_safe_directory
    if current := through_current(directory):
        raise RefusedError(
            f"{directory} is one release, and the line would run it after every deploy. "
            f"Switch to it first, and run this from {current}."
        )
    log_folder = deploy_safe_path(engine.settings.state_dir, directory)
    return line.compose(str(directory), flask_words(engine), str(log_folder), every=every)


def flask_words(engine: Engine) -> list[str]:
    """What comes before `schedule`, with the options that this shell gave as variables."""
    directory = engine.flask_command.deploy_safe_directory
    words = engine.flask_command.deploy_safe_arguments(engine.app, engine.settings.app)
    shell = original_environment()
    for variable, (long, short) in _FLASK_OPTIONS.items():
        if shell.get(variable) and option_value(words, long, short) is None:
            words += [long, deploy_safe_value(long, shell[variable], directory)]
    return words


def installed_lines(engine: Engine) -> list[TickLine]:
    """This project's lines in the user's crontab and the system's, as far as they can be read."""
    lines = []
    with suppress(RefusedError):
        lines += lines_in(engine, user_file.read())
    for path in (Path("/etc/crontab"), *sorted(Path("/etc/cron.d").glob("[!.]*"))):
        # Cron ignores backups and other names with a dot.
        if "." not in path.name and not path.name.endswith("~"):
            with suppress(OSError):
                lines += lines_in(engine, os.fsdecode(path.read_bytes()), source=str(path))
    return lines


def lines_in(engine: Engine, text: str, *, source: str = "crontab") -> list[TickLine]:
    launcher = Path((engine.flask_command.program or ("flask",))[-1]).name
    found = line.find_tick_lines(text, source=source, home=own_home(), launcher=launcher)
    return [line for line in found if _is_ours(engine, line)]


def pinned_paths(line: TickLine) -> list[Path]:
    """The line's paths that name one release instead of `current`, which a deploy outdates."""
    return [path for path in (line.directory, line.interpreter) if through_current(path)]


def runs_old_release(line: TickLine) -> bool:
    return any(
        os.path.realpath(folder) != os.path.realpath(current)
        for folder in (line.directory, line.interpreter.parent)
        if (current := through_current(folder))
    )


def log_path(engine: Engine) -> Path:
    return engine.settings.state_dir / error_log.FILE_NAME


def latest_errors(engine: Engine, lines: list[TickLine] | None = None) -> list[LoggedError]:
    """Newest first, from the state folder's log and those that these lines name."""
    logs = {log_path(engine), *(line.log for line in lines or () if line.log)}
    errors = []
    for path in {log.resolve() for log in logs}:
        with suppress(OSError):
            errors += error_log.read_errors(path)
    return sorted(errors, key=lambda error: error.at, reverse=True)


def current_failure(engine: Engine, lines: list[TickLine] | None = None) -> LoggedError | None:
    """The latest failure, unless cron has had the time to come again and has logged no other."""
    period = max((line.period or MINUTE for line in lines or ()), default=MINUTE)
    # The shell stamps the log, so this goes by the machine's clock and not the engine's.
    since = datetime.now(UTC) - Host.overdue_after(period)
    failures = (error for error in latest_errors(engine, lines) if error.exit_code)
    return next((error for error in failures if error.at >= since), None)


def _is_ours(engine: Engine, line: TickLine) -> bool:
    here = engine.flask_command.deploy_safe_directory
    # A project that has moved is still known by its state folder.
    has_moved = line.log == log_path(engine) and not os.path.exists(line.directory)
    if not (has_moved or same_in_any_release(line.directory, here)):
        return False
    environment = line.variables.get("SCHEDULE_ENVIRONMENT", engine.settings.environment)
    if environment != engine.settings.environment:
        return False
    if not engine.flask_command.program:
        # A web server loaded the app, so there are no `flask` options to compare.
        return True
    words = flask_words(engine)
    ours = _app_identity(Path(words[0]), words[1:], {}, here)
    return ours == _app_identity(line.interpreter, line.options, line.variables, line.directory)


def _app_identity(
    interpreter: Path, words: Sequence[str], variables: Mapping[str, str], directory: Path
) -> tuple[object, ...]:
    """Equal for commands that load the same app with the same settings, in any spelling."""
    launcher, options = _launcher_and_options(interpreter, words)
    app, env_file = (
        option_value(options, long, short) or variables.get(variable)
        for variable, (long, short) in _FLASK_OPTIONS.items()
    )
    file, _, name = (app or _default_app(directory)).partition(":")
    module = os.path.relpath(directory / file, directory).removesuffix(".py").replace("/", ".")
    if name.removesuffix("()") in ("app", "application", "create_app", "make_app"):
        name = ""
    flask_options = {option for pair in _FLASK_OPTIONS.values() for option in pair}
    own = [
        os.path.relpath(directory / word, directory)
        for before, word in pairwise(["", *options])
        if word
        and flask_options.isdisjoint((before, word))
        and word not in ("--debug", "--no-debug")
    ]
    env_file = env_file and os.path.relpath(directory / env_file, directory)
    return launcher, module, name, env_file, sorted(own)


def _launcher_and_options(interpreter: Path, words: Sequence[str]) -> tuple[str, list[str]]:
    script, options = split_script(words) if is_python(interpreter) else ([], list(words))
    return Path(script[-1] if script else interpreter).stem, split_options(options)


def _default_app(directory: Path) -> str:
    """What `flask` loads under cron, where this shell's FLASK_APP is not set."""
    with suppress(SettingError):
        if app := read_env_files(directory).get("FLASK_APP"):
            return app
    return "wsgi" if os.path.exists(directory / "wsgi.py") else "app"
