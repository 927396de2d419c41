"""The tables of alerts: what has been told, and what is still to be sent."""

from sqlalchemy import Boolean, Column, Index, Integer, Table, UniqueConstraint

from scheduler_core.store.schema import Id, Instant, Words, metadata

# One kind of trouble of one task. Closed rows stay, so that old news is not told again.
incidents = Table(
    "schedule_incidents",
    metadata,
    Column("id", Id, primary_key=True),
    Column("environment_id", Id, nullable=False),
    Column("task", Words(255), nullable=False),
    Column("kind", Words(16), nullable=False),
    # The host, for trouble that one host can have without the others; else empty.
    Column("scope", Words(255), nullable=False),
    Column("is_open", Boolean, nullable=False),
    Column("run_id", Id),
    Column("due_at", Instant, nullable=False),
    Column("changed_at", Instant, nullable=False),
    UniqueConstraint("environment_id", "task", "kind", "scope", name="schedule_incidents_key"),
    Index("schedule_incidents_open", "environment_id", "is_open"),
)

# One alert for one destination, until it has been sent.
outbox = Table(
    "schedule_outbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("environment_id", Id, nullable=False),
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
    Index("schedule_outbox_destination", "environment_id", "destination"),
)
