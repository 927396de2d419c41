import json

import pytest

from tests.support.dashboard import PASSWORD
from tests.web.conftest import client_of

__all__ = ["client_of"]


@pytest.fixture
def client(client_of):
    return client_of(let_in=False)


@pytest.fixture
def user(client):
    def invoke(*arguments, typed=None, code=0):
        result = client.app.test_cli_runner().invoke(
            args=["schedule", "user", *arguments], input=typed
        )
        assert result.exit_code == code, result.output
        return result.output

    return invoke


def test_an_account_is_made_from_a_prompt_or_from_standard_input(user, client):
    assert PASSWORD not in user("add", "ops", typed=f"{PASSWORD}\n{PASSWORD}\n")
    user("add", "مهمان", "--role", "viewer", "--password-stdin", typed=f"{PASSWORD}\n")
    assert client.sign_in("مهمان").status_code == 303
    listed = [(a["name"], a["role"], a["sessions"]) for a in json.loads(user("list", "--json"))]
    assert listed == [("ops", "admin", 0), ("مهمان", "viewer", 1)]
    assert "CLI Added an account ops, as admin" in client.read("/activity")


@pytest.mark.parametrize(
    ("arguments", "typed", "complaint"),
    [
        (["add", "OPS", "--password-stdin"], PASSWORD, "already"),
        (["add", "new", "--password-stdin"], "short", "8 to 1,024 characters"),
        (["add", " ", "--password-stdin"], PASSWORD, "1 to 128 characters"),
        (["add", "a\x1bb", "--password-stdin"], PASSWORD, "control characters"),
        (["remove", "nobody"], None, "no account named 'nobody'"),
        (["link"], None, "an account already"),
    ],
)
def test_bad_input_gets_one_line(user, client, arguments, typed, complaint):
    client.add_account("ops")
    (line,) = user(*arguments, typed=typed, code=1).splitlines()
    assert complaint in line


@pytest.mark.parametrize("command", [["logout"], ["remove"], ["password", "--password-stdin"]])
def test_sessions_are_revoked_at_once(user, client, command):
    client.add_account("ops")
    client.sign_in("ops")
    user(*command, "ops", typed="another password")
    assert client.get().status_code in (302, 403)


def test_a_new_role_applies_to_an_open_session(user, client):
    client.add_account("ops")
    client.sign_in("ops")
    user("role", "ops", "viewer")
    assert client.act("/switch", to="pause").status_code == 403


def test_link_prints_an_address_that_works(user, client):
    link = user("link", "--url", "https://shop.invalid/schedule/").split()[-1]
    assert "Make the first account" in client.read(
        link.removeprefix("https://shop.invalid/schedule")
    )
