"""API tokens. Only the hash of a secret is stored."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, insert, select, update

from scheduler_core.store.accounts import Role
from scheduler_core.store.database import Transaction
from scheduler_core.store.tables import tokens


class Token(NamedTuple):
    name: str
    role: Role
    created_by: str
    created_at: datetime
    used_at: datetime | None


_select_tokens = select(*(tokens.c[field] for field in Token._fields))


def list_all(tx: Transaction) -> list[Token]:
    query = _select_tokens.where(tokens.c.environment_id == tx.environment_id)
    return [Token(*row) for row in tx.connection.execute(query.order_by(tokens.c.name))]


def with_hash(tx: Transaction, secret_hash: str) -> Token | None:
    query = _select_tokens.where(
        tokens.c.environment_id == tx.environment_id, tokens.c.secret_hash == secret_hash
    )
    row = tx.connection.execute(query).first()
    return Token(*row) if row else None


def add(tx: Transaction, token: Token, secret_hash: str) -> None:
    row = {"environment_id": tx.environment_id, "secret_hash": secret_hash, **token._asdict()}
    tx.connection.execute(insert(tokens), row)


def mark_used(tx: Transaction, secret_hash: str) -> None:
    this = tokens.c.secret_hash == secret_hash
    tx.connection.execute(update(tokens).where(this).values(used_at=tx.now))


def remove(tx: Transaction, name: str) -> bool:
    """False if there was none."""
    this = tokens.c.environment_id == tx.environment_id, tokens.c.name == name
    return tx.connection.execute(delete(tokens).where(*this)).rowcount > 0
