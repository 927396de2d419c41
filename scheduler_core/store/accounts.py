"""Accounts, their sessions, first-account links and login attempts."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import delete, func, insert, or_, select, update

from scheduler_core.store.database import Transaction
from scheduler_core.store.tables import accounts, login_attempts, sessions, setup_links

Role = Literal["admin", "viewer"]


class Account(NamedTuple):
    id: int
    name: str
    role: Role
    password_hash: str
    created_at: datetime
    signed_in_at: datetime | None


class Attempt(NamedTuple):
    name_hash: str
    address: str
    at: datetime


_select_accounts = select(*(accounts.c[field] for field in Account._fields))


def _fetch(tx: Transaction, *conditions: Any) -> list[Account]:
    query = _select_accounts.where(accounts.c.environment_id == tx.environment_id, *conditions)
    return [Account(*row) for row in tx.connection.execute(query.order_by(accounts.c.name))]


def list_all(tx: Transaction) -> list[Account]:
    return _fetch(tx)


def named(tx: Transaction, name: str) -> Account | None:
    return next(iter(_fetch(tx, accounts.c.name == name)), None)


def exist(tx: Transaction) -> bool:
    query = select(accounts.c.id).where(accounts.c.environment_id == tx.environment_id)
    return tx.connection.scalar(query.limit(1)) is not None


def add(tx: Transaction, name: str, role: Role, password_hash: str) -> None:
    row = {"name": name, "role": role, "password_hash": password_hash, "created_at": tx.now}
    tx.connection.execute(insert(accounts), {"environment_id": tx.environment_id, **row})
    # A link must not come back to life when the last account is removed.
    tx.connection.execute(
        delete(setup_links).where(setup_links.c.environment_id == tx.environment_id)
    )


def change(tx: Transaction, account: Account, **values: object) -> None:
    tx.connection.execute(update(accounts).where(accounts.c.id == account.id).values(values))


def remove(tx: Transaction, account: Account) -> None:
    end_sessions(tx, account)
    tx.connection.execute(delete(accounts).where(accounts.c.id == account.id))


def begin_session(tx: Transaction, account: Account, token_hash: str, expires_at: datetime) -> None:
    expired = sessions.c.account_id == account.id, sessions.c.expires_at <= tx.now
    tx.connection.execute(delete(sessions).where(*expired))
    row = {"token_hash": token_hash, "account_id": account.id, "expires_at": expires_at}
    tx.connection.execute(insert(sessions), row)
    change(tx, account, signed_in_at=tx.now)


def of_session(tx: Transaction, token_hash: str) -> Account | None:
    owner = select(sessions.c.account_id).where(
        sessions.c.token_hash == token_hash, sessions.c.expires_at > tx.now
    )
    return next(iter(_fetch(tx, accounts.c.id == owner.scalar_subquery())), None)


def session_counts(tx: Transaction) -> dict[int, int]:
    """How many sessions each account has, by its id."""
    query = select(sessions.c.account_id, func.count()).where(sessions.c.expires_at > tx.now)
    return dict(tx.connection.execute(query.group_by(sessions.c.account_id)).all())


def end_session(tx: Transaction, token_hash: str) -> None:
    tx.connection.execute(delete(sessions).where(sessions.c.token_hash == token_hash))


def end_sessions(tx: Transaction, account: Account) -> None:
    tx.connection.execute(delete(sessions).where(sessions.c.account_id == account.id))


def add_link(tx: Transaction, token_hash: str, expires_at: datetime) -> None:
    ours = setup_links.c.environment_id == tx.environment_id
    tx.connection.execute(delete(setup_links).where(ours, setup_links.c.expires_at <= tx.now))
    row = {"token_hash": token_hash, "environment_id": tx.environment_id, "expires_at": expires_at}
    tx.connection.execute(insert(setup_links), row)


def is_open_link(tx: Transaction, token_hash: str) -> bool:
    query = select(setup_links.c.token_hash).where(
        setup_links.c.token_hash == token_hash,
        setup_links.c.environment_id == tx.environment_id,
        setup_links.c.expires_at > tx.now,
    )
    return tx.connection.scalar(query) is not None


def attempts_like(tx: Transaction, name_hash: str, address: str, since: datetime) -> list[Attempt]:
    """The attempts on this name or from this address, newest first."""
    row = login_attempts.c
    query = select(row.name_hash, row.address, row.at).where(
        row.environment_id == tx.environment_id,
        row.at > since,
        or_(row.name_hash == name_hash, row.address == address),
    )
    return [Attempt(*found) for found in tx.connection.execute(query.order_by(row.at.desc()))]


def add_attempt(tx: Transaction, attempt: Attempt, *, forget_before: datetime) -> None:
    ours = login_attempts.c.environment_id == tx.environment_id
    tx.connection.execute(delete(login_attempts).where(ours, login_attempts.c.at < forget_before))
    tx.connection.execute(
        insert(login_attempts), {"environment_id": tx.environment_id, **attempt._asdict()}
    )


def forget_attempts(tx: Transaction, name_hash: str, address: str | None = None) -> None:
    row = login_attempts.c
    forgetting = delete(login_attempts).where(
        row.environment_id == tx.environment_id, row.name_hash == name_hash
    )
    tx.connection.execute(
        forgetting if address is None else forgetting.where(row.address == address)
    )
