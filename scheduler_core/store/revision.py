"""The schema's revision as a database has it, and why another than the latest cannot be used."""

from sqlalchemy import URL, Connection, String, column, select, table

from scheduler_core.errors import StoreError, UnfinishedCopyError, UnknownSchemaError
from scheduler_core.store.connection.url import describe
from scheduler_core.store.types import REVISIONS, VERSION_TABLE

versions = table(VERSION_TABLE, column("version_num", String))
select_revision = select(versions)
# While `copy-to` fills a database, its revision is followed by this and a token. Every
# transaction reads the revision anyway, and an older release refuses it as an unknown one.
COPY_MARK = "-copying-"


def stored_revision(conn: Connection, *, lock: bool = False) -> str | None:
    if not conn.dialect.has_table(conn, VERSION_TABLE):
        return None
    revision: str | None = conn.scalar(
        select_revision.with_for_update() if lock else select_revision
    )
    return revision


def unusable(url: URL, revision: str | None) -> StoreError:
    if COPY_MARK in (revision or ""):
        return UnfinishedCopyError(
            f"The database {describe(url)} holds an unfinished copy, which may lack slots that "
            "have run. Let `flask schedule copy-to` finish, or run it again with "
            "SCHEDULE_DATABASE_URL set to the old database."
        )
    return UnknownSchemaError(
        f"The database {describe(url)} has schema {revision}, and this release of Tickboard "
        f"knows only up to {REVISIONS[-1]}. Upgrade Tickboard. Nothing was changed."
    )
