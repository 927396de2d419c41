"""API tokens. Only the hash of a secret is stored."""

from datetime import datetime
from typing import NamedTuple

from scheduler_core.store.models import Role
from scheduler_core.store.tables import tokens
from scheduler_core.store.transaction import Transaction


class Token(NamedTuple):
    name: str
    role: Role
    created_by: str
    created_at: datetime
    used_at: datetime | None


def list_all(tx: Transaction) -> list[Token]:
    return tx.select(Token, tokens, by=[tokens.c.name])


def with_hash(tx: Transaction, secret_hash: str) -> Token | None:
    return next(iter(tx.select(Token, tokens, tokens.c.secret_hash == secret_hash)), None)


def add(tx: Transaction, token: Token, secret_hash: str) -> None:
    tx.insert(tokens, {"secret_hash": secret_hash, **token._asdict()})


def mark_used(tx: Transaction, secret_hash: str) -> None:
    tx.update(tokens, tokens.c.secret_hash == secret_hash, used_at=tx.now)


def remove(tx: Transaction, name: str) -> bool:
    """False if there was none."""
    return tx.delete(tokens, tokens.c.name == name) > 0
