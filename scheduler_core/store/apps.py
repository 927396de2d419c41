"""The apps that share a database. Each has a row of its own among the environments."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection, Engine, select
from sqlalchemy.exc import DBAPIError, IntegrityError

from scheduler_core.errors import StoreError
from scheduler_core.settings import Settings
from scheduler_core.store.models import LIVE
from scheduler_core.store.tables import apps, environments, runs
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.app_traits import ANOTHER_APP, Traits, short_digest

TaskNames = Callable[[], Collection[str]]
_TRIES = 20


class App(NamedTuple):
    environment_id: int
    # Within its SCHEDULE_ENVIRONMENT, from 1.
    number: int
    # Its SCHEDULE_APP_NAME if `is_named`, else one that was made up for it.
    name: str
    is_named: bool
    traits: Traits
    # What `shared_history` found to be other apps'.
    left_over: dict[str, Any]


def of_environment(conn: Connection, environment: str) -> list[App]:
    query = select(*(apps.c[field] for field in App._fields))
    rows = conn.execute(query.where(apps.c.environment == environment))
    return sorted(App(*row)._replace(traits=Traits(**row.traits)) for row in rows)


def find_row(engine: Engine, settings: Settings, traits: Traits, task_names: TaskNames) -> str:
    """The name of this app's row among the environments, which is added if there is none."""
    for _ in range(_TRIES):
        # Of processes that add a row at once, one wins, and the others look again.
        with suppress(IntegrityError), engine.connect() as conn:
            if number := _recognise_or_add(conn, settings, traits, task_names):
                return _row_name(settings.environment, number)
    raise StoreError("Other apps keep being added to the database. Try again.")


def spools_in_use(tx: Transaction) -> set[str]:
    """Those of every app, since two may share a state folder."""
    # Given a subquery instead of the ids, MariaDB reads the whole history.
    of_any_app = runs.c.environment_id.in_(tx.connection.scalars(select(environments.c.id)).all())
    query = select(runs.c.spool).where(of_any_app, runs.c.status.in_(LIVE))
    return set(tx.execute(query).scalars())


def _row_name(environment: str, number: int) -> str:
    if number == 1:
        return environment
    return f"{environment[:50]}#{short_digest(environment)}#{number}"


def _recognise_or_add(
    conn: Connection, settings: Settings, traits: Traits, task_names: TaskNames
) -> int | None:
    """The app's number, or None if another process was first."""
    known = of_environment(conn, settings.environment)
    app = _closest(known, settings.app_name, traits)
    if app is None:
        return _add(conn, settings, traits, known, task_names)
    update = apps.update().where(apps.c.environment_id == app.environment_id)
    if settings.app_name and not app.is_named:
        naming = update.where(~apps.c.is_named).values(name=settings.app_name, is_named=True)
        if not conn.execute(naming).rowcount:
            return None
        conn.commit()
    # A process with no tasks may have been mistaken for this app.
    if traits.work and (learned := app.traits.including(traits)) != app.traits:
        # One that may only read can do without this.
        with suppress(DBAPIError):
            conn.execute(update.values(traits=learned._asdict()))
            conn.commit()
    return app.number


def _closest(known: list[App], name: str | None, traits: Traits) -> App | None:
    if name:
        if named := [app for app in known if app.name.casefold() == name.casefold()]:
            return named[0]
        known = [app for app in known if not app.is_named]
    # That only one of the two has a name is one more difference.
    ranked = [(traits.distance(app.traits) + (app.is_named != bool(name)), app) for app in known]
    if not ranked:
        return None
    distance, closest = min(ranked)
    return closest if distance < ANOTHER_APP or _only_looks_on(name, traits) else None


def _only_looks_on(name: str | None, traits: Traits) -> bool:
    """An app with no name, no module and no task, as a script makes to read the history."""
    return not (name or traits.places)


def _add(
    conn: Connection, settings: Settings, traits: Traits, known: list[App], task_names: TaskNames
) -> int:
    from scheduler_core.store import shared_history

    number = max((app.number for app in known), default=0) + 1
    row_name = _row_name(settings.environment, number)
    find_id = select(environments.c.id).where(environments.c.name == row_name)
    # Schema 0001 knew no apps, so the first app may find its row there.
    old_id = None if known else conn.scalar(find_id)
    left_over = shared_history.find_left_over(conn, old_id, traits, task_names) if old_id else {}
    # Before the transaction, as it runs the app's `define` functions.
    names = task_names() if known and known[0].left_over else ()
    conn.rollback()
    if conn.dialect.name == "sqlite":
        conn.exec_driver_sql("BEGIN IMMEDIATE")
    if not old_id:
        conn.execute(environments.insert().values(name=row_name))
    new_id = conn.execute(find_id).scalar_one()
    if not _only_looks_on(settings.app_name, traits):
        made_up = f"{os.path.basename(traits.folders[0])[:50] or 'app'}-{number}"
        name = settings.app_name or made_up
        app = App(new_id, number, name, bool(settings.app_name), traits, left_over)
        values = {**app._asdict(), "traits": traits._asdict(), "environment": settings.environment}
        conn.execute(apps.insert().values(values))
    if names:
        first = known[0]
        shared_history.hand_over(conn, first.environment_id, new_id, first.left_over, traits, names)
    conn.commit()
    return number
