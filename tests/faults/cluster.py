"""Five hosts that tick twice a minute each, on a clock that runs fast and waits for them."""

import json
import os
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import psutil

from tests.faults.ledger import SKEW
from tests.faults.tasks import write_entry
from tests.queues.brokers import CeleryProject, RedisServer, RQProject
from tests.support.clock import SharedClock
from tests.support.project import instant
from tests.support.waiting import is_listening, wait_until

SPEED = 20
START = instant("03:00")
SECOND = timedelta(seconds=1)
MINUTE = timedelta(minutes=1)
# A tick counts its age in real seconds, so one that boots while time stands still needs a margin.
TICK_SECOND = 8
QUEUES = {"rq": RQProject, "celery": CeleryProject}


@dataclass
class Host:
    name: str
    skew: int
    release: str
    has_worker: bool = False
    worker: subprocess.Popen | None = None
    boot: int = 0
    is_cut_off: bool = False

    @property
    def env(self):
        return {
            "SCHEDULE_HOST": self.name,
            "TEST_CLOCK_SKEW": str(self.skew),
            "RELEASE": self.release,
            "BOOT": str(self.boot),
        }


class Redis(RedisServer):
    @property
    def is_up(self):
        return self.process.poll() is None

    def start_again(self):
        self.process = subprocess.Popen(self.process.args, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))


class Cluster:
    def __init__(self, project, server, *, bulk, queue, product=None):
        self.project = project
        self.server = server
        self.folder = project.folder
        self.hosts = [
            Host("host-0", SKEW, "old"),
            Host("host-1", SKEW, "new", has_worker=True),
            Host("host-2", 0, "old"),
            Host("host-3", -SKEW, "old"),
            Host("host-4", -SKEW, "new", has_worker=True),
        ]
        self.ticks = []
        self.database_is_away = False
        self.is_paused = False
        self.no_ticks_until = START
        self.clock = SharedClock(self.folder / "clock.json", SPEED)
        self.clock.set(START - MINUTE / 4, until=START - MINUTE / 4)
        self.entries = []
        self.reached = set()
        self._bulk = bulk
        self._bulk_starts = Counter()
        self._last_slot, self._last_start_at = None, 0
        for name in ("alive", "instance", "keys"):
            (self.folder / name).mkdir()
        (self.folder / "ledger").touch()
        self._ledger = (self.folder / "ledger").open("rb")
        self._errors = (self.folder / "errors").open("a")
        # Filling a disk takes one of our own, and mounting one takes root.
        mount = ["mount", "-t", "tmpfs", "-o", "size=256m,mode=700", "tmpfs", "instance"]
        self.has_own_disk = not subprocess.run(
            mount, cwd=self.folder, capture_output=True
        ).returncode
        # An older checkout has no runs on request.
        self.has_requests = not product or (product / "scheduler_core/run_context.py").exists()
        project.env |= {
            "REQUESTS": "1" if self.has_requests else "",
            "BULK": str(bulk),
            "TEST_CLOCK_SPEED": str(SPEED),
            "SCHEDULE_HOOK_TIMEOUT": "20m",
        }
        if product:
            self._import_from(product)
        self.redis = Redis(self.folder)
        self._queue = QUEUES[queue](project, self.redis)
        self._queue.define("from tests.faults.tasks import define; define(schedule, HERE)")

    def _import_from(self, checkout):
        """Only its package, since its `tests` would hide ours. Nothing is written there."""
        (self.folder / "product").mkdir()
        package = (checkout / "scheduler_core").resolve(strict=True)
        (self.folder / "product/scheduler_core").symlink_to(package)
        env = self.project.env
        env["PYTHONPATH"] = f"{self.folder / 'product'}{os.pathsep}{env['PYTHONPATH']}"
        env["PYTHONPYCACHEPREFIX"] = str(self.folder / "bytecode")

    def advance_to(self, moment):
        now = self.clock.now()
        if moment > now:
            self.clock.set(now, until=moment)
            while (left := (moment - self.clock.now()).total_seconds()) > 0.001:
                time.sleep(min(left / SPEED, 0.05))
                self.read_ledger()

    def spawn(self, host, *arguments, **env):
        env = {**host.env, "SPAWNED_AT": str(time.time()), **env}
        output = {"stdout": subprocess.DEVNULL, "stderr": self._errors}
        return self.project.spawn(*arguments, env=env, **output)

    def start_ticks(self, hosts, times=2, **env):
        started = [self.spawn(host, "run", **env) for host in hosts for _ in range(times)]
        self.ticks = [tick for tick in self.ticks if tick.poll() is None] + started
        # The number of a tick that has long gone may come round again.
        self.reached -= {tick.pid for tick in started}
        return started

    def start_workers(self):
        """Those that are not running, as a process manager would."""
        for host in self.hosts:
            is_down = host.worker is None or host.worker.poll() is not None
            if host.has_worker and is_down and self.redis.is_up:
                host.worker = self._queue.worker(env={**host.env, "WORKER": "1"})

    def let_ticks_begin(self, ticks, patience):
        """Time stands still while they boot, unless a fault keeps them from the database."""

        def booting():
            return [tick for tick in ticks if tick.pid not in self.reached and tick.poll() is None]

        def wants_a_processor(tick):
            return psutil.Process(tick.pid).status() == psutil.STATUS_RUNNING

        self.hold_time(lambda: not booting(), patience)
        # A busy machine is no fault.
        self.hold_time(lambda: not any(map(wants_a_processor, booting())), patience=20)

    def let_first_run_start(self, minute):
        if not (self.database_is_away or self.is_paused):
            self.hold_time(lambda: self._bulk_starts[minute], patience=3)

    def let_runs_start(self):
        """Time stands still while they start, or the next minute's would supersede them."""

        def is_done():
            is_quiet = time.monotonic() - self._last_start_at > 2
            return is_quiet or self._bulk_starts[self._last_slot] >= self._bulk

        self.hold_time(is_done, patience=60)

    def hold_time(self, is_done, patience):
        give_up = time.monotonic() + patience
        self.read_ledger()
        while not is_done() and time.monotonic() < give_up:
            time.sleep(0.03)
            self.read_ledger()

    def read_ledger(self):
        while (line := self._ledger.readline()).endswith(b"\n"):
            self.entries.append(entry := json.loads(line))
            if entry[0] == "tick":
                self.reached.add(entry[-1])
            elif entry[0] == "start" and entry[1].startswith("bulk"):
                self._last_slot = datetime.fromisoformat(entry[2])
                self._last_start_at = time.monotonic()
                self._bulk_starts[self._last_slot] += 1
        self._ledger.seek(-len(line), os.SEEK_CUR)

    @contextmanager
    def noting(self, effect, host=None):
        """Tell the judge what a fault did, from when to when, and where unless everywhere."""
        since = self.clock.now().timestamp()
        yield
        write_entry(self.folder, "fault", effect, host, since, self.clock.now().timestamp())

    def processes(self, host=None, *, of_workers=None):
        """Only what this cluster started. Each has its `host`."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                env = process.environ()
                if env.get("TEST_PROJECT") == str(self.folder):
                    process.host = env["SCHEDULE_HOST"]
                    is_there = host is None or process.host == host.name
                    if is_there and of_workers in (None, "WORKER" in env):
                        found.append(process)
        return found

    def close(self):
        self.project.close()
        self.redis.stop()
        self._ledger.close()
        self._errors.close()
        if self.has_own_disk:
            subprocess.run(["umount", "--lazy", "instance"], cwd=self.folder, check=True)
