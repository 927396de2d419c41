"""Recording that this host ticked, and with which tasks and settings."""

import os
from datetime import datetime, timedelta
from typing import Any

from scheduler_core.clock import MINUTE, minute_number
from scheduler_core.engine import Engine
from scheduler_core.scheduling.startup import with_this_boot
from scheduler_core.scheduling.task_rules import record_rules
from scheduler_core.scheduling.wrong_clocks import correct_future_ticks
from scheduler_core.settings import Settings
from scheduler_core.store import hosts, load_failures, task_targets
from scheduler_core.store.models import Host
from scheduler_core.store.transaction import Transaction
from scheduler_core.system import other_schedulers
from scheduler_core.system.app_traits import short_digest
from scheduler_core.time_limits import HOST_RETIRED_AFTER

# In minutes.
_APP_FORGOTTEN_AFTER = 10


def record_tick(
    engine: Engine, tx: Transaction, minute: datetime, *, source: str
) -> tuple[Host, Host | None]:
    """Returns the host's record as it is now, and as it was."""
    skew = round((engine.clock.now() - tx.now) / timedelta(milliseconds=1))
    previous, recent = _recent_hosts(engine, tx)
    if correct_future_ticks(tx, minute, recent):
        previous, recent = _recent_hosts(engine, tx)
    code, complete = engine.tasks.in_code.fingerprint, engine.tasks.complete
    others = [h for h in recent if h.code_fingerprint != code and h.name != engine.settings.host]
    is_known = previous and previous.fingerprint == engine.tasks.fingerprint
    if others or not (previous and is_known) or previous.profile.get("complete") != complete:
        from scheduler_core.scheduling.schedule_changes import ScheduleChanges

        engine.follow_renames(tx)
        ScheduleChanges(engine, tx, minute, previous, others).record()
    if not is_known:
        task_targets.record(tx, engine.tasks)
    fingerprint = engine.tasks.fingerprint
    unchanged = previous if previous and previous.fingerprint == fingerprint else None
    for definer, problem in engine.tasks.failures.items():
        load_failures.record(tx, engine.settings.host, minute, problem, definer)
    minutes = [*(previous.recent_minutes if previous else ()), minute_number(minute)]
    # What earlier ticks noted stays.
    about = {**(previous.profile if previous else {}), **profile(engine), "source": source}
    about |= {"complete": complete, "code": code}
    about["boots"] = with_this_boot(about.get("boots", {}), max(minute, engine.clock.now()))
    writers = [unchanged, *recent]
    about["rules"] = record_rules(
        engine, tx, minute, [h and h.profile.get("rules") for h in writers]
    )
    about["other_scheduler"] = other_schedulers.running_here()
    about["apps"] = _apps_seen(engine, about.get("apps", {}), minutes[-1])
    ours = code, about["settings"]
    if previous and ours != (previous.code_fingerprint, previous.profile.get("settings")):
        about["changed_at"] = int(tx.now.timestamp())
    host = Host(
        name=engine.settings.host,
        fingerprint=fingerprint,
        first_tick_at=previous.first_tick_at if previous else tx.now,
        last_tick_at=tx.now,
        skew=skew,
        recent_minutes=minutes[-hosts.MINUTES_REMEMBERED :],
        profile=about,
        settled_through=unchanged.settled_through if unchanged else None,
    )
    hosts.save(tx, host, is_new=previous is None)
    return host, previous


def _recent_hosts(engine: Engine, tx: Transaction) -> tuple[Host | None, list[Host]]:
    """This host's record, and those of all that have ticked since about its last tick."""
    previous = hosts.get(tx, engine.settings.host)
    since = previous.last_tick_at - MINUTE if previous else tx.now - HOST_RETIRED_AFTER
    return previous, hosts.ticked_since(tx, min(since, tx.now))


def profile(engine: Engine) -> dict[str, Any]:
    """What should be alike on all hosts, and where this one runs. Holds no secret."""
    return {
        "tasks": len(engine.tasks),
        "timezone": engine.settings.zone.key,
        "directory": os.getcwd(),
        "uid": os.geteuid(),
        "settings": {
            key: short_digest(value) for key, value in _shared_settings(engine.settings).items()
        },
    }


def add_to_profile(tx: Transaction, name: str, facts: dict[str, Any]) -> None:
    if host := hosts.get(tx, name):
        noted = host._replace(profile={**host.profile, **facts})
        hosts.save(tx, noted, is_new=False)


def _shared_settings(settings: Settings) -> dict[str, object]:
    return {
        "SCHEDULE_TIMEZONE": settings.zone.key,
        "SCHEDULE_NOTIFY": sorted(settings.notify),
        "SCHEDULE_PUBLIC_URL": settings.public_url,
        # Hosts may reach one server by different addresses.
        "SCHEDULE_MAIL_URL": bool(settings.mail_url),
        "SCHEDULE_QUEUE": type(settings.queue).__name__,
        "SCHEDULE_MAX_OUTPUT": settings.max_output,
        "SCHEDULE_KEEP_FOR": settings.keep_for,
        "SCHEDULE_KEEP_RUNS": settings.keep_runs,
        "SCHEDULE_KEEP_OUTPUT": settings.keep_output,
    }


def _apps_seen(engine: Engine, before: dict[str, list[int]], now: int) -> dict[str, list[int]]:
    """The first and last minute of each app, or release, that ticks on this host."""
    traits = engine.traits
    app = short_digest(engine.settings.app_name or (traits.names, traits.keys, sorted(traits.work)))
    app += f" {short_digest(engine.settings.app_name or traits.folders[-1])}"
    seen = {key: span for key, span in before.items() if 0 <= now - span[1] <= _APP_FORGOTTEN_AFTER}
    first, last = seen.pop(app, [now, now])
    # A rollback: another release has ticked in minutes that this one left out.
    is_back = any(max(last + 1, span[0]) <= min(now - 1, span[1]) for span in seen.values())
    return {**seen, app: [now if is_back else first, now]}
