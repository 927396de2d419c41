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


def create_apps() -> None:
    connection = op.get_bind()
    options: dict[str, Any] = {}
    if connection.dialect.name in ("mysql", "mariadb"):
        mysql = {"engine": "InnoDB", "charset": "utf8mb4", "collate": "utf8mb4_bin"}
        options = {f"{connection.dialect.name}_{key}": value for key, value in mysql.items()}
    row_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    sa.Table(
        "schedule_apps",
        sa.MetaData(),
        sa.Column("environment_id", row_id, primary_key=True, autoincrement=False),
        sa.Column("environment", sa.String(64), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("name", sa.String(64), nullable=False),
        sa.Column("is_named", sa.Boolean, nullable=False),
        sa.Column("traits", sa.JSON, nullable=False),
        sa.Column("left_over", sa.JSON, nullable=False),
        **options,
    ).create(connection, checkfirst=True)


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        # Every transaction begins with this table, so none can deadlock with the ALTERs.
        op.execute("LOCK TABLE schedule_environments")
    create_apps()
    add_column("schedule_runs", sa.Column("error_type", sa.String(255)))
    add_column("schedule_outbox", sa.Column("task", sa.String(255)))
    add_column("schedule_outbox", sa.Column("expired_count", sa.BigInteger))
    add_column("schedule_outbox", sa.Column("fault", sa.String(16)))

    names = ("id", "kind", "title", "link", "task")
    outbox = sa.table("schedule_outbox", *map(sa.column, names))
    for alert in connection.execute(sa.select(outbox)).all():
        if alert.kind in TITLE_ENDINGS and alert.link != "/":
            task = alert.title.removesuffix(TITLE_ENDINGS[alert.kind])
            # Outside UTF8, PostgreSQL stores some names escaped, and so longer.
            update = sa.update(outbox).where(outbox.c.id == alert.id)
            connection.execute(update.values(task=task[:255]))
