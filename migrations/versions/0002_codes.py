"""Columns for the facts that were kept only inside sentences."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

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


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        # Every transaction begins with this table, so none can deadlock with the ALTERs.
        op.execute("LOCK TABLE schedule_environments")
    add_column("schedule_runs", sa.Column("error_type", sa.String(255)))
    add_column("schedule_outbox", sa.Column("task", sa.String(255)))
    add_column("schedule_outbox", sa.Column("expired_count", sa.BigInteger))
    add_column("schedule_outbox", sa.Column("fault", sa.String(16)))
    add_column("schedule_environments", sa.Column("pruned_through", sa.BigInteger))
    add_column("schedule_plans", sa.Column("definition", sa.JSON))
    add_column("schedule_plans", sa.Column("ended_at", sa.BigInteger))
    add_column("schedule_plans", sa.Column("settle_at", sa.BigInteger))
    indexes = {each["name"] for each in sa.inspect(connection).get_indexes("schedule_plans")}
    if "schedule_plans_settle_at" not in indexes:
        op.create_index("schedule_plans_settle_at", "schedule_plans", ["settle_at"])

    names = ("id", "kind", "title", "link", "task")
    outbox = sa.table("schedule_outbox", *map(sa.column, names))
    for alert in connection.execute(sa.select(outbox)).all():
        if alert.kind in TITLE_ENDINGS and alert.link != "/":
            task = alert.title.removesuffix(TITLE_ENDINGS[alert.kind])
            # Outside UTF8, PostgreSQL stores some names escaped, and so longer.
            update = sa.update(outbox).where(outbox.c.id == alert.id)
            connection.execute(update.values(task=task[:255]))
