"""One seeded round: ticks and faults for so many minutes, a calm end, and the verdict."""

import heapq
from collections import Counter
from datetime import timedelta
from itertools import count
from random import Random

from scheduler_core.store import runs
from tests.faults.cluster import MINUTE, START, Cluster
from tests.faults.faults import WEIGHTS, signal_all
from tests.faults.judge import judge
from tests.faults.tasks import periods
from tests.support.waiting import wait_until

SECOND = timedelta(seconds=1)


def play_round(project, server, *, seed, minutes, faults, bulk):
    cluster = Cluster(project, server, bulk)
    try:
        struck = Round(cluster, Random(seed)).play(minutes, faults)
        end = START + minutes * MINUTE
        calm_down(cluster, end)
        cluster.read_ledger()
        verdict = judge(cluster.entries, project.runs, periods(bulk), start=START, end=end)
        with project.store.read() as tx:
            verdict.left_behind = runs.live(tx)
        verdict.left_behind += project.locks()
        errors = (project.folder / "errors").read_text()
        verdict.crashes = errors.split("Traceback (most recent call last)")[1:]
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

    def play(self, minutes, faults):
        cluster, random = self.cluster, self.random
        # First use: ten processes meet an empty database, all in the first minute.
        cluster.advance_to(START + 16 * SECOND)
        cluster.let_ticks_begin(cluster.start_ticks(cluster.hosts), patience=120)
        for minute in range(1, minutes):
            for skew in {host.skew for host in cluster.hosts}:
                self._plan(START + minute * MINUTE + (1 - skew) * SECOND, self._tick, skew)
        # Every kind at least once, and the rest by weight.
        kinds = [
            *WEIGHTS,
            *random.choices([*WEIGHTS], [*WEIGHTS.values()], k=faults - len(WEIGHTS)),
        ]
        for kind in kinds:
            self._plan(START + random.uniform(0.5, minutes) * MINUTE, self._strike, kind)
        try:
            while self._events:
                moment, _, action, argument = heapq.heappop(self._events)
                # What is still broken after the last minute is mended without waiting.
                cluster.advance_to(min(moment, START + minutes * MINUTE))
                action(argument)
        finally:
            for _, _, action, argument in self._events:
                if action == self._mend:
                    action(argument)
        return self.struck

    def _plan(self, moment, action, argument):
        heapq.heappush(self._events, (moment, next(self._order), action, argument))

    def _tick(self, skew):
        cluster = self.cluster
        hosts = [host for host in cluster.hosts if host.skew == skew and not host.is_cut_off]
        cluster.let_ticks_begin(
            cluster.start_ticks(hosts), patience=1 if cluster.database_is_away else 4
        )

    def _strike(self, kind):
        fault = kind(self.cluster, self.random)
        if (duration := next(fault, None)) is not None:
            self.struck[kind.__name__] += 1
            self._plan(self.cluster.clock.now() + duration, self._mend, fault)

    def _mend(self, fault):
        next(fault, None)


def calm_down(cluster, end):
    """Let everything end, then tick until leases have lapsed and the last slots are settled."""
    (cluster.folder / "finish").touch()
    signal_all(cluster.processes(), "resume")
    for minutes_on in (1, 5, 7):
        cluster.clock.set(max(cluster.clock.now(), end + minutes_on * MINUTE) + 30 * SECOND)
        wait_until(lambda: not cluster.processes(), timeout=180)
        ticks = cluster.start_ticks(cluster.hosts, times=1)
        assert [tick.wait(180) for tick in ticks] == [0] * len(ticks)
        wait_until(lambda: not cluster.processes(), timeout=180)
        end = max(end, cluster.clock.now() - minutes_on * MINUTE)
