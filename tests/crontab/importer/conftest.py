import inspect

import pytest
from click.testing import CliRunner

from scheduler_core.cli.crontab import import_command
from scheduler_core.definition.schedule import Schedule

# Before 8.2, click has to be told to keep standard error apart.
APART = {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}


@pytest.fixture
def imported():
    """Imports a crontab, and gives the command's result with the tasks that its Python defines."""

    def run(crontab, *options):
        result = CliRunner(**APART).invoke(
            import_command,
            ["--timezone", "Europe/Berlin", *options],
            input=crontab,
            catch_exceptions=False,
        )
        schedule = Schedule()
        # With no builtins, anything but calls on `schedule` fails.
        exec(result.stdout_bytes, {"schedule": schedule, "__builtins__": {}})
        tasks = schedule.compile(timezone="UTC", check_command=lambda words: None)
        assert tasks.invalid == ()
        result.tasks = list(tasks)
        return result

    return run
