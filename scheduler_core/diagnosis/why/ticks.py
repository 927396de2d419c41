"""What is on record of the ticks. A tick that fails early leaves nothing, as does a dead cron."""

from collections.abc import Sequence
from datetime import datetime

from scheduler_core.clock import JUST, MINUTE, minute_number, minute_of
from scheduler_core.diagnosis.answers import INSTALL_CRON, SEE_DOCTOR, Explanation
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.reasons import Outcome
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store.hosts import MINUTES_REMEMBERED
from scheduler_core.store.load_failures import LoadFailure
from scheduler_core.store.models import Host
from scheduler_core.text import listed
from scheduler_core.time_limits import CLAIM_WINDOW, TICK_OVERDUE_AFTER
from scheduler_core.timing.durations import format_duration

_POSSIBILITIES = (
    "Possible causes include that nothing started a tick, that the app failed to import, and "
    "that a tick could not reach the database. On the server, `flask schedule doctor` and "
    "cron.log may show more."
)


def explain_ticks(context: WhyContext, ticks: TickHealth, opening: str) -> Explanation | None:
    """None if ticks come every minute."""
    settings = context.engine.settings
    if ticks.problem is None:
        return None
    if ticks.latest is None:
        sentence = f"{opening}: no tick is recorded for the environment {settings.environment}"
        return context.answer(ticks.problem, sentence, INSTALL_CRON).adding(_POSSIBILITIES)
    last = ticks.describe_last_tick(settings.zone)
    if ticks.problem == "ticks_rare":
        rare = f"the last three ticks on record are at least {format_duration(ticks.period)} apart"
        return context.answer(ticks.problem, f"{opening}: {rare}; {last}", SEE_DOCTOR)
    sentence = f"{opening}: no recent tick is recorded; {last}"
    found = context.answer(ticks.problem, sentence, SEE_DOCTOR)
    return found.adding(f"The cause is not recorded. {_POSSIBILITIES}")


def explain_present_ticks(context: WhyContext, opening: str) -> Explanation | None:
    """None unless something keeps ticks from starting this task now."""
    ticks, now = context.ticks, context.tx.now
    recent = context.unclaimed(now - TICK_OVERDUE_AFTER, now).failures_of(context.task, "")
    if failure := max(recent, key=lambda each: each.last_minute, default=None):
        failing = {(f.host, f.last_minute) for f in recent}
        # A host that has ticked since, or without failing, may have the task.
        others = (h for h in ticks.ticking if not _is_failing(h, failing))
        if not any(h.last_tick_at >= failure.last_minute - MINUTE for h in others):
            found = explain_failure(context, opening, failure.outcome)
            return found.adding(_describe_failure(context, failure))
    return explain_ticks(context, ticks, opening)


def _is_failing(host: Host, failing: set[tuple[str, datetime]]) -> bool:
    ticked = max(host.recent_minutes)
    return any(name == host.name and minute_number(last) >= ticked for name, last in failing)


def explain_failure(context: WhyContext, opening: str, outcome: Outcome) -> Explanation:
    return context.answer(outcome.cause or "missed", f"{opening}: {outcome.reason}", SEE_DOCTOR)


def ticks_of(context: WhyContext, scope: str) -> TickHealth:
    """Those of the hosts that could have claimed a slot."""
    ticks = context.ticks
    return TickHealth([h for h in ticks.hosts if h.name == scope], ticks.now) if scope else ticks


def is_explained_by_ticks(ticks: TickHealth, slot: datetime) -> bool:
    """Whether the present trouble with the ticks had begun at this slot."""
    minutes = sorted({minute for host in ticks.hosts for minute in host.recent_minutes})
    began = minutes[-3:] if ticks.problem == "ticks_rare" else minutes[-1:]
    minute = minute_number(slot)
    return ticks.problem is not None and minute not in minutes and minute > min(began, default=0)


def facts_about(context: WhyContext, slot: datetime, scope: str) -> list[str]:
    """What is recorded of the ticks that could have claimed a slot, and did not."""
    hosts, minute = ticks_of(context, scope).hosts, minute_number(slot)
    start = minute_of(slot)
    failures = context.unclaimed(start, start + CLAIM_WINDOW - JUST).failures
    failures = [each for each in failures if scope in ("", each.host)]
    facts = [_describe_failure(context, each) for each in failures]
    if ticked := [host for host in hosts if minute in host.recent_minutes]:
        names = listed(sorted(host.name for host in ticked))
        facts.insert(0, f"A tick is recorded in that minute, on {names}.")
        ours = context.engine.tasks.in_code.fingerprint
        if other := sorted(host.name for host in ticked if host.code_fingerprint != ours):
            facts.append(f"The last tick on {listed(other)} had other tasks than this code.")
    elif not any(each.covers(slot) for each in failures):
        when = f"in that minute on {scope}" if scope else "in that minute"
        if not _are_remembered(context, hosts, slot):
            when = f"that far back, as only each host's last {MINUTES_REMEMBERED} ticks are kept"
        facts.insert(0, f"No tick is recorded {when}. {_POSSIBILITIES}")
    return facts


def failures_at(context: WhyContext, slot: datetime, scope: str) -> list[str]:
    """Those that kept the task from a tick. They say how long it lasted, and on which hosts."""
    failures = context.unclaimed(slot, slot).failures_of(context.task, scope)
    return [_describe_failure(context, each) for each in failures]


def _are_remembered(context: WhyContext, hosts: Sequence[Host], slot: datetime) -> bool:
    """Whether a tick in the slot's minute would still be on record."""
    full = (host for host in hosts if len(host.recent_minutes) >= MINUTES_REMEMBERED)
    is_recent = context.now - slot < context.engine.settings.keep_for
    return is_recent and all(min(host.recent_minutes) <= minute_number(slot) for host in full)


def _describe_failure(context: WhyContext, failure: LoadFailure) -> str:
    first, last = context.at(failure.first_minute), context.at(failure.last_minute)
    when = f"At {first}" if first == last else f"From {first} to {last}"
    if failure.definer:
        return f"{when}, the define function {failure.definer} {failure.problem} on {failure.host}."
    return f"{when}, {failure.outcome.reason}."
