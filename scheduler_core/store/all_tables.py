"""The whole schema, for migrations and for keeping a host's Alembic away from it."""

from scheduler_core.store import access_tables, alert_tables, tables, token_tables
from scheduler_core.store.schema import VERSION_TABLE, metadata

__all__ = ["TABLE_NAMES", "access_tables", "alert_tables", "metadata", "tables", "token_tables"]

TABLE_NAMES = frozenset({*metadata.tables, VERSION_TABLE})
