"""The record of each host that ticks."""

from sqlalchemy import insert, select, update

from scheduler_core.store.database import Transaction
from scheduler_core.store.models import Host
from scheduler_core.store.tables import hosts

_select_hosts = select(*(hosts.c[field] for field in Host._fields))


def get(tx: Transaction, name: str) -> Host | None:
    query = _select_hosts.where(hosts.c.environment_id == tx.environment_id, hosts.c.name == name)
    row = tx.connection.execute(query).first()
    return Host(*row) if row else None


def latest_first(tx: Transaction, limit: int = 200) -> list[Host]:
    query = _select_hosts.where(hosts.c.environment_id == tx.environment_id)
    ordered = query.order_by(hosts.c.last_tick_at.desc()).limit(limit)
    return [Host(*row) for row in tx.connection.execute(ordered)]


def save(tx: Transaction, host: Host, *, is_new: bool) -> None:
    if is_new:
        tx.connection.execute(
            insert(hosts), {"environment_id": tx.environment_id, **host._asdict()}
        )
    else:
        this = hosts.c.environment_id == tx.environment_id, hosts.c.name == host.name
        tx.connection.execute(update(hosts).where(*this), host._asdict())
