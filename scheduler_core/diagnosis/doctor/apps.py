"""Findings about apps that share a database: two taken for one, or perhaps one for two."""

from collections.abc import Iterator, Sequence

from scheduler_core.diagnosis.answers import Finding, Fix
from scheduler_core.engine import Engine
from scheduler_core.store import apps
from scheduler_core.store.models import Host
from scheduler_core.text import listed

# Two releases of one app may tick side by side for so long.
_DEPLOY_MINUTES = 10
_RECENT_MINUTES = 2


def examine_apps(engine: Engine, hosts: Sequence[Host]) -> Iterator[Finding]:
    """`hosts` are those that tick."""
    yield from _side_by_side(hosts)
    if not engine.settings.app_name:
        yield from _told_apart(engine)


def _side_by_side(hosts: Sequence[Host]) -> Iterator[Finding]:
    # Each app's first and last minute on each host.
    seen = [(h.name, app, span) for h in hosts for app, span in h.profile.get("apps", {}).items()]
    latest = max((span[1] for *_, span in seen), default=0)
    lasting = [
        (host, app)
        for host, app, (first, last) in seen
        if latest - last <= _RECENT_MINUTES and last - first >= _DEPLOY_MINUTES
    ]
    if len({app for _, app in lasting}) > 1:
        message = (
            f"Ticks on {listed(sorted({host for host, _ in lasting}))} keep differing in the app's "
            "name, its SECRET_KEY or what its tasks do. If they are two apps, only one of them "
            "runs each slot of a task that both have."
        )
        advice = (
            "Give each app its own SCHEDULE_APP_NAME. The first to get one keeps the history. "
            "If it is one app, give it the same name on every host."
        )
        yield Finding("apps_mixed", "problem", message, Fix(advice))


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
