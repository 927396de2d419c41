"""Five hosts that tick twice a minute each, on a clock that runs fast and waits for them."""

import json
import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import psutil

from tests.support.clock import SharedClock
from tests.support.project import instant

SPEED = 20
START = instant("03:00")
MINUTE = timedelta(minutes=1)


@dataclass
class Host:
    name: str
    skew: int
    release: str
    boot: int = 0
    is_cut_off: bool = False


class Cluster:
    def __init__(self, project, server, bulk):
        self.project = project
        self.server = server
        self.folder = project.folder
        self.hosts = [
            Host("host-0", 15, "old"),
            Host("host-1", 15, "new"),
            Host("host-2", 0, "old"),
            Host("host-3", -15, "old"),
            Host("host-4", -15, "new"),
        ]
        self.ticks = []
        self.database_is_away = False
        self.clock = SharedClock(self.folder / "clock.json", SPEED)
        self.clock.set(START - MINUTE / 4, until=START - MINUTE / 4)
        self.entries = []
        self._reached = set()
        for name in ("alive", "instance"):
            (self.folder / name).mkdir()
        (self.folder / "ledger").touch()
        self._ledger = (self.folder / "ledger").open("rb")
        self._errors = (self.folder / "errors").open("a")
        # Filling a disk takes one of our own, and mounting one takes root.
        mount = ["mount", "-t", "tmpfs", "-o", "size=256m,mode=700", "tmpfs", "instance"]
        self.has_own_disk = not subprocess.run(
            mount, cwd=self.folder, capture_output=True
        ).returncode
        project.env |= {
            "BULK": str(bulk),
            "TEST_CLOCK_SPEED": str(SPEED),
            "SCHEDULE_HOOK_TIMEOUT": "20m",
        }
        project.define("from tests.faults.tasks import define; define(schedule, HERE)")

    def advance_to(self, moment):
        now = self.clock.now()
        if moment > now:
            self.clock.set(now, until=moment)
            time.sleep((moment - now).total_seconds() / SPEED)

    def start_ticks(self, hosts, times=2):
        started = [self._start_tick(host) for host in hosts for _ in range(times)]
        self.ticks = [tick for tick in self.ticks if tick.poll() is None] + started
        return started

    def _start_tick(self, host):
        env = {
            "SCHEDULE_HOST": host.name,
            "TEST_CLOCK_SKEW": str(host.skew),
            "RELEASE": host.release,
            "BOOT": str(host.boot),
        }
        return self.project.spawn("run", env=env, stdout=subprocess.DEVNULL, stderr=self._errors)

    def let_ticks_begin(self, ticks, patience):
        """Time stands still while they boot, unless a fault keeps them from the database."""
        give_up = time.monotonic() + patience
        while time.monotonic() < give_up:
            self.read_ledger()
            if all(tick.pid in self._reached or tick.poll() is not None for tick in ticks):
                break
            time.sleep(0.02)
        self._reached.clear()

    def read_ledger(self):
        while (line := self._ledger.readline()).endswith(b"\n"):
            self.entries.append(entry := json.loads(line))
            if entry[0] == "tick":
                self._reached.add(entry[-1])
        self._ledger.seek(-len(line), os.SEEK_CUR)

    def processes(self, host=None):
        """Only what this cluster started."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                env = process.environ()
                if env.get("TEST_PROJECT") == str(self.folder):
                    found += [process] if host is None or env["SCHEDULE_HOST"] == host.name else []
        return found

    def close(self):
        self.project.close()
        self._ledger.close()
        self._errors.close()
        if self.has_own_disk:
            subprocess.run(["umount", "--lazy", "instance"], cwd=self.folder, check=True)
