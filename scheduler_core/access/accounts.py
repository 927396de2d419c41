"""The dashboard's accounts: changing them, and the rules for names, roles and passwords."""

import hashlib
import secrets
import unicodedata
from datetime import timedelta

from werkzeug.security import generate_password_hash

from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError, RefusedError
from scheduler_core.store import accounts, activity
from scheduler_core.store.models import Account, Actor, Role
from scheduler_core.store.transaction import Transaction

ROLES: tuple[Role, ...] = ("admin", "viewer")
_LONGEST_NAME = 128
SHORTEST_PASSWORD = 8
LONGEST_PASSWORD = 1024
LINK_LIFE = timedelta(hours=1)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def normal_name(name: str) -> str:
    """Phones capitalise the first letter, so case does not count."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).lower()


def normal_password(password: str) -> str:
    return unicodedata.normalize("NFKC", password.encode(errors="replace").decode())


def list_accounts(engine: Engine) -> list[tuple[Account, int]]:
    """Each account, with the number of its sessions."""
    with engine.store.read() as tx:
        counts = accounts.session_counts(tx)
        return [(account, counts.get(account.id, 0)) for account in accounts.list_all(tx)]


def has_accounts(engine: Engine) -> bool:
    with engine.store.read() as tx:
        return accounts.exist(tx)


def add_account(engine: Engine, name: str, password: str, role: str, actor: Actor) -> str:
    """Returns the name as it is stored."""
    name, role, password_hash = valid_name(normal_name(name)), valid_role(role), _hash(password)
    with engine.store.write() as tx:
        if accounts.named(tx, name):
            raise RefusedError(f"There is an account named {name!r} already.")
        accounts.add(tx, name, role, password_hash)
        activity.log(tx, actor, "add-account", detail=f"{name}, as {role}")
    return name


def set_password(engine: Engine, name: str, password: str, actor: Actor) -> None:
    """Also ends the account's sessions, and forgets its wrong passwords."""
    password_hash = _hash(password)
    with engine.store.write() as tx:
        account = _find(tx, name)
        accounts.change(tx, account, password_hash=password_hash)
        accounts.end_sessions(tx, account)
        accounts.forget_attempts(tx, digest(account.name))
        activity.log(tx, actor, "set-password", detail=account.name)


def set_role(engine: Engine, name: str, role: str, actor: Actor) -> None:
    with engine.store.write() as tx:
        account = _find(tx, name)
        if valid_role(role) != "admin":
            _keep_an_admin(tx, account, actor)
        if role != account.role:
            accounts.change(tx, account, role=role)
            activity.log(tx, actor, "set-role", detail=f"{account.name}, to {role}")


def remove_account(engine: Engine, name: str, actor: Actor) -> None:
    with engine.store.write() as tx:
        account = _find(tx, name)
        _keep_an_admin(tx, account, actor)
        accounts.remove(tx, account)
        activity.log(tx, actor, "remove-account", detail=account.name)


def end_sessions(engine: Engine, name: str, actor: Actor) -> None:
    with engine.store.write() as tx:
        account = _find(tx, name)
        accounts.end_sessions(tx, account)
        activity.log(tx, actor, "end-sessions", detail=account.name)


def issue_setup_token(engine: Engine) -> str | None:
    """The secret of a link that makes the first account, or None if there is an account."""
    token = secrets.token_urlsafe(32)
    with engine.store.write() as tx:
        if accounts.exist(tx):
            return None
        accounts.add_link(tx, digest(token), tx.now + LINK_LIFE)
    return token


def is_setup_token(engine: Engine, token: str) -> bool:
    with engine.store.read() as tx:
        return accounts.is_open_link(tx, digest(token))


def add_first_account(engine: Engine, token: str, name: str, password: str) -> None:
    name, password_hash = valid_name(normal_name(name)), _hash(password)
    with engine.store.write() as tx:
        if not accounts.is_open_link(tx, digest(token)):
            raise RefusedError("This link has been used, or has expired.")
        accounts.add(tx, name, "admin", password_hash)
        activity.log(tx, Actor(name, "web"), "add-account", detail=f"{name}, as the first admin")


def _find(tx: Transaction, name: str) -> Account:
    account = accounts.named(tx, normal_name(name))
    if account is None:
        raise NotFoundError(f"There is no account named {name!r}.")
    return account


def _keep_an_admin(tx: Transaction, leaving: Account, actor: Actor) -> None:
    # Whoever has a shell can always make another.
    admins = [account.id for account in accounts.list_all(tx) if account.role == "admin"]
    if actor.via != "cli" and admins == [leaving.id]:
        raise RefusedError(f"{leaving.name} is the only admin. Make another admin first.")


def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise RefusedError(
            f"A password must have {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters."
        )
    return generate_password_hash(normal_password(password))


def valid_name(name: str) -> str:
    if not 0 < len(name) <= _LONGEST_NAME:
        raise RefusedError(f"A name must have 1 to {_LONGEST_NAME} characters.")
    # Persian spelling needs the zero-width non-joiner.
    if not name.replace("\u200c", "").isprintable():
        raise RefusedError("A name cannot hold control characters.")
    return name


def valid_role(role: str) -> Role:
    if role not in ROLES:
        raise RefusedError(f"The role must be admin or viewer, not {role!r}.")
    return role
