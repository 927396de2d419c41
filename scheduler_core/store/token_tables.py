"""The table of API tokens."""

from sqlalchemy import Column, Table, UniqueConstraint

from scheduler_core.store.schema import Id, Instant, Words, metadata

tokens = Table(
    "schedule_tokens",
    metadata,
    Column("id", Id, primary_key=True),
    Column("environment_id", Id, nullable=False),
    Column("name", Words(255), nullable=False),
    Column("role", Words(16), nullable=False),
    Column("secret_hash", Words(64), nullable=False),
    Column("created_by", Words(255), nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("used_at", Instant),
    UniqueConstraint("environment_id", "name", name="schedule_tokens_name"),
    UniqueConstraint("secret_hash", name="schedule_tokens_secret"),
)
