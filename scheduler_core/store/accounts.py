"""Accounts, their sessions, first-account links and login attempts."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from scheduler_core.store.models import Account, Role
from scheduler_core.store.tables import accounts, login_attempts, sessions, setup_links
from scheduler_core.store.transaction import Transaction


class Attempt(NamedTuple):
    name_hash: str
    address: str
    at: datetime


def list_all(tx: Transaction) -> list[Account]:
    return tx.select(Account, accounts, by=[accounts.c.name])


def named(tx: Transaction, name: str) -> Account | None:
    return next(iter(tx.select(Account, accounts, accounts.c.name == name)), None)


def exist(tx: Transaction) -> bool:
    return bool(tx.select(Account, accounts, limit=1))


def add(tx: Transaction, name: str, role: Role, password_hash: str) -> None:
    row = {"name": name, "role": role, "password_hash": password_hash, "created_at": tx.now}
    tx.insert(accounts, row)
    # A link must not come back to life when the last account is removed.
    tx.delete(setup_links)


def change(tx: Transaction, account: Account, **values: object) -> None:
    tx.update_ids(accounts, [account.id], **values)


def remove(tx: Transaction, account: Account) -> None:
    end_sessions(tx, account)
    tx.delete_ids(accounts, [account.id])


def begin_session(tx: Transaction, account: Account, token_hash: str, expires_at: datetime) -> None:
    tx.delete(sessions, sessions.c.account_id == account.id, sessions.c.expires_at <= tx.now)
    row = {"token_hash": token_hash, "account_id": account.id, "expires_at": expires_at}
    tx.insert(sessions, row)
    change(tx, account, signed_in_at=tx.now)


def of_session(tx: Transaction, token_hash: str) -> Account | None:
    owner = select(sessions.c.account_id).where(
        sessions.c.token_hash == token_hash, sessions.c.expires_at > tx.now
    )
    return next(iter(tx.select(Account, accounts, accounts.c.id == owner.scalar_subquery())), None)


def session_counts(tx: Transaction) -> dict[int, int]:
    """How many sessions each account has, by its id."""
    query = select(sessions.c.account_id, func.count()).where(sessions.c.expires_at > tx.now)
    return dict(tx.connection.execute(query.group_by(sessions.c.account_id)).all())


def end_session(tx: Transaction, token_hash: str) -> bool:
    """False if this environment has no such session."""
    is_ours = sessions.c.account_id.in_(select(accounts.c.id).where(tx.ours(accounts)))
    return tx.delete(sessions, sessions.c.token_hash == token_hash, is_ours) > 0


def end_sessions(tx: Transaction, account: Account) -> None:
    tx.delete(sessions, sessions.c.account_id == account.id)


def add_link(tx: Transaction, token_hash: str, expires_at: datetime) -> None:
    tx.delete(setup_links, setup_links.c.expires_at <= tx.now)
    tx.insert(setup_links, {"token_hash": token_hash, "expires_at": expires_at})


def is_open_link(tx: Transaction, token_hash: str) -> bool:
    query = select(setup_links).where(tx.ours(setup_links), setup_links.c.expires_at > tx.now)
    return tx.execute(query.where(setup_links.c.token_hash == token_hash)).first() is not None


def attempts_like(tx: Transaction, name_hash: str, address: str, since: datetime) -> list[Attempt]:
    """The attempts on this name or from this address, newest first."""
    row = login_attempts.c
    is_alike = (row.name_hash == name_hash) | (row.address == address)
    return tx.select(Attempt, login_attempts, row.at > since, is_alike, by=[row.at.desc()])


def add_attempt(tx: Transaction, attempt: Attempt, *, forget_before: datetime) -> None:
    tx.delete(login_attempts, login_attempts.c.at < forget_before)
    tx.insert(login_attempts, attempt._asdict())


def forget_attempts(tx: Transaction, name_hash: str, address: str | None = None) -> None:
    from_there = [] if address is None else [login_attempts.c.address == address]
    tx.delete(login_attempts, login_attempts.c.name_hash == name_hash, *from_there)
