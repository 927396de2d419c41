"""Every table."""

import os
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    false,
)
from sqlalchemy.schema import SchemaItem, UniqueConstraint

from scheduler_core.store.types import VERSION_TABLE, Id, Instant, Words, metadata


def _table(name: str, *parts: SchemaItem, **options: Any) -> Table:
    """One whose rows are numbered, and each belong to an environment."""
    keys = Column("id", Id, primary_key=True), Column("environment_id", Id, nullable=False)
    return Table(name, metadata, *keys, *parts, **options)


def _params() -> list[Column[Any]]:
    return [Column(name, JSON(none_as_null=True)) for name in ("params", "hidden_params")]


# Every writing transaction locks its environment's row, so writers take turns on all databases.
environments = Table(
    "schedule_environments",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Words(64), nullable=False),
    # The furthest that any host has settled.
    Column("settled_through", Instant),
    # The latest started slot of any deleted task. A new task's row begins with it.
    Column("pruned_through", Instant),
    # Plans that ended before this may have been deleted.
    Column("plans_pruned_before", Instant),
    # See `Adjustments` for these two.
    Column("seed", Words(32), default=lambda: os.urandom(16).hex()),
    Column("stamp", Words(16)),
    UniqueConstraint("name", name="schedule_environments_name"),
)

# The app that a row of `environments` belongs to.
apps = Table(
    "schedule_apps",
    metadata,
    Column("environment_id", Id, primary_key=True, autoincrement=False),
    Column("environment", Words(64), nullable=False),
    Column("number", Integer, nullable=False),
    Column("name", Words(64), nullable=False),
    Column("is_named", Boolean, nullable=False),
    Column("traits", JSON, nullable=False),
    Column("left_over", JSON, nullable=False),
)

hosts = Table(
    "schedule_hosts",
    metadata,
    Column("environment_id", Id, primary_key=True, autoincrement=False),
    Column("name", Words(255), primary_key=True),
    Column("fingerprint", Words(32), nullable=False),
    Column("first_tick_at", Instant, nullable=False),
    Column("last_tick_at", Instant, nullable=False),
    # The host's clock minus the database's, in milliseconds.
    Column("skew", BigInteger, nullable=False),
    Column("recent_minutes", JSON, nullable=False),
    Column("profile", JSON, nullable=False),
    # How far this host has settled its definitions; null when they have just changed.
    Column("settled_through", Instant),
)

tasks = _table(
    "schedule_tasks",
    Column("name", Words(255), nullable=False),
    # The latest result that says something of the task's health; most skips do not.
    Column("outcome", Words(16)),
    Column("outcome_run_id", Id),
    Column("outcome_at", Instant),
    # The latest started slot whose row was deleted: nothing at or below it is ever claimed.
    Column("pruned_through", Instant),
    Column("prune_at", Instant),
    # See task_rules.py. Null for a task that has none.
    Column("rules", JSON(none_as_null=True)),
    # A digest of what it runs, by which `doctor` notices a rename.
    Column("target", Words(16)),
    UniqueConstraint("environment_id", "name", name="schedule_tasks_name"),
    Index("schedule_tasks_outcome", "environment_id", "outcome"),
    Index("schedule_tasks_prune_at", "environment_id", "prune_at"),
)

# A task under one timetable. Two releases that disagree each settle their own.
plans = Table(
    "schedule_plans",
    metadata,
    Column("id", Id, primary_key=True),
    Column("task_id", Id, nullable=False),
    # The host's name for a task that runs on every server, else empty.
    Column("scope", Words(255), nullable=False),
    Column("timetable", Words(32), nullable=False),
    Column("since", Instant, nullable=False),
    Column("settled_through", Instant, nullable=False),
    # The timetable's parts, for a release that no longer has it.
    Column("definition", JSON(none_as_null=True)),
    # The first minute in which ticks did not have it.
    Column("ended_at", Instant),
    # When a tick is to record the slots that it still owed at its end.
    Column("settle_at", Instant),
    UniqueConstraint("task_id", "scope", "timetable", name="schedule_plans_key"),
    Index("schedule_plans_settle_at", "settle_at"),
)

overrides = _table(
    "schedule_overrides",
    Column("task", Words(255), nullable=False),
    Column("expression", Words(1000), nullable=False),
    Column("reason", Words(500)),
    Column("set_by", Words(255), nullable=False),
    Column("set_at", Instant, nullable=False),
    Column("replaced", Words(32), nullable=False),
    Column("replaced_words", Words(1000), nullable=False),
    UniqueConstraint("environment_id", "task", name="schedule_overrides_task"),
)

renames = _table(
    "schedule_renames",
    Column("old", Words(255), nullable=False),
    Column("new", Words(255), nullable=False),
    Column("at", Instant, nullable=False),
    Column("is_final", Boolean, nullable=False),
    Column("is_spent", Boolean, nullable=False),
    UniqueConstraint("environment_id", "old", name="schedule_renames_old"),
)

# A series of minutes in which a host's ticks could not load the app, or one `define` function.
load_failures = _table(
    "schedule_load_failures",
    Column("host", Words(255), nullable=False),
    # The function's name; empty for the app.
    Column("definer", Words(255), nullable=False),
    Column("problem", Words(500), nullable=False),
    Column("first_minute", Instant, nullable=False),
    Column("last_minute", Instant, nullable=False),
    Index("schedule_load_failures_last", "environment_id", "last_minute"),
)

runs = _table(
    "schedule_runs",
    Column("task_id", Id, nullable=False),
    Column("scope", Words(255), nullable=False),
    # The slot that it claims. Null for a run that somebody asked for.
    Column("slot", Instant),
    # The last slot that the row stands for, or when it was asked for. History is in this order.
    Column("due_at", Instant, nullable=False),
    Column("slot_count", BigInteger, nullable=False),
    Column("trigger", Words(16), nullable=False),
    Column("requested_by", Words(255)),
    Column("status", Words(16), nullable=False),
    Column("cause", Words(16)),
    Column("reason", Words(2000)),
    Column("blocked_by", Id),
    Column("exit_code", Integer),
    Column("host", Words(255)),
    Column("started_at", Instant),
    Column("finished_at", Instant),
    Column("attempts", JSON(none_as_null=True)),
    Column("notes", JSON(none_as_null=True)),
    Column("supervisor", Words(128)),
    Column("process", Words(128)),
    Column("spool", Words(1024)),
    Column("heartbeat_at", Instant),
    Column("lapsed_at", Instant),
    Column("deadline", Instant),
    Column("stop_requested_by", Words(255)),
    Column("queue", Words(255)),
    Column("job_id", Words(255)),
    Column("output_size", BigInteger, nullable=False),
    Column("output_kept", BigInteger, nullable=False),
    Column("error_type", Words(255)),
    # A restored database may give a run's number to another run, but not this.
    Column("token", Words(32)),
    Column("waits_for", Words(16)),
    # The runs of a lane that were asked for at the same instant take turns.
    Column("lane", Words(255)),
    Column("asked_at", Instant),
    # Since when it could have started. Places are given in this order.
    Column("not_before", Instant),
    # In milliseconds on its machine's monotonic clock, which stands still during a suspend.
    Column("timeout_at", BigInteger),
    Column("is_job", Boolean, nullable=False, server_default=false()),
    # Taken off the list of failed jobs.
    Column("is_dismissed", Boolean, nullable=False, server_default=false()),
    # See `Request` in models.py for these six.
    Column("asked_slot", Instant),
    Column("asked_time", Instant),
    *_params(),
    Column("request_id", Id),
    Column("request_key", Words(255)),
    # The hosts on which its conditions have said no, while it waits for the others to ask.
    Column("refused_on", JSON(none_as_null=True)),
    Column("progress", JSON(none_as_null=True)),
    UniqueConstraint("task_id", "scope", "slot", name="schedule_runs_slot"),
    # The migration leaves nulls out of it. Saying so here would load PostgreSQL's dialect always.
    Index("schedule_runs_asked_slot", "asked_slot"),
    Index("schedule_runs_by_task", "task_id", "due_at", "id"),
    Index("schedule_runs_by_time", "environment_id", "due_at", "id"),
    Index("schedule_runs_by_status", "environment_id", "status", "due_at", "id"),
    # Links in alerts must never come to point at another run.
    sqlite_autoincrement=True,
)

one_offs = _table(
    "schedule_one_offs",
    Column("task", Words(255), nullable=False),
    Column("key", Words(255)),
    Column("due_at", Instant, nullable=False),
    Column("asked_at", Instant, nullable=False),
    Column("requested_by", Words(255), nullable=False),
    *_params(),
    # Set from its time until its run ends.
    Column("run_id", Id),
    UniqueConstraint("environment_id", "key", name="schedule_one_offs_key"),
    Index("schedule_one_offs_due", "environment_id", "due_at", "id"),
    Index("schedule_one_offs_by_task", "environment_id", "task", "due_at", "id"),
    # A Cancel button on an old page must never come to mean another request.
    sqlite_autoincrement=True,
)

backfills = _table(
    "schedule_backfills",
    Column("task", Words(255), nullable=False),
    Column("first_slot", Instant, nullable=False),
    Column("last_slot", Instant, nullable=False),
    # Whether it also runs the slots that have a success.
    Column("repeats", Boolean, nullable=False),
    Column("asked_at", Instant, nullable=False),
    Column("requested_by", Words(255), nullable=False),
    *_params(),
    # Why it was ended early: a code, and its words.
    Column("cause", Words(16)),
    Column("reason", Words(500)),
    Column("ended_at", Instant),
    Index("schedule_backfills_ended", "environment_id", "ended_at"),
    Index("schedule_backfills_by_task", "environment_id", "task"),
    sqlite_autoincrement=True,
)

backfill_slots = Table(
    "schedule_backfill_slots",
    metadata,
    Column("backfill_id", Id, primary_key=True, autoincrement=False),
    Column("slot", Instant, primary_key=True, autoincrement=False),
    Column("scope", Words(255), primary_key=True),
    Column("status", Words(16), nullable=False),
    Column("run_id", Id),
    Index("schedule_backfill_slots_status", "backfill_id", "status", "slot"),
)

# A skip or a miss whose row was deleted, because another row has its slots now.
joined_runs = Table(
    "schedule_joined_runs",
    metadata,
    Column("run_id", Id, primary_key=True, autoincrement=False),
    Column("environment_id", Id, nullable=False),
    Column("into_id", Id, nullable=False),
    Column("at", Instant, nullable=False),
    Index("schedule_joined_runs_at", "environment_id", "at"),
)

# A run that has ended, until its hooks and signals have been called.
owed_hooks = Table(
    "schedule_owed_hooks",
    metadata,
    Column("run_id", Id, primary_key=True, autoincrement=False),
    Column("environment_id", Id, nullable=False),
    # Empty if the process that recorded the end leaves them to a tick.
    Column("supervisor", Words(128), nullable=False),
    Column("heartbeat_at", Instant, nullable=False),
    # The keys of those that have been called.
    Column("done", JSON, nullable=False),
)

# The lease is the owning run's heartbeat.
locks = Table(
    "schedule_locks",
    metadata,
    Column("task_id", Id, primary_key=True, autoincrement=False),
    Column("scope", Words(255), primary_key=True),
    Column("run_id", Id, nullable=False),
    Column("acquired_at", Instant, nullable=False),
    Column("expires_at", Instant),
)

# Bytes [start, stop) of a run's output. A gap between rows is what the cap left out.
output = Table(
    "schedule_output",
    metadata,
    Column("run_id", Id, primary_key=True, autoincrement=False),
    Column("stop", BigInteger, primary_key=True, autoincrement=False),
    Column("start", BigInteger, nullable=False),
    Column("data", LargeBinary(2**24 - 1), nullable=False),
)

# Ended switches stay, because a slot that fell in one is never made up.
switches = _table(
    "schedule_holds",
    Column("kind", Words(16), nullable=False),
    Column("task", Words(255)),
    Column("reason", Words(500)),
    Column("set_by", Words(255), nullable=False),
    Column("started_at", Instant, nullable=False),
    Column("ends_at", Instant),
    Index("schedule_holds_ends_at", "environment_id", "ends_at"),
)

activity = _table(
    "schedule_activity",
    Column("at", Instant, nullable=False),
    Column("actor", Words(255), nullable=False),
    Column("via", Words(16), nullable=False),
    Column("action", Words(32), nullable=False),
    Column("task", Words(255)),
    Column("run_id", Id),
    Column("detail", Words(1000)),
    Index("schedule_activity_at", "environment_id", "at", "id"),
)


accounts = _table(
    "schedule_accounts",
    Column("name", Words(255), nullable=False),
    Column("role", Words(16), nullable=False),
    Column("password_hash", Words(255), nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("signed_in_at", Instant),
    UniqueConstraint("environment_id", "name", name="schedule_accounts_name"),
)

sessions = Table(
    "schedule_sessions",
    metadata,
    Column("token_hash", Words(64), primary_key=True),
    Column("account_id", Id, nullable=False),
    Column("expires_at", Instant, nullable=False),
    Index("schedule_sessions_account", "account_id"),
)

# The links that make the first account.
setup_links = Table(
    "schedule_setup_links",
    metadata,
    Column("token_hash", Words(64), primary_key=True),
    Column("environment_id", Id, nullable=False),
    Column("expires_at", Instant, nullable=False),
)

login_attempts = _table(
    "schedule_login_attempts",
    # Hashed, because people type their password into the wrong field.
    Column("name_hash", Words(64), nullable=False),
    Column("address", Words(64), nullable=False),
    Column("at", Instant, nullable=False),
    Index("schedule_login_attempts_at", "environment_id", "at"),
)


# One kind of problem of one task. Closed rows stay, so that an old problem is not alerted again.
incidents = _table(
    "schedule_incidents",
    Column("task", Words(255), nullable=False),
    Column("kind", Words(16), nullable=False),
    # The host, for a problem that one host can have without the others; else empty.
    Column("scope", Words(255), nullable=False),
    Column("is_open", Boolean, nullable=False),
    Column("run_id", Id),
    Column("due_at", Instant, nullable=False),
    Column("changed_at", Instant, nullable=False),
    UniqueConstraint("environment_id", "task", "kind", "scope", name="schedule_incidents_key"),
    Index("schedule_incidents_open", "environment_id", "is_open"),
)

# One alert for one destination, until it has been sent.
outbox = _table(
    "schedule_outbox",
    # A digest, because an Apprise URL is a secret.
    Column("destination", Words(16), nullable=False),
    Column("kind", Words(16), nullable=False),
    Column("title", Words(400), nullable=False),
    Column("text", Words(3000), nullable=False),
    # Below the dashboard's address.
    Column("link", Words(4000), nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("tries", Integer, nullable=False),
    # The end of a sender's lease, or of the wait after a failure.
    Column("not_before", Instant, nullable=False),
    Column("error", Words(500)),
    Column("task", Words(255)),
    Column("expired_count", BigInteger),
    # What was at fault in the last try: the message or the destination.
    Column("fault", Words(16)),
    Index("schedule_outbox_destination", "environment_id", "destination"),
)


tokens = _table(
    "schedule_tokens",
    Column("name", Words(255), nullable=False),
    Column("role", Words(16), nullable=False),
    Column("secret_hash", Words(64), nullable=False),
    Column("created_by", Words(255), nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("used_at", Instant),
    UniqueConstraint("environment_id", "name", name="schedule_tokens_name"),
    UniqueConstraint("secret_hash", name="schedule_tokens_secret"),
)

TABLE_NAMES = frozenset({*metadata.tables, VERSION_TABLE})
