"""Things that go wrong. Each is a generator: it strikes, yields how long to wait, and ends.

One that finds nothing to strike yields nothing, and is not counted.
"""

import os
import sqlite3
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import timedelta

import psutil

from tests.faults.cluster import SECOND, TICK_SECOND
from tests.faults.ledger import LEASE, SKEW
from tests.faults.tasks import living, write_entry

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


def ticks(cluster):
    pids = {tick.pid for tick in cluster.ticks if tick.poll() is None}
    return [process for process in cluster.processes() if process.pid in pids]


def kill_one(cluster, candidates, random):
    if candidates:
        chosen = random.choice(candidates)
        with cluster.noting("kill", chosen.host):
            signal_all([chosen], "kill")
        yield AT_ONCE


def kill_tick(cluster, random):
    yield from kill_one(cluster, ticks(cluster), random)


def kill_supervisor(cluster, random):
    yield from kill_one(cluster, supervisors(cluster), random)


def kill_task(cluster, random):
    yield from kill_one(cluster, guarded_runs(cluster), random)


def terminate_tick(cluster, random):
    """As in a deploy. It goes on for its grace period, and longer if it is frozen."""
    if candidates := ticks(cluster):
        chosen = random.choice(candidates)
        tick = next(tick for tick in cluster.ticks if tick.pid == chosen.pid)
        with cluster.noting("shutdown", chosen.host):
            tick.terminate()
            for _ in range(60):
                yield 10 * SECOND
                if tick.poll() is not None:
                    break


def kill_worker(cluster, random):
    """Alone, or with its job. The next tick's second brings a new one."""
    if hosts := [host for host in cluster.hosts if host.worker and host.worker.poll() is None]:
        host = random.choice(hosts)
        family = cluster.processes(host, of_workers=True) if random.random() < 0.5 else []
        with cluster.noting("kill", host.name):
            host.worker.kill()
            signal_all(family, "kill")
        yield AT_ONCE


def stop_supervisor(cluster, random):
    if candidates := supervisors(cluster):
        chosen = random.choice(candidates)
        with cluster.noting("freeze", chosen.host):
            signal_all([chosen], "suspend")
            yield seconds(random, 5, 270)
            signal_all([chosen], "resume")


def cut_off_host(cluster, random):
    """Its tasks go on, but nothing of it reaches the database until its locks have been taken."""
    supervising = set(supervisors(cluster))
    hosts = [host for host in cluster.hosts if supervising.intersection(cluster.processes(host))]
    if hosts and not any(host.is_cut_off for host in cluster.hosts):
        host = random.choice(hosts)
        host.is_cut_off = True
        frozen = supervising.intersection(cluster.processes(host))
        with cluster.noting("cut_off", host.name):
            signal_all(frozen, "suspend")
            yield LEASE * SECOND + seconds(random, 90, 140)
            signal_all(frozen, "resume")
        host.is_cut_off = False


def reboot_host(cluster, random):
    host = random.choice(cluster.hosts)
    with cluster.noting("kill", host.name):
        while processes := cluster.processes(host):
            signal_all(processes, "kill")
    host.boot += 1
    yield AT_ONCE


def switch_release(cluster, random):
    host = random.choice(cluster.hosts[2:4])
    host.release = "new" if host.release == "old" else "old"
    yield AT_ONCE


def no_ticks(cluster, random):
    until = cluster.clock.now() + seconds(random, 60, 200)
    cluster.no_ticks_until = max(cluster.no_ticks_until, until)
    yield AT_ONCE


def clock_ahead(cluster, random):
    host = random.choice([host for host in cluster.hosts if not host.is_cut_off])
    # A database server has a clock of its own, which keeps one-off runs from starting early.
    with nullcontext() if cluster.server else cluster.noting("clock_ahead"):
        started = cluster.start_ticks([host], times=1, TEST_CLOCK_SKEW=str(2 * 3600))
        cluster.let_ticks_begin(started, patience=2)
    yield AT_ONCE


@contextmanager
def database_away(cluster):
    cluster.database_is_away = True
    with cluster.noting("outage"):
        if cluster.server:
            cluster.server.stop()
            yield
            cluster.server.start()
        else:
            # A file cannot be restarted, but it can be locked.
            path = cluster.folder / "instance/schedule.sqlite"
            with closing(sqlite3.connect(path, timeout=1)) as database:
                with suppress(sqlite3.Error):
                    database.execute("BEGIN IMMEDIATE")
                yield
    cluster.database_is_away = False


def outage(cluster, duration):
    if not cluster.database_is_away:
        with database_away(cluster):
            yield duration


def restart_database(cluster, random):
    yield from outage(cluster, seconds(random, 1, 10))


def long_outage(cluster, random):
    yield from outage(cluster, LEASE * SECOND + seconds(random, 20, 90))


def outage_on_the_minute(cluster, random):
    """From :58 until just after one host's tick, which is the only tick of that minute."""
    if cluster.database_is_away:
        return
    host = next(host for host in cluster.hosts if host.skew == SKEW and not host.is_cut_off)
    cluster.let_runs_start()
    cluster.no_ticks_until = max(cluster.no_ticks_until, cluster.clock.now() + 50 * SECOND)
    with database_away(cluster):
        yield (2 + TICK_SECOND) * SECOND
        (tick,) = cluster.start_ticks([host], times=1)
        cluster.hold_time(lambda: tick.poll() is not None, patience=2)
        if cluster.server and (tick.poll() or 0) > 0:
            # The database is back within its minute, so the slots are owed all the same.
            now = cluster.clock.now().timestamp()
            write_entry(cluster.folder, "gave_up", host.name, host.release, now + SKEW, now)
    cluster.let_ticks_begin([tick], patience=4)


def fill_disk(cluster, random):
    ballast = cluster.folder / "instance/ballast"
    if cluster.has_own_disk and not ballast.exists():
        with cluster.noting("outage"):
            with ballast.open("wb", buffering=0) as file, suppress(OSError):
                while True:
                    os.write(file.fileno(), bytes(2**22))
            yield seconds(random, 10, 70)
            ballast.unlink()


def lose_messages(cluster, random):
    """The workers are held first, or they would take each message before it could be lost."""
    workers = {host.worker.pid for host in cluster.hosts if host.worker}
    held = [process for process in cluster.processes() if process.pid in workers]
    if cluster.redis.is_up:
        signal_all(held, "suspend")
        # Or Redis would hand a message to a worker that was waiting for one.
        cluster.redis.client.client_kill_filter(_type="normal", skipme=True)
        yield seconds(random, 30, 70)
        if cluster.redis.is_up:
            cluster.redis.client.flushall()
        signal_all(held, "resume")


def stop_redis(cluster, random):
    """It keeps nothing on disk, so it comes back empty."""
    if cluster.redis.is_up:
        cluster.redis.stop()
        yield seconds(random, 20, 150)
        cluster.redis.start_again()


def command(cluster, *arguments):
    """Time goes on meanwhile, since it may have to wait for another fault. True if it worked."""
    process = cluster.spawn(cluster.hosts[2], *arguments)
    cluster.hold_time(lambda: process.poll() is not None, patience=1)
    while process.poll() is None:
        yield 2 * SECOND
        cluster.hold_time(lambda: process.poll() is not None, patience=0.05)
    return process.returncode == 0


def pause(cluster, random):
    if cluster.is_paused or cluster.database_is_away:
        return
    cluster.is_paused = True
    with cluster.noting("paused"):
        yield from command(cluster, "pause")
        yield seconds(random, 5, 70)
        for _ in range(30):
            if (yield from command(cluster, "resume")):
                break
            yield 20 * SECOND
        else:
            raise AssertionError("`resume` keeps failing")
    cluster.is_paused = False


def interrupt(cluster, random):
    if not cluster.database_is_away:
        with cluster.noting("interrupted"):
            yield from command(cluster, "interrupt")
            # It lasts to the end of its minute.
            yield (60 - cluster.clock.now().second) * SECOND


# How often each is drawn. Those that stop everything are rare, so that most slots are contested.
WEIGHTS = {
    kill_tick: 34,
    kill_task: 25,
    terminate_tick: 12,
    kill_supervisor: 10,
    stop_supervisor: 4,
    switch_release: 6,
    cut_off_host: 5,
    kill_worker: 2.5,
    restart_database: 1.5,
    reboot_host: 1.2,
    interrupt: 1,
    lose_messages: 1,
    outage_on_the_minute: 0.6,
    stop_redis: 0.5,
    fill_disk: 0.3,
    pause: 0.3,
    no_ticks: 0.2,
    long_outage: 0.1,
    clock_ahead: 0,
}
# Those that must strike at one second of the minute, by the true time.
AT_SECOND = {outage_on_the_minute: 58 - SKEW}
