"""The tick: one minute of the scheduler.

One transaction records the tick, recovers runs whose supervisor died, takes over those that wait,
claims the due slots, and makes runs of what has been asked for. While the supervisor runs those,
the tick records missed slots, prunes old history, has alerts sent, and pings
SCHEDULE_HEARTBEAT_URL.
"""

from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from scheduler_core.clock import MINUTE, minute_number, minute_of
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError, StoreError
from scheduler_core.queues.send import send_jobs
from scheduler_core.runner.liveness import lease_lapsed
from scheduler_core.runner.steps import Reporter, Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import supervisor_and_alerter
from scheduler_core.runs.owed_hooks import OwedHooks, adopt_owed_hooks, call_owed_hooks
from scheduler_core.runs.recovery import Recovery
from scheduler_core.scheduling import retention
from scheduler_core.scheduling.dispatch import Claimed, Dispatcher
from scheduler_core.scheduling.due import DueWork, add_slots_of_ended_plans, find_due_work
from scheduler_core.scheduling.early_start import prepare_for_minute, refuse_if_stale
from scheduler_core.scheduling.hosts import add_to_profile, record_tick
from scheduler_core.scheduling.missed_slots import settle
from scheduler_core.scheduling.requested import RequestedRuns
from scheduler_core.scheduling.run_or_skip import blocking_switch
from scheduler_core.scheduling.startup import startup_claims
from scheduler_core.scheduling.sub_minute import SubMinuteLoop
from scheduler_core.scheduling.waiting import WaitingRuns
from scheduler_core.store import locks, plan_periods, plans, runs, switches
from scheduler_core.store.claims import Claim
from scheduler_core.store.isolation import may_pass, write_isolating
from scheduler_core.store.models import Host, Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.launcher import remember_launcher
from scheduler_core.time_limits import CLAIM_WINDOW

if TYPE_CHECKING:
    from scheduler_core.alerts.delivery import Alerter

_SETTLED_AT_ONCE = 1000
_TIME_TO_PREPARE = timedelta(seconds=0.2)
# The hourly clean-up keeps away from the full hour, when most tasks are due.
_SWEEP_MINUTE = 23
_RETRY_AFTER = timedelta(seconds=0.5)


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
    supervisor, alerts = supervisor_and_alerter(engine, reporter, send_jobs)
    with supervisor:
        tick = _Tick(supervisor, alerts, started, minute)
        if tick.minute - engine.clock.now() > _TIME_TO_PREPARE:
            prepare_for_minute(engine, supervisor, tick.minute)
        while (early := (tick.minute - engine.clock.now()).total_seconds()) > 0:
            if supervisor.is_shutting_down:
                return 0
            engine.clock.sleep(min(early, 0.1))
        try:
            opening = tick.open()
        except (StoreError, SettingError) as error:
            if alerts:
                alerts.report_outage(error)
                supervisor.wait()
            raise
        tick.run(opening)
        return len(opening.work.due) + sum(not each.is_late for each in opening.work.at_startup)


class _Opening(NamedTuple):
    """What the first transaction found and wrote."""

    host: Host
    work: DueWork
    settle_to: datetime
    recovery: Recovery
    waiting: WaitingRuns
    claimed: list[Claimed]
    requested: RequestedRuns
    loop: SubMinuteLoop
    owed_hooks: list[OwedHooks]
    sweeps: bool
    is_too_late: bool


class _Tick:
    def __init__(
        self,
        supervisor: Supervisor,
        alerts: "Alerter | None",
        started: datetime,
        minute: datetime | None,
    ) -> None:
        self._engine = supervisor.engine
        self._supervisor = supervisor
        self._alerts = alerts
        self._started = started
        self.minute = minute or minute_of(started)
        self._source = "work" if minute else "cron"
        # Nobody waits for the ticks of `work`, and its shutdown should reach every run.
        self._dispatcher = Dispatcher(self._engine, supervisor, detaches=self._source == "cron")

    def open(self) -> _Opening:
        """Commit the first transaction. While the database is away, try until the minute ends."""
        clock, supervisor, has_warned = self._engine.clock, self._supervisor, False
        while True:
            try:
                store, note_rejected = self._engine.store, self._dispatcher.note_rejected
                return write_isolating(store, self._first_transaction, note_rejected)
            except StoreError as error:
                is_over = minute_of(clock.now() + _RETRY_AFTER) != self.minute
                if is_over or supervisor.is_shutting_down or not may_pass(error):
                    raise
                if not has_warned:
                    supervisor.reporter.warning(f"{error} This tick tries until its minute ends.")
                has_warned = True
            clock.sleep(_RETRY_AFTER.total_seconds())

    def run(self, opening: _Opening) -> None:
        supervisor, dispatcher, waiting = self._supervisor, self._dispatcher, opening.waiting
        if opening.is_too_late:
            supervisor.reporter.warning(
                f"The slots of {self.minute:%Y-%m-%d %H:%M} UTC are settled already, so this tick "
                f"starts nothing twice. Is the clock of {opening.host.name} behind?"
            )
        # A run that was taken over may have been superseded since, so its last state counts.
        first, *later = opening.claimed
        written = {run.id: run for run in (*waiting.changed, *first.runs)}
        for each in (first._replace(runs=list(written.values())), *later):
            dispatcher.begin(each)
        dispatcher.follow_up.note_left(opening.requested)
        opening.recovery.follow_up(supervisor)
        call_owed_hooks(supervisor, opening.owed_hooks)
        for run in waiting.conditional:
            supervisor.start(dispatcher.adopt_after_conditions(run))
        supervisor.start(opening.loop.run(supervisor, dispatcher))
        written |= {run.id: run for each in later for run in each.runs}
        if in_queues := [run for run in written.values() if run.waits_for == "worker"]:
            from scheduler_core.queues.resend import resend_lost_messages

            supervisor.start(resend_lost_messages(supervisor, in_queues))
        supervisor.start(self._settle_and_prune(opening))
        supervisor.wait()

    def _first_transaction(self, tx: Transaction) -> _Opening:
        engine, supervisor = self._engine, self._supervisor
        if self._started < self.minute:
            refuse_if_stale(engine, tx, self._started)
        host, previous = record_tick(engine, tx, self.minute, source=self._source)
        supervisor.turns.since = self._started - timedelta(milliseconds=host.skew)
        owed_hooks = adopt_owed_hooks(engine, tx)
        recovery = Recovery(supervisor, tx, runs.live(tx), previous and previous.last_tick_at)
        # A host whose clock runs ahead must not close slots that others have yet to reach.
        settle_to = minute_of(min(self.minute, tx.now)) - CLAIM_WINDOW
        work = find_due_work(
            engine.tasks, self.minute, host.settled_through, settle_to, self._last_ticked(host)
        )
        if not previous or previous.fingerprint != host.fingerprint:
            ended = plan_periods.ended_since(tx, engine.tasks, host.name, self.minute)
            add_slots_of_ended_plans(work, engine.tasks, ended, self.minute)
        work.at_startup = startup_claims(engine.tasks, host, previous, self.minute)
        if any(each.task.catch_up for each in work.late):
            work.defer({lock.run.name for lock in locks.held(tx) if lease_lapsed(lock.run, tx.now)})
        due = {task.name for task in work.due}
        waiting = WaitingRuns(supervisor, tx, recovery.waiting, due)
        loop = self._sub_minute_loop(work, host, previous)
        first, *later = self._first_claims(tx, work, loop)
        in_force = switches.active(tx) if first or later else []
        claimed = [self._dispatcher.claim(tx, wanted, in_force) for wanted in (first, *later)]
        requested = RequestedRuns(supervisor, tx)
        claimed.append(Claimed(requested.add()))
        hours = [(minute - _SWEEP_MINUTE) // 60 for minute in host.recent_minutes[-2:]]
        return _Opening(
            host=host,
            work=work,
            settle_to=settle_to,
            recovery=recovery,
            waiting=waiting,
            claimed=claimed,
            requested=requested,
            loop=loop,
            owed_hooks=owed_hooks,
            sweeps=not previous or hours[0] != hours[-1],
            is_too_late=tx.settled_through is not None and self.minute <= tx.settled_through,
        )

    def _last_ticked(self, host: Host) -> datetime | None:
        """The minute of the host's previous tick, if that had the same tasks and claimed them."""
        if host.settled_through is None or len(host.recent_minutes) < 2:
            return None
        earlier, this = host.recent_minutes[-2:]
        return self.minute - (this - earlier) * MINUTE if earlier <= this else None

    def _sub_minute_loop(self, work: DueWork, host: Host, previous: Host | None) -> SubMinuteLoop:
        ticked_a_minute_ago = previous and minute_number(self.minute) - 1 in previous.recent_minutes
        return SubMinuteLoop(
            self._engine,
            [task for task in work.due if task.is_off_the_minute],
            minute=self.minute,
            started=self._started,
            skew=timedelta(milliseconds=host.skew),
            follows_cron=self._source == "cron" and bool(ticked_a_minute_ago),
        )

    def _first_claims(
        self, tx: Transaction, work: DueWork, loop: SubMinuteLoop
    ) -> list[list[Claim]]:
        """Lists of claims, each with a task at most once, in the order of definition."""
        first = [Claim(task, self.minute) for task in work.due if not task.is_off_the_minute]
        first += work.at_startup
        earliest, *later = loop.take_due() or [[]]
        overtaken = {each.task.name for second in (earliest, *later) for each in second}
        if late := [each for each in work.late if each.task.name not in overtaken]:
            past = switches.since(tx, min(each.slot or tx.now for each in late))
            first += [c for c in late if c.slot and not blocking_switch(c.task, past, c.slot)]
        position = self._engine.tasks.position
        return [sorted([*first, *earliest], key=lambda each: position(each.task)), *later]

    def _settle_and_prune(self, opening: _Opening) -> Steps[None]:
        """Settle and prune, once the due runs are on their way and catch-ups are claimed."""
        engine, supervisor, work = self._engine, self._supervisor, opening.work
        yield from supervisor.let_runs_start()
        while work.late and self._dispatcher.pending_groups:
            yield None
        unsettled = work.unsettled
        while True:
            yield 0
            batch, unsettled = unsettled[:_SETTLED_AT_ONCE], unsettled[_SETTLED_AT_ONCE:]
            record = partial(self._settle, opening, batch, is_last=not unsettled)
            missed = write_isolating(engine.store, record, self._dispatcher.note_rejected)
            for run in missed:
                supervisor.announce(run)
            if not unsettled:
                break
        supervisor.python.cancel_spares()
        if self._alerts:
            self._alerts.check_and_send(prunes=opening.sweeps)
        # A failing `define` function leaves a schedule that is not the app's.
        if engine.settings.heartbeat_url and engine.tasks.complete and not supervisor.failure:
            yield from _send_heartbeat(supervisor)

    def _settle(
        self, opening: _Opening, batch: list[Task], tx: Transaction, *, is_last: bool
    ) -> list[Run]:
        engine = self._engine
        missed = settle(engine, tx, engine.tasks.with_current_names(batch), opening.settle_to)
        if missed and self._alerts:
            self._alerts.note_misses(tx, missed)
        if is_last:
            self._mark_settled_and_prune(tx, opening)
            self._note_forking(tx, opening.host, opening.work)
        return missed

    def _note_forking(self, tx: Transaction, host: Host, work: DueWork) -> None:
        """For `doctor`. Only a tick with Python to run has the answer at no cost."""
        if any(task.kind != "exec" for task in work.due):
            facts = self._supervisor.python.safety.profile()
            if facts["fork_obstacle"] != host.profile.get("fork_obstacle"):
                add_to_profile(tx, host.name, facts)

    def _mark_settled_and_prune(self, tx: Transaction, opening: _Opening) -> None:
        engine = self._engine
        # While a `define` function fails, its tasks are not absent: their slots are still owed.
        if engine.tasks.complete and not opening.work.has_deferred:
            plans.mark_host(tx, engine.settings.host, engine.tasks.fingerprint, opening.settle_to)
        retention.prune_some_tasks(engine, tx)
        if opening.sweeps:
            retention.sweep(engine, tx)


def _send_heartbeat(supervisor: Supervisor) -> Steps[None]:
    """A monitor notices a dead cron when these pings stop."""
    reply = yield from supervisor.child_calls.run(_ping)
    if reply.error:
        supervisor.reporter.warning(f"The ping to SCHEDULE_HEARTBEAT_URL failed: {reply.error}")


def _ping(engine: Engine) -> None:
    from scheduler_core.notify.ping import ping

    ping(engine.settings.heartbeat_url or "")
