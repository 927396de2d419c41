"""The initial schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.schema import SchemaItem

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def create(name: str, *parts: SchemaItem, **options: Any) -> None:
    connection = op.get_bind()
    if connection.dialect.name in ("mysql", "mariadb"):
        # The default collation would make "Backup" and "backup" one task.
        mysql = {"engine": "InnoDB", "charset": "utf8mb4", "collate": "utf8mb4_bin"}
        options |= {f"{connection.dialect.name}_{key}": value for key, value in mysql.items()}
    table = sa.Table(name, sa.MetaData(), *parts, **options)
    # MySQL cannot roll a CREATE back, so a migration that was cut short must be able to go on.
    table.create(connection, checkfirst=True)
    for index in table.indexes:
        index.create(connection, checkfirst=True)


def upgrade() -> None:
    create(
        "schedule_accounts",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("name", sa.String(255), nullable=False),
        sa.Column("role", sa.String(16), nullable=False),
        sa.Column("password_hash", sa.String(255), nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("signed_in_at", sa.BigInteger),
        sa.UniqueConstraint("environment_id", "name", name="schedule_accounts_name"),
    )
    create(
        "schedule_activity",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.String(255), nullable=False),
        sa.Column("via", sa.String(16), nullable=False),
        sa.Column("action", sa.String(32), nullable=False),
        sa.Column("task", sa.String(255)),
        sa.Column("run_id", ID),
        sa.Column("detail", sa.String(1000)),
        sa.Index("schedule_activity_at", "environment_id", "at", "id"),
    )
    create(
        "schedule_environments",
        sa.Column("id", ID, primary_key=True),
        sa.Column("name", sa.String(64), nullable=False),
        sa.Column("settled_through", sa.BigInteger),
        sa.UniqueConstraint("name", name="schedule_environments_name"),
    )
    create(
        "schedule_holds",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("task", sa.String(255)),
        sa.Column("reason", sa.String(500)),
        sa.Column("set_by", sa.String(255), nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("ends_at", sa.BigInteger),
        sa.Index("schedule_holds_ends_at", "environment_id", "ends_at"),
    )
    create(
        "schedule_hosts",
        sa.Column("environment_id", ID, primary_key=True, autoincrement=False),
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("fingerprint", sa.String(32), nullable=False),
        sa.Column("first_tick_at", sa.BigInteger, nullable=False),
        sa.Column("last_tick_at", sa.BigInteger, nullable=False),
        sa.Column("skew", sa.BigInteger, nullable=False),
        sa.Column("recent_minutes", sa.JSON, nullable=False),
        sa.Column("profile", sa.JSON, nullable=False),
        sa.Column("settled_through", sa.BigInteger),
    )
    create(
        "schedule_incidents",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("task", sa.String(255), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("scope", sa.String(255), nullable=False),
        sa.Column("is_open", sa.Boolean, nullable=False),
        sa.Column("run_id", ID),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("changed_at", sa.BigInteger, nullable=False),
        sa.UniqueConstraint(
            "environment_id", "task", "kind", "scope", name="schedule_incidents_key"
        ),
        sa.Index("schedule_incidents_open", "environment_id", "is_open"),
    )
    create(
        "schedule_locks",
        sa.Column("task_id", ID, primary_key=True, autoincrement=False),
        sa.Column("scope", sa.String(255), primary_key=True),
        sa.Column("run_id", ID, nullable=False),
        sa.Column("acquired_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger),
    )
    create(
        "schedule_login_attempts",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("name_hash", sa.String(64), nullable=False),
        sa.Column("address", sa.String(64), nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Index("schedule_login_attempts_at", "environment_id", "at"),
    )
    create(
        "schedule_outbox",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("destination", sa.String(16), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("title", sa.String(400), nullable=False),
        sa.Column("text", sa.String(3000), nullable=False),
        sa.Column("link", sa.String(4000), nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("not_before", sa.BigInteger, nullable=False),
        sa.Column("error", sa.String(500)),
        sa.Index("schedule_outbox_destination", "environment_id", "destination"),
    )
    create(
        "schedule_output",
        sa.Column("run_id", ID, primary_key=True, autoincrement=False),
        sa.Column("stop", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("start", sa.BigInteger, nullable=False),
        sa.Column("data", sa.LargeBinary(16777215), nullable=False),
    )
    create(
        "schedule_plans",
        sa.Column("id", ID, primary_key=True),
        sa.Column("task_id", ID, nullable=False),
        sa.Column("scope", sa.String(255), nullable=False),
        sa.Column("timetable", sa.String(32), nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("settled_through", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("task_id", "scope", "timetable", name="schedule_plans_key"),
    )
    create(
        "schedule_runs",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("task_id", ID, nullable=False),
        sa.Column("scope", sa.String(255), nullable=False),
        sa.Column("slot", sa.BigInteger),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Column("slot_count", sa.BigInteger, nullable=False),
        sa.Column("trigger", sa.String(16), nullable=False),
        sa.Column("requested_by", sa.String(255)),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("cause", sa.String(16)),
        sa.Column("reason", sa.String(2000)),
        sa.Column("blocked_by", ID),
        sa.Column("exit_code", sa.Integer),
        sa.Column("host", sa.String(255)),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("finished_at", sa.BigInteger),
        sa.Column("attempts", sa.JSON),
        sa.Column("notes", sa.JSON),
        sa.Column("supervisor", sa.String(128)),
        sa.Column("process", sa.String(128)),
        sa.Column("spool", sa.String(1024)),
        sa.Column("heartbeat_at", sa.BigInteger),
        sa.Column("lapsed_at", sa.BigInteger),
        sa.Column("deadline", sa.BigInteger),
        sa.Column("stop_requested_by", sa.String(255)),
        sa.Column("queue", sa.String(255)),
        sa.Column("job_id", sa.String(255)),
        sa.Column("output_size", sa.BigInteger, nullable=False),
        sa.Column("output_kept", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("task_id", "scope", "slot", name="schedule_runs_slot"),
        sa.Index("schedule_runs_by_status", "environment_id", "status", "due_at", "id"),
        sa.Index("schedule_runs_by_task", "task_id", "due_at", "id"),
        sa.Index("schedule_runs_by_time", "environment_id", "due_at", "id"),
        sqlite_autoincrement=True,
    )
    create(
        "schedule_sessions",
        sa.Column("token_hash", sa.String(64), primary_key=True),
        sa.Column("account_id", ID, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.Index("schedule_sessions_account", "account_id"),
    )
    create(
        "schedule_setup_links",
        sa.Column("token_hash", sa.String(64), primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    create(
        "schedule_tasks",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("name", sa.String(255), nullable=False),
        sa.Column("outcome", sa.String(16)),
        sa.Column("outcome_run_id", ID),
        sa.Column("outcome_at", sa.BigInteger),
        sa.Column("pruned_through", sa.BigInteger),
        sa.Column("prune_at", sa.BigInteger),
        sa.UniqueConstraint("environment_id", "name", name="schedule_tasks_name"),
        sa.Index("schedule_tasks_outcome", "environment_id", "outcome"),
        sa.Index("schedule_tasks_prune_at", "environment_id", "prune_at"),
    )
    create(
        "schedule_tokens",
        sa.Column("id", ID, primary_key=True),
        sa.Column("environment_id", ID, nullable=False),
        sa.Column("name", sa.String(255), nullable=False),
        sa.Column("role", sa.String(16), nullable=False),
        sa.Column("secret_hash", sa.String(64), nullable=False),
        sa.Column("created_by", sa.String(255), nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("used_at", sa.BigInteger),
        sa.UniqueConstraint("environment_id", "name", name="schedule_tokens_name"),
        sa.UniqueConstraint("secret_hash", name="schedule_tokens_secret"),
    )
