"""Starting and timing whole processes."""

import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
MINUTE = timedelta(minutes=1)
# The minute that Tickboard's timed ticks believe it is.
NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)
# A child's peak counts its parent's memory too, so a small process has to be the parent.
PEAK_MEMORY = """
import os, sys
pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
print(os.wait4(pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def environment(**values):
    dropped = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "SCHEDULE_", "FLASK_", "BENCH_")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
    return {**kept, "FLASK_SKIP_DOTENV": "1", **{key: str(v) for key, v in values.items()}}


def timed(command, env, cwd, codes=(0,)):
    """Returns the milliseconds that it took, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, input="")
    elapsed = (time.perf_counter() - start) * 1000
    if done.returncode not in codes:
        raise SystemExit(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return elapsed, done.stdout


def require(condition, complaint):
    if not condition:
        raise SystemExit(f"The work was not done: {complaint}")


class FlaskApp:
    """One of the applications in apps/, with its state in a folder of its own."""

    def __init__(self, name, state, **variables):
        self.name = name
        self.state = Path(state)
        self.state.mkdir(exist_ok=True)
        self.variables = {"SCHEDULE_STATE_DIR": state, **variables}
        self.now = NOON

    def env(self, **variables):
        shift = self.now.timestamp() - time.time()
        return environment(**{"BENCH_SHIFT": shift, **self.variables, **variables})

    def flask(self, *arguments, wrapper=(), codes=(0,), **variables):
        command = [*wrapper, BIN / "flask", "--app", self.name, *arguments]
        return timed(command, self.env(**variables), HERE / "apps", codes)

    def tick(self, minute, *arguments, **options):
        """Returns the milliseconds, and how many runs succeeded."""
        self.now = minute + timedelta(seconds=1)
        elapsed, printed = self.flask("schedule", "run", *arguments, **options)
        return elapsed, printed.count(" succeeded in ")

    def json(self, *arguments):
        return json.loads(self.flask("schedule", *arguments, "--json")[1])
