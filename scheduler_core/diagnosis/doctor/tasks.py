"""Findings about what the tasks ask for, and the installation does not give."""

import sys
from collections.abc import Iterator, Mapping

from scheduler_core.alerts import undelivered
from scheduler_core.alerts.destinations import all_destinations
from scheduler_core.diagnosis.answers import Finding, Fix, Severity, command, lifting
from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError
from scheduler_core.notify.mail_settings import mail_server, suppression
from scheduler_core.scheduling.run_or_skip import describe_switch, invalid_message
from scheduler_core.status.tasks import Snapshot, unshared_store_warning
from scheduler_core.store import outbox
from scheduler_core.store.models import FAILURES
from scheduler_core.store.outbox import Backlog
from scheduler_core.text import counted, listed

_TEST_ALERT = command("test-alert")


def examine_definitions(engine: Engine) -> Iterator[Finding]:
    for task in engine.tasks.invalid:
        fix = Fix(f"Correct its definition at {task.location}.")
        yield Finding("invalid_task", "problem", invalid_message(task), fix)
    yield from _mail(engine)
    for destination in all_destinations(engine).values():
        from scheduler_core.notify.apprise import find_service

        if not find_service(destination.url):
            message = f"Apprise cannot use {destination.label}, so it gets no alerts."
            fix = Fix("Correct the URL, and send a test.", _TEST_ALERT, "test-alert")
            yield Finding("alert_url_unusable", "problem", message, fix)


def _mail(engine: Engine) -> Iterator[Finding]:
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


def examine_sharing(engine: Engine) -> Iterator[Finding]:
    if warning := unshared_store_warning(engine):
        fix = Fix("Share a database; or, with one server only, drop on_one_server().")
        yield Finding("store_not_shared", "problem", warning, fix)


def examine_tasks(engine: Engine, snapshot: Snapshot) -> Iterator[Finding]:
    tasks = engine.tasks
    for switch in snapshot.switches:
        if not (fix := lifting(switch.kind, switch.task)):
            continue
        if switch.task is None:
            message = f"Tasks are being skipped: {describe_switch(switch)}."
            yield Finding(switch.kind, "notice", message, fix)
        elif tasks.complete and not tasks.get(switch.task):
            message = (
                f"The task {switch.task} is gone, and its switch is left "
                f"({describe_switch(switch)}). "
                "If it was renamed, it runs under the new name."
            )
            yield Finding("switch_orphaned", "problem", message, fix._replace(advice="Remove it."))
    unheard = [
        name
        for name, trouble in snapshot.trouble.items()
        if trouble in FAILURES
        and (task := tasks.get(name))
        and not (task.notify or any(hook.stage != "before" for hook in task.hooks))
    ]
    if unheard and not engine.settings.notify:
        message = f"No alert is set up, and {listed(sorted(unheard))} failed."
        yield Finding("alerts_not_set_up", "notice", message, Fix("Set SCHEDULE_NOTIFY."))


def examine_outbox(engine: Engine, backlogs: list[Backlog]) -> Iterator[Finding]:
    destinations, zone = all_destinations(engine), engine.settings.zone
    with engine.store.read() as tx:
        losses, now = outbox.losses(tx), tx.now
    for backlog in backlogs:
        if not undelivered.is_stuck(backlog, now):
            continue
        if destination := destinations.get(backlog.destination):
            message = f"For {destination.label}, {undelivered.describe_backlog(backlog, zone)}"
            fix = Fix("Check the destination. Ticks keep trying.", _TEST_ALERT, "test-alert")
            yield Finding("alerts_undelivered", "problem", message, fix)
        else:
            message = f"A URL that is no longer set did not get {counted(backlog.size, 'alert')}."
            fix = Fix("Look for failures in the history.", command("history"))
            yield Finding("alerts_orphaned", "notice", message, fix)
    for key, loss in losses.items():
        if destination := destinations.get(key):
            message = f"For {destination.label}, {undelivered.describe_loss(loss, zone)}"
            severity: Severity = "problem" if undelivered.is_fresh(loss, now) else "notice"
            fix = Fix("Look at those tasks, and at the destination's limits.", command("history"))
            yield Finding("alerts_given_up", severity, message, fix)


def examine_forking(engine: Engine, obstacles: Mapping[str, str | None]) -> Iterator[Finding]:
    """`obstacles` is by host."""
    # In either case there is nothing to mend.
    if not engine.settings.fork or sys.platform != "linux":
        return
    hosts: dict[str, list[str]] = {}
    for host, obstacle in sorted(obstacles.items()):
        if obstacle:
            hosts.setdefault(obstacle, []).append(host)
    for obstacle, names in hosts.items():
        message = (
            f"On {listed(names)}, every Python task boots the app anew instead of forking, "
            f"because {obstacle}."
        )
        advice = "Do that on first use, not at import. Or set SCHEDULE_FORK=0 to accept the delay."
        yield Finding("cannot_fork", "notice", message, Fix(advice))
