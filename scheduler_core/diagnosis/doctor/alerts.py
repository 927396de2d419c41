"""Findings about mail and alerts that are not set up, or do not arrive."""

from collections.abc import Iterator

from scheduler_core.alerts import undelivered
from scheduler_core.alerts.destinations import all_destinations
from scheduler_core.diagnosis.answers import Finding, Fix, Severity, command
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError
from scheduler_core.notify.mail_settings import mail_server, suppression
from scheduler_core.status.tasks import Snapshot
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
    destinations = all_destinations(engine)
    for key, text, waiting, is_recent in undelivered.find_problems(engine):
        if destination := destinations.get(key):
            if waiting:
                advice = "Check the destination. Ticks keep trying."
                code, fix = "alerts_undelivered", Fix(advice, command("test-alert"), "test-alert")
            else:
                advice = "Look at those tasks, and at the destination's limits."
                code, fix = "alerts_given_up", Fix(advice, command("history"))
            severity: Severity = "problem" if is_recent else "notice"
            yield Finding(code, severity, f"For {destination.label}, {text}", fix)
        elif waiting:
            message = f"A URL that is no longer set did not get {counted(waiting, 'alert')}."
            fix = Fix("Look for failures in the history.", command("history"))
            yield Finding("alerts_orphaned", "notice", message, fix)
