"""The record of each host that ticks."""

from scheduler_core.store.models import Host
from scheduler_core.store.tables import hosts
from scheduler_core.store.transaction import Transaction


def get(tx: Transaction, name: str) -> Host | None:
    return next(iter(tx.select(Host, hosts, hosts.c.name == name)), None)


def latest_first(tx: Transaction) -> list[Host]:
    return tx.select(Host, hosts, by=[hosts.c.last_tick_at.desc()], limit=200)


def save(tx: Transaction, host: Host, *, is_new: bool) -> None:
    if is_new:
        tx.insert(hosts, host._asdict())
    else:
        tx.update(hosts, hosts.c.name == host.name, **host._asdict())
