"""Run by Alembic, on the connection that `scheduler_core.store.migrate` has locked."""

from alembic import context

from scheduler_core.store.types import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
