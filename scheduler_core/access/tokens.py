"""Making, checking and revoking API tokens."""

import secrets
from contextlib import suppress
from datetime import timedelta

from scheduler_core.access.accounts import digest, valid_name, valid_role
from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError, RefusedError, StoreError
from scheduler_core.store import activity, tokens
from scheduler_core.store.models import Actor
from scheduler_core.store.tokens import Token

# So that a secret scanner can recognise one.
_PREFIX = "tickboard_"
# A scraper should not cost a write for every request.
_USE_NOTED_EVERY = timedelta(minutes=5)


def list_tokens(engine: Engine) -> list[Token]:
    with engine.store.read() as tx:
        return tokens.list_all(tx)


def add_token(engine: Engine, name: str, role: str, actor: Actor) -> str:
    """Returns the secret, which cannot be read back."""
    name, role = valid_name(" ".join(name.split())), valid_role(role)
    secret = _PREFIX + secrets.token_urlsafe(32)
    with engine.store.write() as tx:
        if any(token.name == name for token in tokens.list_all(tx)):
            raise RefusedError(f"There is a token named {name!r} already.")
        tokens.add(tx, Token(name, role, actor.name, tx.now, None), digest(secret))
        activity.log(tx, actor, "add-token", detail=f"{name}, as {role}")
    return secret


def revoke_token(engine: Engine, name: str, actor: Actor) -> None:
    name = " ".join(name.split())
    with engine.store.write() as tx:
        if not tokens.remove(tx, name):
            raise NotFoundError(f"There is no token named {name!r}.")
        activity.log(tx, actor, "revoke-token", detail=name)


def token_of(engine: Engine, secret: str) -> Token | None:
    with engine.store.read() as tx:
        token = tokens.with_hash(tx, digest(secret))
    if token and (token.used_at is None or tx.now - token.used_at > _USE_NOTED_EVERY):
        # With a full disk, metrics are needed most.
        with suppress(StoreError), engine.store.write() as tx:
            tokens.mark_used(tx, digest(secret))
    return token
