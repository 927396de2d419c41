"""An application in a folder of its own, driven through real `flask` processes."""

import json
import os
import runpy
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import psutil

from tests.support.clock import SharedClock
from tests.support.waiting import wait_until

CHECKOUT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
# A Monday.
DAY = "2027-03-01"

PRELUDE = '''\
import os, sys, time
from pathlib import Path

import click
from flask import Flask

from scheduler_core import Scheduler
from tests.support.clock import SharedClock

HERE = Path(__file__).parent
app = Flask(__name__, instance_path=str(HERE / "instance"))
app.secret_key = "dev"
schedule = Scheduler(app, clock=SharedClock(HERE / "clock.json"))


def mark(*words):
    """Add a line to the ledger that the test reads."""
    with open(HERE / "ledger", "a") as ledger:
        ledger.write(" ".join(map(str, words)) + "\\n")


def wait_for(name="go"):
    while not (HERE / name).exists():
        time.sleep(0.02)


def linger():
    """Run until the test calls `release()`."""
    mark("pid", os.getpid())
    wait_for()

'''


def instant(text):
    """ "03:00" on DAY, or a full date and time; in UTC."""
    return datetime.fromisoformat(text if "-" in text else f"{DAY} {text}").replace(tzinfo=UTC)


def clean_environment():
    ours = ("SCHEDULE_", "FLASK_", "MAIL_", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "DYNO")
    return {key: value for key, value in os.environ.items() if not key.startswith(ours)}


class Project:
    def __init__(self, folder, database_url=None):
        self.folder = folder
        self.database_url = database_url or f"sqlite:///{folder}/instance/schedule.sqlite"
        self.env = {
            **clean_environment(),
            "PYTHONPATH": str(CHECKOUT),
            "PWD": str(folder),
            "SCHEDULE_HOST": "web-1",
            # Marks every process of this project, however far it detaches.
            "TEST_PROJECT": str(folder),
        }
        if database_url:
            self.env["SCHEDULE_DATABASE_URL"] = database_url
        self.clock = SharedClock(folder / "clock.json")
        self.set_time("03:00")
        self._engine = None
        self._started = []
        self._version = 0
        self.define("")

    def define(self, source):
        """Write app.py: PRELUDE, and then this."""
        path = self.folder / "app.py"
        path.write_text(PRELUDE + textwrap.dedent(source))
        # Cached bytecode goes by size and whole seconds.
        self._version += 1
        os.utime(path, (self._version, self._version))

    def set_time(self, text):
        """A process that is still booting takes this for a change of its own start time."""
        self.clock.set(instant(text))

    def hold_time(self, text):
        """Stop the clock here, however long processes take to boot."""
        self.clock.set(instant(text), until=instant(text))

    def skip_minutes(self, minutes, *, until):
        """Let a timeout of so many minutes run out, and wait for the condition that shows it."""
        again_at = 0

        def has_run_out():
            nonlocal again_at
            # A supervisor may start counting just after its child has begun, and so miss a skip.
            if not (result := until()) and time.monotonic() >= again_at:
                self.clock.skip(minutes * 60)
                again_at = time.monotonic() + 2
            return result

        wait_until(has_run_out)

    def start(self, *command, env=None, **options):
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        process = subprocess.Popen(
            command,
            env={**self.env, **(env or {})},
            text=True,
            **{"cwd": self.folder, **defaults, **options},
        )
        self._started.append(process)
        return process

    def spawn(self, *arguments, **options):
        """Start `flask schedule ...` and return at once."""
        return self.start(BIN / "flask", "schedule", *arguments, **options)

    def cli(self, *arguments, code=0, **options):
        """Run `flask schedule ...` to its end, and check its exit code unless that is None."""
        process = self.spawn(*arguments, **options)
        stdout, stderr = process.communicate(timeout=120)
        assert code in (None, process.returncode), f"{process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def tick(self, at=None, **options):
        if at:
            self.set_time(at)
        return self.cli("run", **options)

    def tick_in_outage(self, minute, **options):
        """A tick whose minute is all but over, so that it does not wait for the database."""
        self.hold_time(f"{minute}:59.9")
        return self.cli("run", code=1, **options)

    def load_app(self):
        """Import app.py into the test's own process. Its settings are fixed on return."""
        with patch.dict(os.environ, self.env, clear=True):
            app = runpy.run_path(str(self.folder / "app.py"))["app"]
            app.extensions["scheduler"].engine()
        return app

    @property
    def store(self):
        """The project's database, to look into without starting a process."""
        if self._engine is None:
            from flask import Flask

            from scheduler_core import Scheduler

            app = Flask("observer", instance_path=str(self.folder / "instance"))
            app.config["SCHEDULE_DATABASE_URL"] = self.database_url
            Scheduler(app, clock=self.clock)
            self._engine = app.extensions["scheduler"].engine()
        return self._engine.store

    def runs(self, name=None):
        """The history, oldest first."""
        from scheduler_core.store import history

        with self.store.read() as tx:
            return history.page_of_runs(tx, 100_000, name=name)[::-1]

    def statuses(self, name=None):
        return [run.status for run in self.runs(name)]

    def output(self, run):
        """The stored output of this run, or of the last run of the task with this name."""
        from scheduler_core.runner.log_text import plain_text

        return plain_text(self.store, self.runs(run)[-1] if isinstance(run, str) else run)

    def hosts(self):
        """The names of the hosts that have ticked."""
        from scheduler_core.store import hosts

        with self.store.read() as tx:
            return sorted(host.name for host in hosts.latest_first(tx))

    def locks(self):
        from scheduler_core.store import locks

        with self.store.read() as tx:
            return locks.held(tx)

    def ledger(self):
        path = self.folder / "ledger"
        return path.read_text().splitlines() if path.exists() else []

    def lingering(self, count=1):
        """Wait until so many runs have called `linger()`, and return the last one's PID."""

        def pids():
            found = [line.split()[1] for line in self.ledger() if line.startswith("pid ")]
            return found[count - 1 :]

        return int(wait_until(pids)[0])

    def release(self, name="go"):
        (self.folder / name).touch()

    def close(self):
        for _ in range(2):
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    if process.environ().get("TEST_PROJECT") == str(self.folder):
                        process.kill()
        for process in self._started:
            with process:
                process.kill()
        if self._engine:
            self._engine.store.close()
