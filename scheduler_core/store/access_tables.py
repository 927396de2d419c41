"""The tables of accounts, sessions and login attempts."""

from sqlalchemy import Column, Index, Table, UniqueConstraint

from scheduler_core.store.schema import Id, Instant, Words, metadata

accounts = Table(
    "schedule_accounts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("environment_id", Id, nullable=False),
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

login_attempts = Table(
    "schedule_login_attempts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("environment_id", Id, nullable=False),
    # Hashed, because people type their password into the wrong field.
    Column("name_hash", Words(64), nullable=False),
    Column("address", Words(64), nullable=False),
    Column("at", Instant, nullable=False),
    Index("schedule_login_attempts_at", "environment_id", "at"),
)
