"""Signing in and out. A session is a random token, of which the store has only the hash."""

import secrets
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from werkzeug.security import check_password_hash, generate_password_hash

from scheduler_core.access.accounts import digest, normal_name, normal_password
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.store import accounts
from scheduler_core.store.accounts import Attempt
from scheduler_core.store.models import Account
from scheduler_core.store.transaction import Transaction
from scheduler_core.timing.durations import format_duration

SESSION_LIFE = timedelta(days=7)
THROTTLE_WINDOW = timedelta(minutes=5)
# The wider limits are higher, so that one stranger cannot lock an admin out from elsewhere.
TRIES_ON_A_NAME_FROM_AN_ADDRESS = 5
TRIES_ON_A_NAME = 20
TRIES_FROM_AN_ADDRESS = 30


class WrongPasswordError(RefusedError):
    def __init__(self) -> None:
        super().__init__("The name or the password is wrong.")


class ThrottledError(RefusedError):
    def __init__(self, wait: timedelta) -> None:
        self.seconds = int(wait.total_seconds()) + 1
        delay = format_duration(timedelta(seconds=self.seconds))
        super().__init__(f"Too many wrong passwords. Try again in {delay}.")


class Session(NamedTuple):
    token: str
    account: Account


def sign_in(engine: Engine, name: str, password: str, address: str) -> Session:
    account = verify(engine, name, password, address)
    token = secrets.token_urlsafe(32)
    with engine.store.write() as tx:
        current = accounts.named(tx, account.name)
        # The password may have been changed, to shut somebody out, while it was being checked.
        if current is None or current.password_hash != account.password_hash:
            raise WrongPasswordError
        accounts.begin_session(tx, current, digest(token), tx.now + SESSION_LIFE)
    return Session(token, current)


def verify(engine: Engine, name: str, password: str, address: str) -> Account:
    name, password, address = normal_name(name), normal_password(password), address[:64]
    name_hash = digest(name)
    # A flood is refused without taking the writers' turn from the ticks.
    with engine.store.read() as tx:
        _throttle(tx, name_hash, address)
    # The attempt counts before it is checked, so guesses made side by side get no extra tries.
    with engine.store.write() as tx:
        _throttle(tx, name_hash, address)
        attempt = Attempt(name_hash, address, tx.now)
        accounts.add_attempt(tx, attempt, forget_before=tx.now - THROTTLE_WINDOW)
        account = accounts.named(tx, name)
    if account is None:
        generate_password_hash(password)  # takes as long as a check, so names cannot be probed
        raise WrongPasswordError
    if not check_password_hash(account.password_hash, password):
        raise WrongPasswordError
    with engine.store.write() as tx:
        accounts.forget_attempts(tx, name_hash, address)
    return account


def account_of(engine: Engine, tokens: Sequence[str]) -> Account | None:
    """By the first of these tokens that is a session's."""
    if not tokens:
        return None
    with engine.store.read() as tx:
        return next(filter(None, (accounts.of_session(tx, digest(each)) for each in tokens)), None)


def sign_out(engine: Engine, tokens: Sequence[str]) -> list[str]:
    """Returns those of the tokens that were sessions of this dashboard."""
    if not tokens:
        return []
    with engine.store.write() as tx:
        return [token for token in tokens if accounts.end_session(tx, digest(token))]


def _throttle(tx: Transaction, name_hash: str, address: str) -> None:
    recent = accounts.attempts_like(tx, name_hash, address, tx.now - THROTTLE_WINDOW)
    on_name = [each for each in recent if each.name_hash == name_hash]
    limited = (
        ([each for each in on_name if each.address == address], TRIES_ON_A_NAME_FROM_AN_ADDRESS),
        (on_name, TRIES_ON_A_NAME),
        ([each for each in recent if each.address == address], TRIES_FROM_AN_ADDRESS),
    )
    if blocking := [tries[limit - 1].at for tries, limit in limited if len(tries) >= limit]:
        raise ThrottledError(max(blocking) + THROTTLE_WINDOW - tx.now)
