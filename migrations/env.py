"""Run by Alembic, on the connection that `scheduler_core.store.migrating` has locked."""

from alembic import context

from scheduler_core.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
