"""What the name and the role of an account or a token may be."""

from scheduler_core.errors import RefusedError
from scheduler_core.store.accounts import Role

ROLES: tuple[Role, ...] = ("admin", "viewer")
_LONGEST_NAME = 128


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
