"""Booting the app as cron would, to see whether it is the same app there. No task runs."""

import dataclasses
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from click.core import ParameterSource
from flask.cli import cli as flask_cli

from scheduler_core.crontab.installed import flask_words
from scheduler_core.crontab.line import in_directory
from scheduler_core.crontab.machine import own_home
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.runner.environment import search_path
from scheduler_core.system.flask_command import original_environment
from scheduler_core.system.processes import user_name

# The app may print as it loads.
_ANSWER_PREFIX = "tickboard-trial: "
_TIMEOUT_SECONDS = 240
_LINES_SHOWN = 20
_POSIX_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "mksh", "zsh")
_ADVICE = "Cron does not have this shell's variables: put those that the app needs in .env."


def try_under_cron(engine: Engine, variables: Mapping[str, str]) -> list[str]:
    """Raise if ticks would fail or differ, given the crontab's variables. Returns warnings."""
    environment = {"HOME": own_home(), "LOGNAME": user_name(os.getuid())}
    environment |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", **variables}
    if Path(environment["SHELL"]).name not in _POSIX_SHELLS:
        raise RefusedError(
            f"The crontab sets SHELL={environment['SHELL']}, and the line needs a POSIX shell. "
            "Add SHELL=/bin/sh as its last line."
        )
    words = [*flask_words(engine), "schedule", "crontab", "trial"]
    line = in_directory(str(engine.flask_command.deploy_safe_directory), words)
    try:
        done = subprocess.run(
            [environment["SHELL"], "-c", line],
            input=json.dumps(_setting_digests(engine)),
            capture_output=True,
            text=True,
            errors="replace",
            cwd="/",
            env=environment,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RefusedError(f"The line could not be tried: {error}") from None
    if _ANSWER_PREFIX not in done.stdout:
        output = "\n".join(done.stderr.strip().splitlines()[-_LINES_SHOWN:])
        raise RefusedError(
            f"The line fails in cron's environment, with exit code {done.returncode}:\n\n"
            f"{output}\n\n{_advice(environment)}"
        )
    answer = json.loads(done.stdout.rpartition(_ANSWER_PREFIX)[2].splitlines()[0])
    if answer["different"]:
        raise RefusedError(
            f"Under cron these would differ: {', '.join(answer['different'])}. "
            + _advice(environment)
        )
    return [
        f"Task {name!r} will not find its program on cron's PATH ({environment['PATH']})."
        for name in answer["without_program"]
    ]


def answer_trial(engine: Engine, question: str) -> str:
    """Runs in cron's environment, and compares its settings with those of the asking process."""
    expected, facts = json.loads(question), _setting_digests(engine)
    different = [name for name, digest in facts.items() if expected.get(name) != digest]
    if not different:
        # Only now, since opening another database would create tables in it.
        engine.migrate()
    without_program = [
        task.name
        for task in engine.tasks
        if task.kind == "exec"
        and isinstance(task.target, tuple | list)
        and "/" not in task.target[0]
        and not shutil.which(task.target[0], path=task.env.get("PATH", search_path()))
    ]
    return _ANSWER_PREFIX + json.dumps({"different": different, "without_program": without_program})


def _setting_digests(engine: Engine) -> dict[str, str]:
    """Digests, since the values hold passwords."""
    settings = {
        f"SCHEDULE_{field.name.upper()}": getattr(engine.settings, field.name)
        for field in dataclasses.fields(engine.settings)
    }
    settings["SCHEDULE_TIMEZONE"] = settings.pop("SCHEDULE_ZONE")
    settings["SCHEDULE_STATE_DIR"] = engine.settings.state_dir.resolve()
    # A queue object prints with its address in memory.
    if not isinstance(engine.settings.queue, str):
        settings["SCHEDULE_QUEUE"] = type(engine.settings.queue).__name__
    facts = {
        **settings,
        "SQLALCHEMY_DATABASE_URI": engine.app.config.get("SQLALCHEMY_DATABASE_URI"),
        **_options_from_variables(engine),
        "the tasks or their times": engine.tasks.in_code.fingerprint,
        "which tasks are invalid": [task.name for task in engine.tasks.invalid],
    }
    return {name: sha256(ascii(value).encode()).hexdigest() for name, value in facts.items()}


def _options_from_variables(engine: Engine) -> dict[str, object]:
    """The launcher's options that come from variables. The line itself holds all the others."""
    if not (context := engine.flask_command.context):
        return {}
    return {
        f"the option {option.opts[0]}": option.resolve_envvar_value(context)
        for option in context.command.params
        if option not in flask_cli.params
        and context.get_parameter_source(option.name or "") is not ParameterSource.COMMANDLINE
    }


def _advice(cron: Mapping[str, str]) -> str:
    if "PYTHONPATH" in original_environment() and "PYTHONPATH" not in cron:
        return f"{_ADVICE} PYTHONPATH works only as a line of the crontab."
    return _ADVICE
