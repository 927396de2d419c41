"""Explaining a row of the history."""

from datetime import datetime

from scheduler_core.diagnosis.answers import (
    SEE_DOCTOR,
    Explanation,
    Fix,
    clear_lock_fix,
    command,
    logs_fix,
)
from scheduler_core.diagnosis.why.context import WhyContext
from scheduler_core.diagnosis.why.made_up import KINDS
from scheduler_core.diagnosis.why.skips import explain_skip
from scheduler_core.diagnosis.why.ticks import facts_about, failures_at
from scheduler_core.reasons import GONE, Cause, Skip
from scheduler_core.runner.liveness import is_supervised, liveness
from scheduler_core.store import locks, runs
from scheduler_core.store.models import Run
from scheduler_core.text import counted
from scheduler_core.time_limits import CLAIM_WINDOW
from scheduler_core.timing.durations import format_duration


def explain_row(context: WhyContext, run: Run, slot: datetime | None) -> Explanation:
    """`slot` is the one that was asked about, as a row may stand for many. None for a request."""
    subject = context.at(slot) if slot else _subject(context, run)
    if run.cause == "locked":
        found = _locked(context, run, subject)
    elif run.status == "skipped":
        found = _skipped(context, run, subject, slot or run.due_at)
    elif run.status == "missed":
        found = _missed(context, run, subject, slot or run.due_at)
    elif run.is_live:
        found = _live(context, run, subject)
    else:
        found = _ended(context, run, subject)
    return found._replace(slot=slot, run=run).adding(*_details(context, run, slot))


def _subject(context: WhyContext, run: Run) -> str:
    when = f"for {context.at(run.for_slot)}" if run.for_slot else f"of {context.at(run.due_at)}"
    return f"The {KINDS[run.trigger]} {when}"


def _skipped(context: WhyContext, run: Run, subject: str, slot: datetime) -> Explanation:
    skip = Skip(run.cause or run.status, run.reason or run.cause or "the cause is not recorded")
    opening = f"{subject} was skipped"
    if run.trigger == "catch_up" and slot == run.slot:
        found = explain_skip(context, opening, skip, slot, context.now)
        return found.adding("That was decided later, when a tick came to catch up on it.")
    # A tick decides a little after its slot, and on a waiting run at any later time.
    by = max(slot + CLAIM_WINDOW, run.finished_at or slot)
    return explain_skip(context, opening, skip, slot, by)


def _missed(context: WhyContext, run: Run, subject: str, slot: datetime) -> Explanation:
    sentence, fix = f"{subject} was missed: {run.reason}", context.test_run_fix
    if run.cause not in ("no_tick", "define_failed", "load_failed"):
        return context.answer("missed", sentence, fix)
    # The row may have been written before `work` could record that its tick had failed.
    if (failures := failures_at(context, slot, run.scope)) or run.cause != "no_tick":
        return context.answer("missed", sentence, fix).adding(*failures)
    found = context.answer("missed", f"{sentence}, and the cause is not recorded", fix)
    return found.adding(*facts_about(context, slot, run.scope))


def _ended(context: WhyContext, run: Run, subject: str) -> Explanation:
    took = f" after {format_duration(run.duration)}" if run.duration is not None else ""
    if run.succeeded:
        here = context.engine.settings.host
        if run.host != here and not run.scope:
            sentence = f"{subject} ran on another host, {run.host}, and succeeded{took}"
            rule = "A slot runs on one server only, and this" if run.slot else "This"
            found = context.answer("ran_elsewhere", sentence, logs_fix(run))
            return found.adding(f"{rule} is {here}.")
        sentence = f"{subject} ran on {run.host} and succeeded{took}"
        return context.answer("succeeded", sentence, logs_fix(run))
    fix = logs_fix(run) if run.started_at or run.output_size else context.test_run_fix
    if run.status == "timed_out":
        return context.answer(run.status, f"{subject} ran on {run.host} and {run.reason}", fix)
    verb = "failed" if run.status == "failed" else f"was {run.status}"
    # The host of a run that never started is only the one that claimed it.
    where = f" on {run.host}{took}" if run.started_at else ""
    by_code = run.exit_code is not None and Cause.exit_code.words(exit_code=run.exit_code)
    reason = run.reason or by_code or "the cause is not recorded"
    return context.answer(run.status, f"{subject} {verb}{where}: {reason}", fix)


def _live(context: WhyContext, run: Run, subject: str) -> Explanation:
    if run.waits_for:
        return _waiting(context, run, subject)
    if (state := liveness(run, context.tx.now)) in GONE:
        sentence = f"{subject} seems lost: run {run.id} on {run.host} is {state}; {GONE[state]}"
        found = context.answer("lost", sentence, logs_fix(run) if run.started_at else SEE_DOCTOR)
        if run.id in locks.holders(context.tx).values():
            return found._replace(fix=clear_lock_fix(run, state)).adding("It still holds the lock.")
        return found
    since = context.since(run.started_at or run.due_at)
    sentence = f"{subject} has been running on {run.host} for {since}"
    return context.answer("running", sentence, logs_fix(run))


def _waiting(context: WhyContext, run: Run, subject: str) -> Explanation:
    where = {
        "worker": f" on queue {run.queue}",
        "lane": f" {run.lane}",
        **dict.fromkeys(("place", "start"), f" on {run.host}"),
    }.get(str(run.waits_for), "")
    cause = f": {run.reason}" if run.reason else ""
    sentence = f"{subject} waits for {run.waiting_for}{where}{cause}"
    fix = logs_fix(run) if run.is_retry else None
    if run.waits_for == "place":
        fix = Fix("Wait, stop a run that hangs, or raise SCHEDULE_MAX_CONCURRENT.", command("list"))
    found = context.answer(run.status, sentence, fix)
    if run.waits_for == "lane" and not is_supervised(run, context.tx.now):
        found = found.adding("Its tick has left it, so it also waits for a later tick.")
    return found.adding(f"It was due {context.since(run.due_at)} ago.")


def _locked(context: WhyContext, run: Run, subject: str) -> Explanation:
    tx, name, opening = context.tx, context.task.name, f"{subject} was skipped"
    lock = next((each for each in locks.held(tx) if each.run.id == run.blocked_by), None)
    if lock is None:
        holder = runs.get(tx, run.blocked_by or 0)
        where = f" on {holder.host}" if holder else ""
        sentence = f"{opening}: run {run.blocked_by}{where} held the lock, and no longer does"
        return context.answer("locked", sentence, context.test_run_fix)
    holder = lock.run
    held = f"run {holder.id} on {holder.host} has held the lock for"
    held += f" {context.since(lock.acquired_at)}"
    state = liveness(holder, tx.now)
    if state in ("alive", "waiting"):
        fix = Fix("Wait, or stop that run.", command("stop", name=name), "stop", name, holder.id)
        verdict = f"waits for {holder.waiting_for}" if holder.waits_for else "is still alive"
    else:
        fix = clear_lock_fix(holder, state)
        verdict = "is dead" if state == "dead" else "has fallen silent"
    found = context.answer("locked", f"{opening}: {held} and {verdict}", fix)
    if lock.expires_at:
        found = found.adding(f"The lock expires at {context.at(lock.expires_at)}.")
    return found


def _details(context: WhyContext, run: Run, slot: datetime | None) -> list[str]:
    details = []
    if run.slot and run.slot_count > 1:
        details.append(
            f"The same goes for {counted(run.slot_count, 'slot')} in a row, "
            f"from {context.at(run.slot)} to {context.at(run.due_at)}."
        )
    if run.started_at:
        how = ", catching up" if run.trigger == "catch_up" else ""
        how += f", {format_duration(run.lateness)} late" if run.lateness else ""
        how += f", as {run.requested_by} asked" if run.is_requested else ""
        details.append(f"Run {run.id} started at {context.at(run.started_at)}{how}.")
    elif run.status == "skipped" and run.token and slot and slot == run.slot:
        # Only a claim has a token, and the slots folded into it may have been another host's.
        details.append(f"The tick on {run.host} decided this.")
    details += [f"Attempt {n}: {ending}." for n, ending in enumerate(run.attempts or (), 1)]
    return details + (run.notes or [])
