"""Everything that reports on ticks gives the same answer."""

from datetime import timedelta

import pytest

from scheduler_core.access.tokens import add_token
from scheduler_core.clock import minute_number
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import hosts
from scheduler_core.store.models import Host
from tests.diagnosis.conftest import cron
from tests.support.dashboard import SHELL
from tests.support.project import instant
from tests.web.conftest import client_of

__all__ = ["client_of", "cron"]


def host(*times, name="web-1"):
    ticks = [instant(time) for time in times]
    return Host(name, "", ticks[0], ticks[-1], 0, [minute_number(t) for t in ticks], {}, None)


@pytest.mark.parametrize(
    ("times", "silence", "state", "problem", "of_host"),
    [
        (["03:00", "03:01", "03:02"], 150, "ticking", None, "ticking"),
        (["03:00", "03:01", "03:02"], 151, "stopped", "ticks_stopped", "stopped"),
        (["03:00", "03:01", "03:02"], 3601, "stopped", "ticks_stopped", "retired"),
        (["03:00", "03:01", "03:30"], 0, "ticking", None, "ticking"),
        (["03:00", "03:05", "03:10"], 150, "ticking", "ticks_rare", "ticking"),
        (["03:00", "03:05", "03:10"], 390, "stopped", "ticks_rare", "stopped"),
        (["03:00", "03:05", "03:10"], 391, "stopped", "ticks_stopped", "stopped"),
    ],
)
def test_ticks_are_judged_by_their_silence_and_their_period(
    times, silence, state, problem, of_host
):
    only = host(*times)
    health = TickHealth([only], only.last_tick_at + timedelta(seconds=silence))
    assert (health.state, health.problem, health.state_of(only)) == (state, problem, of_host)


def test_hosts_that_tick_once_each_are_taken_together():
    each = [host(time, name=time) for time in ("03:00", "03:05", "03:10")]
    assert TickHealth(each, instant("03:14")).problem == "ticks_rare"


@pytest.mark.parametrize(("time", "is_ticking"), [("03:03", True), ("03:05", False)])
def test_the_pages_the_api_and_the_diagnosis_agree(client_of, project, time, is_ticking):
    client = client_of('schedule.exec("true").name("t").every_minute()')
    with project.store.write() as tx:
        hosts.save(tx, host("03:00", "03:01", "03:02"), is_new=True)
    project.set_time(time)
    bearer = {"Authorization": f"Bearer {add_token(client.engine, 'ci', 'viewer', SHELL)}"}
    status = client.get("/api/status", bearer).json
    findings = [each["code"] for each in client.get("/api/doctor", bearer).json]
    answers = {
        "banner": "The scheduler is not ticking" not in client.read(),
        "task list": client.listed() != {"t": "Waiting for cron"},
        "servers": "Ticking web-1" in client.read("/servers"),
        "healthz": client.get("/healthz").status_code == 200,
        "metrics": "tickboard_ticking 1.0" in client.get("/metrics", bearer).text,
        "status": status["ticks"] == "ticking",
        "host": status["hosts"][0]["state"] == "ticking",
        "doctor": "ticks_stopped" not in findings,
        "why": client.get("/api/why", bearer, name="t").json["cause"] != "cron_stopped",
    }
    assert answers == dict.fromkeys(answers, is_ticking)
