"""Findings about apps that share a database: two taken for one, or perhaps one for two."""

from collections.abc import Iterator, Sequence

from scheduler_core.alerts.mixed_apps import ADVICE, describe_mixed_apps
from scheduler_core.diagnosis.answers import Finding, Fix
from scheduler_core.engine import Engine
from scheduler_core.store import apps
from scheduler_core.store.models import Host
from scheduler_core.text import listed


def examine_apps(engine: Engine, hosts: Sequence[Host]) -> Iterator[Finding]:
    """`hosts` are those that tick."""
    if message := describe_mixed_apps(hosts):
        yield Finding("apps_mixed", "problem", message, Fix(ADVICE))
    if not engine.settings.app_name:
        yield from _told_apart(engine)


def _told_apart(engine: Engine) -> Iterator[Finding]:
    with engine.store.read() as tx:
        known = apps.of_environment(tx.connection, engine.settings.environment)
    ours = next((app for app in known if app.environment_id == tx.environment_id), None)
    if ours and ours.number > 1 and not ours.is_named:
        others = [app.name for app in known if app is not ours]
        message = (
            f"This app was taken to be another than {listed(others)} in the same database, "
            "so it has its own history, switches and accounts."
        )
        advice = (
            f"If that is right, set SCHEDULE_APP_NAME={ours.name}. "
            "If not, set it to the name of the app that this is."
        )
        yield Finding("apps_apart", "notice", message, Fix(advice))
