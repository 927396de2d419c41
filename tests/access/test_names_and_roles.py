"""Accounts and tokens take the same names and roles."""

import pytest

from scheduler_core.access.accounts import add_account, list_accounts
from scheduler_core.access.tokens import add_token, list_tokens
from scheduler_core.errors import RefusedError
from tests.support.dashboard import PASSWORD, SHELL
from tests.web.conftest import client_of

__all__ = ["client_of"]


@pytest.mark.parametrize(
    ("name", "role", "message"),
    [
        (" ", "admin", "1 to 128 characters"),
        ("x" * 129, "admin", "1 to 128 characters"),
        ("a\x1bb", "admin", "control characters"),
        ("ops", "root", "admin or viewer, not 'root'"),
    ],
)
def test_a_wrong_name_or_role_is_refused(client_of, name, role, message):
    engine = client_of().engine
    with pytest.raises(RefusedError, match=message):
        add_account(engine, name, PASSWORD, role, SHELL)
    with pytest.raises(RefusedError, match=message):
        add_token(engine, name, role, SHELL)


def test_only_the_name_of_an_account_is_put_in_lower_case(client_of):
    engine = client_of().engine
    add_account(engine, " Night\u200cOps ", PASSWORD, "viewer", SHELL)
    add_token(engine, " Night\u200cOps ", "viewer", SHELL)
    assert [account.name for account, _ in list_accounts(engine)] == ["night\u200cops"]
    assert [token.name for token in list_tokens(engine)] == ["Night\u200cOps"]
