"""The form that is built from a task's parameters. It is sent as a browser would send it."""

import pytest

from tests.support.dashboard import record, text_of
from tests.support.forms import form_fields

TASKS = """
    from datetime import date, datetime
    from typing import Literal

    @schedule.task().name("report").hourly().parameters(
        "name", "slot", "rate", "region", "notify", "day", "at", "extra", "ids", "limit"
    )
    def report(
        name: str = "all",
        slot: int = 1,
        rate: float = 0.5,
        region: Literal["eu", "us"] = "eu",
        notify: bool = True,
        day: date | None = None,
        at: datetime | None = None,
        extra: dict | None = None,
        ids: list[int] = [1, 2],
        limit: int | None = 10,
    ):
        pass

    @app.cli.command()
    @click.option("--token", hide_input=True)
    @click.option("--user", required=True, help="Whose <files>")
    @click.option("--since", type=click.DateTime(["%Y-%m-%d"]))
    def upload(token, user, since):
        pass

    schedule.command("upload").on_demand().parameters("token", "user", "since")
    schedule.call(print).name("send").depends_on("report")
"""


@pytest.fixture
def client(client_of):
    return client_of(TASKS)


@pytest.fixture
def send(client, project, monkeypatch):
    """Fills in the form and sends it. Returns the run, which gets no process, or the refusal."""
    monkeypatch.setattr("scheduler_core.actions.run_now.start_detached", lambda _, run: run)

    def send(typed, **query):
        fields = form_fields(client.get("/task/run", **query), "/task/run", typed)
        response = client.act("/task/run", **fields)
        if "HX-Redirect" not in response.headers:
            return response.status_code, response.text
        return project.runs()[-1]

    return send


def test_a_form_that_is_left_alone_sets_no_parameter_and_no_slot(client, send):
    assert 'href="/schedule/task/run?name=report"' in client.get().text
    run = send({}, name="report")
    assert (run.params, run.for_slot) == (None, None)


def test_each_kind_of_field_reaches_the_run_whatever_its_name(send):
    typed = {"name": "", "slot": "7", "rate": "1.5", "region": "us", "notify": False}
    typed |= {"day": "2027-02-03", "at": "2027-02-03 04:05", "extra": '{"a": [1]}'}
    typed |= {"ids": "3\r\n4\r\n", "limit": ""}
    run = send({"slot": "02:00", **{f"param.{k}": v for k, v in typed.items()}}, name="report")
    assert (run.name, run.for_slot.hour) == ("report", 2)
    assert run.params == typed | {
        "slot": 7,
        "rate": 1.5,
        "at": "2027-02-03T04:05:00",
        "extra": {"a": [1]},
        "ids": [3, 4],
        "limit": None,
    }


def test_an_earlier_runs_values_are_kept_changed_or_put_back(client, project, send):
    params = {"name": "\na\nb", "region": "us", "notify": False, "day": "2027-02-03", "ids": [5]}
    earlier = record(project.store, "report", "01:00", "failed", params=params | {"gone": 1})
    assert "no longer takes gone" in client.read("/task/run", name="report", again=earlier.id)
    run = send({}, name="report", again=earlier.id)
    assert (run.params, run.asked_slot) == (params, earlier.slot)
    typed = {"param.region": "eu", "param.notify": True, "param.day": "", "param.ids": ""}
    run = send(typed | {"slot": "02:00"}, name="report", again=earlier.id)
    assert run.params == {"name": "\na\nb", "ids": []}


def test_what_is_wrong_is_named_and_no_run_is_made(client, project, send):
    for typed, words in (
        ({"param.slot": "1.5"}, "parameter slot must be a whole number"),
        ({"param.ids": "1\nx"}, "parameter ids must be a list"),
        ({"param.extra": "{"}, "parameter extra must be a JSON object"),
        ({"param.name": "x" * 9000}, "parameter name is too long"),
        ({"param.other": "1"}, "no parameter 'other'"),
        ({"slot": "02:30"}, "has no slot at 2027-03-01 02:30"),
        ({"slot": "soon"}, "is not a date and time"),
    ):
        status, text = send(typed, name="report")
        assert (status, words in text) == (400, True), text
    assert send({}, name="upload") == (400, "upload needs the parameter user.")
    assert project.runs() == []
    other = record(project.store, "send", "01:00")
    assert client.get("/task/run", name="report", again=other.id).status_code == 400


def test_a_slot_waits_for_its_upstream_unless_the_box_is_ticked(project, send):
    record(project.store, "report", "01:00", "failed")
    status, text = send({"slot": "01:00"}, name="send")
    assert (status, "it needs report for 2027-03-01 01:00 UTC, which failed" in text) == (409, True)
    assert send({"slot": "01:00", "ignore_dependencies": True}, name="send").is_live


def test_a_hidden_value_is_kept_for_the_next_run_and_reaches_no_page(client, send):
    typed = {"param.token": "hunter2", "param.user": "ann", "param.since": "2027-02-03"}
    first = send(typed, name="upload")
    assert first.all_params == {"token": "hunter2", "user": "ann", "since": "2027-02-03T00:00:00"}
    form = client.get("/task/run", name="upload", again=first.id)
    assert "hunter2" not in form.text
    assert 'type="date" name="param.since" value="2027-02-03"' in form.text
    assert "Whose <files>" in text_of(form)
    second = send({"param.user": "bob"}, name="upload", again=first.id)
    assert second.all_params == first.all_params | {"user": "bob"}
    assert client.act("/task/later", name="upload", at="2h", **typed).status_code == 200
    for path in ("/runs", "/runs/2", "/task?name=upload", "/requests", "/activity"):
        shown = client.get(path)
        assert "hunter2" not in shown.text
        assert "***" in shown.text, path
    changed = send({"param.token": "new"}, name="upload", again=second.id)
    assert changed.hidden_params == {"token": "new"}
