"""The SCHEDULE_* settings, read from the app's config, the environment and `.env`."""

import os
import re
import shlex
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from dotenv import dotenv_values
from flask import Flask
from flask.helpers import get_load_dotenv

from scheduler_core.definition.define_timeout import DEFAULT_DEFINE_TIMEOUT
from scheduler_core.definition.validation import positive_duration
from scheduler_core.errors import SettingError
from scheduler_core.timing.durations import parse_duration
from scheduler_core.timing.zones import find_zone

T = TypeVar("T")
MIB = 1024 * 1024
TRUE_WORDS, FALSE_WORDS = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


@dataclass(frozen=True)
class Settings:
    state_dir: Path
    database_url: str | None = field(repr=False)
    zone: ZoneInfo
    environment: str
    app_name: str | None
    host: str
    app: str | None
    launcher: tuple[str, ...] = field(repr=False)
    fork: bool
    max_concurrent: int
    max_output: int
    keep_for: timedelta
    keep_runs: int
    keep_output: int
    define_timeout: timedelta
    hook_timeout: timedelta
    stop_grace: timedelta
    shutdown_grace: timedelta
    queue: Any = field(repr=False)
    notify: tuple[str, ...] = field(repr=False)
    mail_url: str | None = field(repr=False)
    heartbeat_url: str | None = field(repr=False)
    public_url: str | None

    def make_state_dir(self, *below: str) -> Path:
        """Create the state folder, or one inside it, for its owner only."""
        self.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self.state_dir.joinpath(*below)
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder


def read_env_files(directory: Path) -> dict[str, str | None]:
    """The nearest .flaskenv and .env from there upward, as `flask` finds them."""
    found: dict[str, str | None] = {}
    for name in (".flaskenv", ".env"):
        paths = (folder / name for folder in (directory, *directory.parents))
        if path := next((p for p in paths if os.path.exists(p) and not os.path.isdir(p)), None):
            try:
                found |= dotenv_values(path, encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                raise SettingError(
                    f"{path} cannot be read ({error}). If its settings reach this process "
                    "another way, set FLASK_SKIP_DOTENV=1."
                ) from None
    return found


class SettingSource:
    """Looks a key up in the app's config, then in the environment, then in `.env`."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._config = app.config

    @cached_property
    def _dotenv(self) -> dict[str, str | None]:
        # `flask` loads these files and gunicorn does not; both must end up with one database.
        found: dict[str, str | None] = {}
        # The app may call `os.chdir`, so look in the starting directory and in the current one.
        mount = self._app.extensions.get("scheduler")
        directories = [mount.flask_command.directory] if mount else []
        with suppress(FileNotFoundError):
            directories.insert(0, Path.cwd())
        for directory in dict.fromkeys(directories) if get_load_dotenv() else ():
            found |= read_env_files(directory)
        return found

    def get(self, key: str, parse: Callable[[Any], T], default: T) -> T:
        value = self._config.get(key)
        if value is None:
            value = os.environ[key] if key in os.environ else self._dotenv.get(key)
        if isinstance(value, str):
            value = value.strip()
        if value is None or (isinstance(value, str) and not value):
            return default
        try:
            return parse(value)
        except (ValueError, TypeError) as error:
            raise SettingError(f"{key}: {error}") from None


def load_settings(app: Flask) -> Settings:
    get = SettingSource(app).get
    return Settings(
        state_dir=get("SCHEDULE_STATE_DIR", path_in(app), Path(app.instance_path)),
        database_url=get("SCHEDULE_DATABASE_URL", _url, None),
        zone=get("SCHEDULE_TIMEZONE", find_zone, None) or _app_zone(app),
        environment=get("SCHEDULE_ENVIRONMENT", _text(64), "production"),
        app_name=get("SCHEDULE_APP_NAME", _text(64), None),
        host=get("SCHEDULE_HOST", _text(255), socket.gethostname()),
        app=get("SCHEDULE_APP", str, None),
        launcher=get("SCHEDULE_LAUNCHER", parse_launcher, ()),
        fork=get("SCHEDULE_FORK", parse_bool, True),
        max_concurrent=get("SCHEDULE_MAX_CONCURRENT", _count, 32),
        max_output=get("SCHEDULE_MAX_OUTPUT", _size, 5 * MIB),
        keep_for=get("SCHEDULE_KEEP_FOR", parse_duration, timedelta(days=30)),
        keep_runs=get("SCHEDULE_KEEP_RUNS", _count, 10_000),
        keep_output=get("SCHEDULE_KEEP_OUTPUT", _size, 100 * MIB),
        define_timeout=get("SCHEDULE_DEFINE_TIMEOUT", positive_duration, DEFAULT_DEFINE_TIMEOUT),
        hook_timeout=get("SCHEDULE_HOOK_TIMEOUT", parse_duration, timedelta(seconds=30)),
        stop_grace=get("SCHEDULE_STOP_GRACE", parse_duration, timedelta(seconds=5)),
        shutdown_grace=get("SCHEDULE_SHUTDOWN_GRACE", parse_duration, timedelta(seconds=20)),
        queue=get("SCHEDULE_QUEUE", lambda queue: queue, None),
        notify=get("SCHEDULE_NOTIFY", _urls, ()),
        mail_url=get("SCHEDULE_MAIL_URL", str, None),
        heartbeat_url=get("SCHEDULE_HEARTBEAT_URL", str, None),
        public_url=get("SCHEDULE_PUBLIC_URL", str, None),
    )


def url_prefix(app: Flask) -> str:
    """Where the dashboard is mounted: empty, or a path with no trailing slash."""
    prefix = "/schedule"
    # This runs when the site starts. A bad .env is reported when the scheduler is used.
    with suppress(SettingError):
        prefix = SettingSource(app).get("SCHEDULE_URL_PREFIX", str, prefix)
    return f"/{prefix.strip('/')}".rstrip("/")


def _app_zone(app: Flask) -> ZoneInfo:
    try:
        return find_zone(app.config.get("TIMEZONE") or "UTC")
    except ValueError as error:
        raise SettingError(f"TIMEZONE: {error}") from None


def path_in(app: Flask) -> Callable[[Any], Path]:
    # Not relative to the working directory, which differs between cron and a shell.
    return lambda value: Path(app.instance_path).parent / Path(value).expanduser()


def _url(value: Any) -> str:
    # str() of a SQLAlchemy URL masks the password.
    return value if isinstance(value, str) else str(value.render_as_string(hide_password=False))


def _urls(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(re.split(r"[\s,]+(?=[\w+]+://)", value.strip(", ")))
    return tuple(str(url).strip() for url in value)


def _text(limit: int) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if len(str(value)) > limit:
            raise ValueError(f"is longer than {limit} characters")
        return str(value)

    return parse


def parse_launcher(value: Any) -> tuple[str, ...]:
    """Such as "manage.py --config prod.cfg". A `schedule` at its end is not part of it."""
    words = shlex.split(value) if isinstance(value, str) else [os.fspath(word) for word in value]
    return tuple(words[:-1] if words[1:][-1:] == ["schedule"] else words)


def parse_bool(value: Any) -> bool:
    word = str(value).lower()
    if word not in TRUE_WORDS + FALSE_WORDS:
        raise ValueError(f"{value!r} is neither true nor false")
    return word in TRUE_WORDS


def _count(value: Any) -> int:
    digits = str(value).replace("_", "")
    if not digits.isdecimal() or int(digits) < 1:
        raise ValueError(f"{value!r} is not a whole number of 1 or more")
    return int(digits)


def _size(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmg])i?)?b?", str(value).lower())
    size = int(float(match[1]) * 1024 ** " kmg".index(match[2] or " ")) if match else 0
    if size < 1024:
        raise ValueError(f"{value!r} is not a size of 1 KiB or more, such as '5 MiB'")
    return size
