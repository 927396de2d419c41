"""Runs as requests, backfills, one-off runs, owed hooks, apps, overrides, renames and codes."""

import os
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
LIVE = ("queued", "running")
# Under 0001, an alert's title was its task's name and these words.
TITLE_ENDINGS = {
    "failed": " failed",
    "timed_out": " timed out",
    "lost": " was lost",
    "condition_error": " is skipped: its condition fails",
    "missed": " was missed",
    "invalid": " is invalid",
    "slow": " is running far longer than usual",
    "recovered": " recovered",
}


def add_column(table: str, column: "sa.Column[Any]") -> None:
    # MySQL cannot roll an ALTER back, so a migration that was cut short must be able to go on.
    if column.name not in {each["name"] for each in sa.inspect(op.get_bind()).get_columns(table)}:
        op.add_column(table, column)


def add_index(name: str, table: str, *columns: str, **options: Any) -> None:
    if name not in {each["name"] for each in sa.inspect(op.get_bind()).get_indexes(table)}:
        op.create_index(name, table, columns, **options)


def create(name: str, *columns: sa.schema.SchemaItem, **options: Any) -> None:
    connection = op.get_bind()
    if connection.dialect.name in ("mysql", "mariadb"):
        mysql = {"engine": "InnoDB", "charset": "utf8mb4", "collate": "utf8mb4_bin"}
        options |= {f"{connection.dialect.name}_{key}": value for key, value in mysql.items()}
    sa.Table(name, sa.MetaData(), *columns, **options).create(connection, checkfirst=True)


def create_tables() -> None:
    create(
        "schedule_apps",
        sa.Column("environment_id", ID, primary_key=True, autoincrement=False),
        sa.Column("environment", sa.String(64), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("name", sa.String(64), nullable=False),
        sa.Column("is_named", sa.Boolean, nullable=False),
        sa.Column("traits", sa.JSON, nullable=False),
        sa.Column("left_over", sa.JSON, nullable=False),
    )
    create(
        "schedule_owed_hooks",
        sa.Column("run_id", ID, primary_key=True, autoincrement=False),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("supervisor", sa.String(128), nullable=False),
        sa.Column("heartbeat_at", sa.BigInteger, nullable=False),
        sa.Column("done", sa.JSON, nullable=False),
    )
    create(
        "schedule_joined_runs",
        sa.Column("run_id", ID, primary_key=True, autoincrement=False),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("into_id", ID, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
    )
    add_index("schedule_joined_runs_at", "schedule_joined_runs", "environment_id", "at")
    create(
        "schedule_load_failures",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("host", sa.String(255), nullable=False),
        sa.Column("definer", sa.String(255), nullable=False),
        sa.Column("problem", sa.String(500), nullable=False),
        sa.Column("first_minute", sa.BigInteger, nullable=False),
        sa.Column("last_minute", sa.BigInteger, nullable=False),
    )
    add_index(
        "schedule_load_failures_last", "schedule_load_failures", "environment_id", "last_minute"
    )


def create_requests() -> None:
    def request() -> "list[sa.Column[Any]]":
        return [
            sa.Column("id", ID, primary_key=True),
            sa.Column("environment_id", ID, nullable=False),
            sa.Column("task", sa.String(255), nullable=False),
            sa.Column("asked_at", sa.BigInteger, nullable=False),
            sa.Column("requested_by", sa.String(255), nullable=False),
            sa.Column("params", sa.JSON),
            sa.Column("hidden_params", sa.JSON),
        ]

    create(
        table := "schedule_one_offs",
        *request(),
        sa.Column("key", sa.String(255)),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("run_id", ID),
        sa.UniqueConstraint("environment_id", "key", name="schedule_one_offs_key"),
        sqlite_autoincrement=True,
    )
    add_index("schedule_one_offs_due", table, "environment_id", "due_at", "id")
    add_index("schedule_one_offs_by_task", table, "environment_id", "task", "due_at", "id")
    create(
        table := "schedule_backfills",
        *request(),
        sa.Column("first_slot", sa.BigInteger, nullable=False),
        sa.Column("last_slot", sa.BigInteger, nullable=False),
        sa.Column("repeats", sa.Boolean, nullable=False),
        sa.Column("cause", sa.String(16)),
        sa.Column("reason", sa.String(500)),
        sa.Column("ended_at", sa.BigInteger),
        sqlite_autoincrement=True,
    )
    add_index("schedule_backfills_ended", table, "environment_id", "ended_at")
    add_index("schedule_backfills_by_task", table, "environment_id", "task")
    create(
        table := "schedule_backfill_slots",
        sa.Column("backfill_id", ID, primary_key=True, autoincrement=False),
        sa.Column("slot", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("scope", sa.String(255), primary_key=True),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("run_id", ID),
    )
    add_index("schedule_backfill_slots_status", table, "backfill_id", "status", "slot")


def create_adjustments(connection: sa.Connection) -> None:
    create(
        "schedule_overrides",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("task", sa.String(255), nullable=False),
        sa.Column("expression", sa.String(1000), nullable=False),
        sa.Column("reason", sa.String(500)),
        sa.Column("set_by", sa.String(255), nullable=False),
        sa.Column("set_at", sa.BigInteger, nullable=False),
        sa.Column("replaced", sa.String(32), nullable=False),
        sa.Column("replaced_words", sa.String(1000), nullable=False),
        sa.UniqueConstraint("environment_id", "task", name="schedule_overrides_task"),
    )
    create(
        "schedule_renames",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("old", sa.String(255), nullable=False),
        sa.Column("new", sa.String(255), nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("is_final", sa.Boolean, nullable=False),
        sa.Column("is_spent", sa.Boolean, nullable=False),
        sa.UniqueConstraint("environment_id", "old", name="schedule_renames_old"),
    )
    add_column("schedule_tasks", sa.Column("target", sa.String(16)))
    add_column("schedule_environments", sa.Column("seed", sa.String(32)))
    add_column("schedule_environments", sa.Column("stamp", sa.String(16)))
    environments = sa.table("schedule_environments", sa.column("id"), sa.column("seed"))
    for number in connection.scalars(sa.select(environments.c.id)).all():
        update = sa.update(environments).where(environments.c.id == number)
        connection.execute(update.values(seed=os.urandom(16).hex()))


def upgrade_runs(connection: sa.Connection) -> None:
    add_column("schedule_runs", sa.Column("token", sa.String(32)))
    add_column("schedule_runs", sa.Column("waits_for", sa.String(16)))
    add_column("schedule_runs", sa.Column("lane", sa.String(255)))
    for name in ("asked_at", "not_before", "timeout_at", "asked_slot", "asked_time"):
        add_column("schedule_runs", sa.Column(name, sa.BigInteger))
    for name in ("params", "hidden_params", "refused_on", "progress"):
        add_column("schedule_runs", sa.Column(name, sa.JSON))
    add_column("schedule_runs", sa.Column("request_id", ID))
    add_column("schedule_runs", sa.Column("request_key", sa.String(255)))
    few = dict.fromkeys(("sqlite_where", "postgresql_where"), sa.text("asked_slot IS NOT NULL"))
    add_index("schedule_runs_asked_slot", "schedule_runs", "asked_slot", **few)
    for name in ("is_job", "is_dismissed"):
        flag = sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
        add_column("schedule_runs", flag)

    runs = sa.Table("schedule_runs", sa.MetaData(), autoload_with=connection)
    connection.execute(sa.update(runs).where(runs.c.job_id.is_not(None)).values(is_job=True))
    connection.execute(sa.update(runs).where(runs.c.status == "missed").values(cause="no_tick"))
    for run in connection.execute(sa.select(runs).where(runs.c.status.in_(LIVE))).all():
        values = {"token": os.urandom(16).hex(), "asked_at": run.due_at, "not_before": run.due_at}
        if run.status == "queued":
            # Its supervisor cannot use this schema, and so can never start it.
            is_sent = run.job_id and not run.supervisor
            values |= {"waits_for": "worker" if is_sent else "tick", "supervisor": None}
        connection.execute(sa.update(runs).where(runs.c.id == run.id).values(values))
    locks = sa.table("schedule_locks", sa.column("run_id"))
    waiting = sa.select(runs.c.id).where(runs.c.status == "queued")
    connection.execute(sa.delete(locks).where(locks.c.run_id.in_(waiting)))


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        # Every transaction begins with this table, so none can deadlock with the ALTERs.
        op.execute("LOCK TABLE schedule_environments")
    create_tables()
    create_requests()
    create_adjustments(connection)
    add_column("schedule_runs", sa.Column("error_type", sa.String(255)))
    upgrade_runs(connection)
    add_column("schedule_outbox", sa.Column("task", sa.String(255)))
    add_column("schedule_outbox", sa.Column("expired_count", sa.BigInteger))
    add_column("schedule_outbox", sa.Column("fault", sa.String(16)))
    add_column("schedule_environments", sa.Column("pruned_through", sa.BigInteger))
    add_column("schedule_environments", sa.Column("plans_pruned_before", sa.BigInteger))
    add_column("schedule_tasks", sa.Column("rules", sa.JSON))
    tasks = sa.table("schedule_tasks", sa.column("rules", sa.JSON))
    connection.execute(sa.update(tasks).values(rules={"fields": None}))
    add_column("schedule_plans", sa.Column("definition", sa.JSON))
    add_column("schedule_plans", sa.Column("ended_at", sa.BigInteger))
    add_column("schedule_plans", sa.Column("settle_at", sa.BigInteger))
    add_index("schedule_plans_settle_at", "schedule_plans", "settle_at")

    names = ("id", "kind", "title", "link", "task")
    outbox = sa.table("schedule_outbox", *map(sa.column, names))
    for alert in connection.execute(sa.select(outbox)).all():
        if alert.kind in TITLE_ENDINGS and alert.link != "/":
            task = alert.title.removesuffix(TITLE_ENDINGS[alert.kind])
            # Outside UTF8, PostgreSQL stores some names escaped, and so longer.
            update = sa.update(outbox).where(outbox.c.id == alert.id)
            connection.execute(update.values(task=task[:255]))
