"""Things that go wrong. Each is a generator: it strikes, yields how long it lasts, and ends.

One that finds nothing to strike yields nothing, and is not counted.
"""

import os
import sqlite3
from contextlib import closing, suppress
from datetime import timedelta

import psutil

from scheduler_core.time_limits import LEASE
from tests.faults.tasks import living

AT_ONCE = timedelta(0)


def seconds(random, low, high):
    return timedelta(seconds=random.uniform(low, high))


def signal_all(processes, action):
    for process in processes:
        with suppress(psutil.Error):
            getattr(process, action)()


def guarded_runs(cluster):
    pids = {run["pid"] for run in living(cluster.folder)}
    return [process for process in cluster.processes() if process.pid in pids]


def supervisors(cluster):
    parents = set()
    for process in guarded_runs(cluster):
        with suppress(psutil.Error):
            parents.add(process.ppid())
    return [process for process in cluster.processes() if process.pid in parents]


def kill_one(candidates, random):
    if candidates:
        signal_all([random.choice(candidates)], "kill")
        yield AT_ONCE


def kill_tick(cluster, random):
    pids = {tick.pid for tick in cluster.ticks}
    yield from kill_one([each for each in cluster.processes() if each.pid in pids], random)


def kill_supervisor(cluster, random):
    yield from kill_one(supervisors(cluster), random)


def kill_task(cluster, random):
    yield from kill_one(guarded_runs(cluster), random)


def stop_supervisor(cluster, random):
    if candidates := supervisors(cluster):
        chosen = [random.choice(candidates)]
        signal_all(chosen, "suspend")
        yield seconds(random, 5, 270)
        signal_all(chosen, "resume")


def cut_off_host(cluster, random):
    """Its tasks go on, but nothing of it reaches the database until its locks have been taken."""
    supervising = set(supervisors(cluster))
    hosts = [host for host in cluster.hosts if supervising.intersection(cluster.processes(host))]
    if hosts and not any(host.is_cut_off for host in cluster.hosts):
        host = random.choice(hosts)
        host.is_cut_off = True
        frozen = supervising.intersection(cluster.processes(host))
        signal_all(frozen, "suspend")
        yield LEASE + seconds(random, 90, 140)
        signal_all(frozen, "resume")
        host.is_cut_off = False


def reboot_host(cluster, random):
    host = random.choice(cluster.hosts)
    while processes := cluster.processes(host):
        signal_all(processes, "kill")
    host.boot += 1
    yield AT_ONCE


def switch_release(cluster, random):
    host = random.choice(cluster.hosts[2:4])
    host.release = "new" if host.release == "old" else "old"
    yield AT_ONCE


def database_away(cluster, duration):
    if cluster.database_is_away:
        return
    cluster.database_is_away = True
    if cluster.server:
        cluster.server.stop()
        yield duration
        cluster.server.start()
    else:
        # A file cannot be restarted, but it can be locked.
        path = cluster.folder / "instance/schedule.sqlite"
        with closing(sqlite3.connect(path, timeout=1)) as database, suppress(sqlite3.Error):
            database.execute("BEGIN IMMEDIATE")
            yield duration
    cluster.database_is_away = False


def restart_database(cluster, random):
    yield from database_away(cluster, seconds(random, 1, 10))


def long_outage(cluster, random):
    yield from database_away(cluster, LEASE + seconds(random, 20, 90))


def fill_disk(cluster, random):
    ballast = cluster.folder / "instance/ballast"
    if cluster.has_own_disk and not ballast.exists():
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                os.write(file.fileno(), bytes(2**22))
        yield seconds(random, 10, 70)
        ballast.unlink()


# How often each is drawn. Those that stop everything are rare, so that most slots are contested.
WEIGHTS = {
    kill_tick: 40,
    kill_task: 25,
    kill_supervisor: 10,
    stop_supervisor: 6,
    switch_release: 6,
    cut_off_host: 12,
    restart_database: 2.5,
    reboot_host: 1.5,
    fill_disk: 0.7,
    long_outage: 0.3,
}
