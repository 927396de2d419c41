"""One seeded round: ticks and faults for so many minutes, a calm end, and the verdict."""

import heapq
import json
from collections import Counter
from itertools import count
from random import Random

from tests.faults.cluster import MINUTE, SECOND, START, TICK_SECOND, Cluster
from tests.faults.excuses import HOURS_AHEAD
from tests.faults.faults import AT_SECOND, WEIGHTS, signal_all
from tests.faults.history import (
    held_locks,
    live_rows,
    queued_slots,
    read_rows,
    requested_rows,
    waiting_requests,
)
from tests.faults.judge import judge
from tests.faults.ledger import SKEW
from tests.faults.tasks import REQUESTED, expected_tasks
from tests.support.waiting import wait_until


def play_round(project, server, *, seed, minutes, faults, bulk, queue, product=None, without=()):
    cluster = Cluster(project, server, bulk=bulk, queue=queue, product=product)
    try:
        kinds = {kind: weight for kind, weight in WEIGHTS.items() if kind.__name__ not in without}
        struck = Round(cluster, Random(seed)).play(minutes, faults, kinds)
        end = START + minutes * MINUTE
        exit_codes = calm_down(cluster, end)
        cluster.read_ledger()
        assert cluster.reached, "no tick was seen to reach the database"
        rows, queued = read_rows(project), []
        if cluster.has_requests:
            rows, queued = rows + requested_rows(project), queued_slots(project)
        for name, stored in (("history", rows), ("backfills", queued)):
            (project.folder / name).write_text("".join(f"{json.dumps(row)}\n" for row in stored))
        span = {"start": int(START.timestamp()), "end": int(end.timestamp())}
        tasks = expected_tasks(bulk, cluster.has_requests)
        verdict = judge(cluster.entries, rows, tasks, queued=queued, **span)
        verdict.left_behind = unfinished(cluster, end) + held_locks(project)
        errors = (project.folder / "errors").read_text()
        verdict.crashes = errors.split("Traceback (most recent call last)")[1:]
        verdict.crashes += [f"a calm tick exited with {code}" for code in exit_codes if code]
        verdict.faults = struck
        return verdict
    finally:
        cluster.close()


class Round:
    def __init__(self, cluster, random):
        self.cluster = cluster
        self.random = random
        self.struck = Counter()
        self._events = []
        self._order = count()
        self._moment = self._end = START

    def play(self, minutes, faults, weights):
        cluster, random = self.cluster, self.random
        self._end = START + minutes * MINUTE
        # It opens no database, and compiles what the ticks will import.
        assert cluster.spawn(cluster.hosts[0], "--help").wait(120) == 0
        # First use: ten processes meet an empty database, all in the first minute.
        cluster.advance_to(START + (SKEW + 14) * SECOND)
        cluster.start_workers()
        cluster.let_ticks_begin(cluster.start_ticks(cluster.hosts), patience=120)
        cluster.let_first_run_start(START)
        for minute in range(1, minutes):
            for skew in {host.skew for host in cluster.hosts}:
                moment = START + minute * MINUTE + (TICK_SECOND - skew) * SECOND
                self._plan(moment, self._tick, skew)
        # Every kind at least once, and the rest by weight.
        drawn = random.choices([*weights], [*weights.values()], k=max(0, faults - len(weights)))
        for kind in [*weights, *drawn][:faults]:
            moment = START + random.uniform(0.5, minutes) * MINUTE
            if kind in AT_SECOND:
                moment = START + random.randrange(minutes - 1) * MINUTE + AT_SECOND[kind] * SECOND
            self._plan(moment, self._strike, kind)
        try:
            while self._events:
                self._moment, _, action, argument = heapq.heappop(self._events)
                # What is still broken after the last minute is mended without waiting.
                cluster.advance_to(min(self._moment, self._end))
                action(argument)
        finally:
            # The server is shared with other tests.
            if cluster.server and cluster.database_is_away:
                cluster.server.start()
        return self.struck

    def _plan(self, moment, action, argument):
        heapq.heappush(self._events, (moment, next(self._order), action, argument))

    def _tick(self, skew):
        cluster = self.cluster
        cluster.start_workers()
        if self._moment < cluster.no_ticks_until:
            return
        if skew == SKEW:
            cluster.let_runs_start()
        hosts = [host for host in cluster.hosts if host.skew == skew and not host.is_cut_off]
        cluster.let_ticks_begin(
            cluster.start_ticks(hosts), patience=1 if cluster.database_is_away else 4
        )
        if skew == SKEW:
            cluster.let_first_run_start((self._moment + skew * SECOND).replace(second=0))

    def _strike(self, kind):
        if self._go_on(kind(self.cluster, self.random)):
            self.struck[kind.__name__] += 1
        elif not self.struck[kind.__name__] and self._moment + 2 * MINUTE < self._end:
            self._plan(self._moment + MINUTE, self._strike, kind)

    def _go_on(self, fault):
        if (duration := next(fault, None)) is not None:
            self._plan(self._moment + duration, self._go_on, fault)
        return duration is not None


def calm_down(cluster, end):
    """Let everything end, then tick until leases have lapsed, the last slots are settled, and
    nothing waits. Returns the ticks' exit codes."""

    def wait_for_ticks():
        wait_until(lambda: not cluster.processes(of_workers=False), timeout=180)

    (cluster.folder / "finish").touch()
    signal_all(cluster.processes(), "resume")
    exit_codes = []
    cluster.let_runs_start()
    cluster.clock.set(end)
    for number, minutes_on in enumerate((1, 4, 2, 2, 2, 2, 2)):
        cluster.start_workers()
        wait_for_ticks()
        # Late in the minute, so that the sub-minute loops are soon over.
        moment = (cluster.clock.now() + minutes_on * MINUTE).replace(second=40)
        cluster.clock.set(moment, until=moment)
        ticks = cluster.start_ticks(cluster.hosts, times=1)
        cluster.let_ticks_begin(ticks, patience=30)
        cluster.clock.set(moment)
        exit_codes += [tick.wait(180) for tick in ticks]
        wait_for_ticks()
        if number >= 2 and has_drained(cluster, end):
            break
    return exit_codes


def has_drained(cluster, end):
    """The workers keep real time, and may still be looking for a Redis that has come back."""
    cluster.hold_time(lambda: not live_runs(cluster, end), patience=8)
    return not unfinished(cluster, end)


def unfinished(cluster, end):
    waiting = waiting_requests(cluster.project) if cluster.has_requests else []
    return live_runs(cluster, end) + waiting


def live_runs(cluster, end):
    """Calm ticks leave minutes out, so their dependents may wait for a slot that is still owed."""

    def may_wait(row):
        is_dependent = row.name in REQUESTED and REQUESTED[row.name].depends_on
        # The retry of a tick whose clock was hours ahead waits for that time.
        is_early_retry = (row.started_at or 0) > end.timestamp() + HOURS_AHEAD
        is_later = row.status == "queued" and (row.slot or 0) >= end.timestamp()
        return is_later and (is_dependent or is_early_retry)

    return [row for row in live_rows(cluster.project) if not may_wait(row)]
