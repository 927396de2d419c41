"""Each verb in the table is a command and an address of the API, and does the same in both."""

import pytest

from scheduler_core.access.tokens import add_token
from scheduler_core.actions.switch_verbs import TURNS_OFF, VERBS
from scheduler_core.status.activity import list_activity
from scheduler_core.status.tasks import read_snapshot
from tests.support.dashboard import SHELL
from tests.web.conftest import client_of

__all__ = ["client_of"]

TURNS_ON = {verb.kind: verb for verb in VERBS.values() if verb.turns_on}
ANSWERS = {
    "disabled": [
        "a {b} is disabled until `flask schedule enable`.",
        "a {b} is enabled.",
        "a {b} was not disabled.",
    ],
    "paused": [
        "The schedule is paused until `flask schedule resume`.",
        "The schedule is resumed.",
        "The schedule was not paused.",
    ],
    "maintenance": [
        "Maintenance mode is on until `flask schedule up`.",
        "Maintenance mode is off.",
        "Maintenance mode was not on.",
    ],
}


@pytest.mark.parametrize("kind", TURNS_ON)
def test_a_switch_is_turned_on_and_off_by_command_and_by_the_api(client_of, kind):
    client = client_of('schedule.exec("true").name("a {b}").hourly()')
    engine, on, off = client.engine, TURNS_ON[kind], TURNS_OFF[kind]
    named = {"name": "a {b}"} if on.takes_name else {}
    bearer = {"Authorization": f"Bearer {add_token(engine, 'ci', 'admin', SHELL)}"}

    def command(verb, *options):
        arguments = ["schedule", verb.word, *named.values(), *options]
        return client.app.test_cli_runner().invoke(args=arguments).output.strip()

    def post(verb, **body):
        path = f"/schedule/api/{'task/' * verb.takes_name}{verb.word}"
        return client.http.post(path, json=named | body, headers=bearer).json

    def in_force():
        return [(switch.kind, switch.reason) for switch in read_snapshot(engine).switches]

    turned_on = command(on, "--reason", "audit")
    assert in_force() == [(kind, "audit")]
    assert [turned_on, command(off), command(off)] == ANSWERS[kind]

    assert post(on, reason="audit", duration="1h")["ends_at"].startswith("2027-03-01T04:00")
    assert in_force() == [(kind, "audit")]
    assert [post(off), post(off)] == [{"changed": True}, {"changed": False}]

    logged = [entry.action for entry in list_activity(engine, 4, None)]
    assert logged == [off.word, on.word] * 2
