"""Findings about mail and alerts that are not set up, or do not arrive."""

from collections.abc import Iterator

from scheduler_core.alerts import undelivered
from scheduler_core.alerts.destinations import all_destinations
from scheduler_core.diagnosis.answers import Finding, Fix, Severity, command
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError
from scheduler_core.notify.mail_settings import mail_server, suppression
from scheduler_core.status.tasks import Snapshot
from scheduler_core.store import outbox
from scheduler_core.store.models import FAILURES
from scheduler_core.text import counted, listed


def examine_settings(engine: Engine) -> Iterator[Finding]:
    yield from _examine_mail(engine)
    for destination in all_destinations(engine).values():
        from scheduler_core.notify.apprise import find_service

        if not find_service(destination.url):
            message = f"Apprise cannot use {destination.label}, so it gets no alerts."
            fix = Fix("Correct the URL, and send a test.", command("test-alert"), "test-alert")
            yield Finding("alert_url_unusable", "problem", message, fix)


def _examine_mail(engine: Engine) -> Iterator[Finding]:
    mailing = [t.name for t in engine.tasks if any(hook.kind == "mail" for hook in t.hooks)]
    try:
        if mailing and (reason := suppression(engine.app, engine.settings)):
            message = f"The output of {listed(mailing)} is not mailed, because {reason}."
            fix = Fix("To have it mailed all the same, set SCHEDULE_MAIL_URL.")
            yield Finding("mail_suppressed", "notice", message, fix)
        elif mailing:
            mail_server(engine.app, engine.settings)
    except SettingError as error:
        message = f"The output of {listed(mailing)} cannot be mailed: {error}."
        fix = Fix("Correct that setting, or set SCHEDULE_MAIL_URL=smtp://user:password@host:587.")
        yield Finding("mail_not_set_up", "problem", message, fix)


def examine_alerts(engine: Engine, snapshot: Snapshot) -> Iterator[Finding]:
    unreported = [
        name
        for name, outcome in snapshot.bad_outcomes.items()
        if outcome in FAILURES
        and (task := engine.tasks.get(name))
        and not (task.notify or any(hook.stage != "before" for hook in task.hooks))
    ]
    if unreported and not engine.settings.notify:
        message = f"No alert is set up, and {listed(sorted(unreported))} failed."
        yield Finding("alerts_not_set_up", "notice", message, Fix("Set SCHEDULE_NOTIFY."))
    yield from _examine_outbox(engine)


def _examine_outbox(engine: Engine) -> Iterator[Finding]:
    destinations, zone = all_destinations(engine), engine.settings.zone
    with engine.store.read() as tx:
        backlogs, given_up, now = outbox.backlogs(tx), outbox.given_up(tx), tx.now
    for backlog in backlogs:
        if not undelivered.is_stuck(backlog, now):
            continue
        if destination := destinations.get(backlog.destination):
            message = f"For {destination.label}, {undelivered.describe_backlog(backlog, zone)}"
            fix = Fix(
                "Check the destination. Ticks keep trying.", command("test-alert"), "test-alert"
            )
            yield Finding("alerts_undelivered", "problem", message, fix)
        else:
            message = f"A URL that is no longer set did not get {counted(backlog.size, 'alert')}."
            fix = Fix("Look for failures in the history.", command("history"))
            yield Finding("alerts_orphaned", "notice", message, fix)
    for key, loss in given_up.items():
        if destination := destinations.get(key):
            message = f"For {destination.label}, {undelivered.describe_given_up(loss, zone)}"
            severity: Severity = "problem" if undelivered.is_recent(loss, now) else "notice"
            fix = Fix("Look at those tasks, and at the destination's limits.", command("history"))
            yield Finding("alerts_given_up", severity, message, fix)
