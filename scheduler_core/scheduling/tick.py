"""The tick: one minute of the scheduler.

One transaction records the tick, recovers runs whose supervisor died, and claims the due slots.
While the supervisor runs those, the tick records missed slots, prunes old history, has alerts
sent, and pings SCHEDULE_HEARTBEAT_URL.
"""

from datetime import datetime, timedelta

from scheduler_core.clock import minute_number, minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError, StoreError
from scheduler_core.queues.resend import resend_lost_messages
from scheduler_core.runner.liveness import lease_lapsed
from scheduler_core.runner.steps import Reporter, Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import attach_alerts
from scheduler_core.runs.recovery import Recovery
from scheduler_core.scheduling import retention
from scheduler_core.scheduling.dispatch import Dispatcher
from scheduler_core.scheduling.due import DueWork, find_due_work
from scheduler_core.scheduling.early_start import prepare_for_minute, refuse_if_stale
from scheduler_core.scheduling.hosts import note_fork_obstacle, record_tick
from scheduler_core.scheduling.missed_slots import settle
from scheduler_core.scheduling.run_or_skip import blocking_switch
from scheduler_core.scheduling.sub_minute import SubMinuteLoop
from scheduler_core.store import locks, plans, switches
from scheduler_core.store.claims import Claim
from scheduler_core.store.models import Host
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.launcher import remember_launcher
from scheduler_core.time_limits import CLAIM_WINDOW

_SETTLED_AT_ONCE = 1000
_TIME_TO_PREPARE = timedelta(seconds=0.2)


def run_tick(
    engine: Engine,
    reporter: Reporter,
    *,
    started: datetime,
    minute: datetime | None = None,
) -> int:
    """Run what is due, wait for it, and return how many tasks were due.

    The minute is the one in which the process `started`, so that a slow boot does not lose it.
    `schedule work` names it instead, and the tick waits for it to come.
    """
    engine.reread_tasks()
    remember_launcher(engine.app, engine.flask_command, engine.settings, engine.tasks)
    with Supervisor(engine, reporter) as supervisor:
        tick = _Tick(engine, supervisor, started, minute)
        if tick.minute - engine.clock.now() > _TIME_TO_PREPARE:
            prepare_for_minute(engine, supervisor, tick.minute)
        while (early := (tick.minute - engine.clock.now()).total_seconds()) > 0:
            if supervisor.is_shutting_down:
                return 0
            engine.clock.sleep(min(early, 0.1))
        try:
            return tick.run()
        except (StoreError, SettingError) as error:
            if tick.host is None and tick.alerts:
                tick.alerts.report_outage(error)
                supervisor.wait()
            raise


class _Tick:
    def __init__(
        self, engine: Engine, supervisor: Supervisor, started: datetime, minute: datetime | None
    ) -> None:
        self._engine = engine
        self._supervisor = supervisor
        self.alerts = attach_alerts(supervisor)
        self._started = started
        self.minute = minute or minute_of(started)
        # Set once the first transaction is committed.
        self.host: Host | None = None
        self._source = "work" if minute else "cron"
        # Nobody waits for the ticks of `work`, and its shutdown should reach every run.
        self._dispatcher = Dispatcher(engine, supervisor, detaches=self._source == "cron")

    def run(self) -> int:
        engine, supervisor, dispatcher = self._engine, self._supervisor, self._dispatcher
        with engine.store.write() as tx:
            if self._started < self.minute:
                refuse_if_stale(engine, tx, self._started)
            host, previous = record_tick(engine, tx, self.minute, source=self._source)
            recovery = Recovery(engine, tx)
            # A host whose clock runs ahead must not close slots that others have yet to reach.
            settle_to = minute_of(min(self.minute, tx.now)) - CLAIM_WINDOW
            work = find_due_work(engine.tasks, self.minute, host.settled_through, settle_to)
            if work.catch_ups:
                held = locks.held(tx)
                work.defer({lock.run.name for lock in held if lease_lapsed(lock.run, tx.now)})
            loop = self._sub_minute_loop(work, host, previous)
            first, *later = self._first_claims(tx, work, loop)
            in_force = switches.active(tx) if first or later else []
            claimed = [dispatcher.claim(tx, wanted, in_force) for wanted in (first, *later)]
            too_late = tx.settled_through is not None and self.minute <= tx.settled_through
        self.host = host
        if too_late:
            supervisor.reporter.warning(
                f"The slots of {self.minute:%Y-%m-%d %H:%M} UTC are settled already, so this tick "
                f"starts nothing twice. Is the clock of {host.name} behind?"
            )
        recovery.follow_up(supervisor)
        for each in claimed:
            dispatcher.begin(each)
        supervisor.start(loop.run(supervisor, dispatcher))
        if recovery.waiting_jobs:
            supervisor.start(resend_lost_messages(supervisor, recovery.waiting_jobs))
        hourly = not previous or previous.recent_minutes[-1] // 60 != host.recent_minutes[-1] // 60
        supervisor.start(self._settle_and_prune(work, settle_to, hourly=hourly))
        supervisor.wait()
        if dispatcher.failure:
            raise dispatcher.failure
        return len(work.due)

    def _sub_minute_loop(self, work: DueWork, host: Host, previous: Host | None) -> SubMinuteLoop:
        ticked_a_minute_ago = previous and minute_number(self.minute) - 1 in previous.recent_minutes
        return SubMinuteLoop(
            self._engine,
            [task for task in work.due if task.is_sub_minute],
            minute=self.minute,
            started=self._started,
            skew=timedelta(milliseconds=host.skew),
            follows_cron=self._source == "cron" and bool(ticked_a_minute_ago),
        )

    def _first_claims(
        self, tx: Transaction, work: DueWork, loop: SubMinuteLoop
    ) -> list[list[Claim]]:
        """Lists of claims, each with a task at most once, in the order of definition."""
        first = [Claim(task, self.minute) for task in work.due if not task.is_sub_minute]
        if work.catch_ups:
            past = switches.since(tx, min(each.slot or tx.now for each in work.catch_ups))
            first += [
                c for c in work.catch_ups if c.slot and not blocking_switch(c.task, past, c.slot)
            ]
        earliest, *later = loop.take_due() or [[]]
        position = self._engine.tasks.position
        return [sorted([*first, *earliest], key=lambda each: position(each.task)), *later]

    def _settle_and_prune(self, work: DueWork, settle_to: datetime, *, hourly: bool) -> Steps[None]:
        """Settle and prune, once the due runs are on their way and catch-ups are claimed."""
        engine, supervisor = self._engine, self._supervisor
        yield from supervisor.let_runs_start()
        while work.catch_ups and self._dispatcher.pending_groups:
            yield None
        unsettled = work.unsettled
        while True:
            yield 0
            batch, unsettled = unsettled[:_SETTLED_AT_ONCE], unsettled[_SETTLED_AT_ONCE:]
            try:
                with engine.store.write() as tx:
                    missed = settle(engine, tx, batch, settle_to)
                    if missed and self.alerts:
                        self.alerts.note_misses(tx, missed)
                    if not unsettled:
                        self._mark_settled_and_prune(tx, work, settle_to, hourly=hourly)
                        self._note_forking(tx, work)
            except StoreError as error:
                self._dispatcher.failure = error
                return
            for run in missed:
                supervisor.announce(run)
            if not unsettled:
                break
        supervisor.python.cancel_spares()
        if self.alerts:
            self.alerts.check_and_send(prunes=hourly)
        # A failing `define` function leaves a schedule that is not the app's.
        if engine.settings.heartbeat_url and engine.tasks.complete and not self._dispatcher.failure:
            yield from _send_heartbeat(supervisor)

    def _note_forking(self, tx: Transaction, work: DueWork) -> None:
        """For `doctor`. Only a tick with Python to run has the answer at no cost."""
        if self.host and any(task.kind != "exec" for task in work.due):
            obstacle = self._supervisor.python.safety.obstacle
            if obstacle != self.host.profile.get("fork_obstacle"):
                note_fork_obstacle(tx, self.host.name, obstacle)

    def _mark_settled_and_prune(
        self, tx: Transaction, work: DueWork, settled_to: datetime, *, hourly: bool
    ) -> None:
        engine = self._engine
        # While a `define` function fails, its tasks are not absent: their slots are still owed.
        if engine.tasks.complete and not work.has_deferred:
            plans.mark_host(tx, engine.settings.host, engine.tasks.fingerprint, settled_to)
        retention.prune_some_tasks(engine, tx)
        if hourly:
            retention.sweep(engine, tx)


def _send_heartbeat(supervisor: Supervisor) -> Steps[None]:
    """A monitor notices a dead cron when these pings stop."""
    reply = yield from supervisor.child_calls.run(_ping)
    if reply.error:
        supervisor.reporter.warning(f"The ping to SCHEDULE_HEARTBEAT_URL failed: {reply.error}")


def _ping(engine: Engine) -> None:
    from scheduler_core.notify.ping import ping

    ping(engine.settings.heartbeat_url or "")
