"""Past slots, backfills, one-off runs, progress and dependencies, as the pages show them."""

import html
import re
from datetime import timedelta

import pytest

from scheduler_core.actions.one_offs import run_later
from scheduler_core.store import backfills, runs
from tests.support.dashboard import leave_running, record, text_of
from tests.support.forms import form_fields, forms_of
from tests.support.project import instant

TASKS = """
    from flask import request
    from scheduler_core import Operator

    schedule.authorize(lambda: Operator("ops", request.headers.get("Role", "admin")))

    @schedule.task().name("report").hourly().parameters("note")
    def report(note: str = ""):
        pass

    schedule.call(print).name("send").depends_on("report")
    schedule.call(print).name("often").every_minute()
    schedule.call(print).name("each").hourly().on_every_server()
"""
VIEWER = {"Role": "viewer"}
HOSTILE = "</textarea>\"'><img src=x>"


@pytest.fixture
def client(client_of, project):
    project.set_time("06:30")
    return client_of(TASKS, let_in=False)


def asked(project, slot, status="succeeded", name="report", **fields):
    """Record a run that was asked for with this slot."""
    fields = {"trigger": "manual", "requested_by": "ops", "asked_slot": instant(slot), **fields}
    return record(project.store, name, "06:20", status, slot=None, **fields)


def missed(project, name, first, last, count):
    fields = {"due_at": instant(last), "slot_count": count, "reason": "no tick claimed it"}
    return record(project.store, name, first, "missed", cause="no_tick", **fields)


def offered(response):
    """The task and the hour of each slot that the page has a button for."""
    forms = forms_of(response, "/task/run")
    return [(f["name"][0], f["slot"][0][11:16]) for f in forms if "slot" in f]


def link(response, label):
    """The address of the link whose words start so, below the dashboard's."""
    return html.unescape(re.search(rf'href="/schedule([^"]*)"[^>]*>{label}', response.text)[1])


def test_a_row_offers_its_slot_until_that_is_made_up(client_of, each_database):
    project = each_database
    project.set_time("06:30")
    client = client_of(TASKS, let_in=False, on=project)
    record(project.store, "report", "00:00")
    for hour, status in enumerate(("lost", "failed", "timed_out", "stopped", "skipped"), 1):
        record(project.store, "report", f"0{hour}:00", status)
    assert offered(client.get("/runs")) == [("report", f"0{n}:00") for n in (5, 4, 3, 2, 1)]

    asked(project, "01:00", name="often")
    asked(project, "02:00", "failed")
    success, live = asked(project, "02:00"), asked(project, "03:00", "queued", waits_for="place")
    shown = client.get("/runs")
    assert offered(shown) == [("report", f"0{n}:00") for n in (5, 4, 1)]
    assert shown.text.count(f"Made up by run {success.id}") == 2
    assert f"Asked for in run {live.id}" in shown.text
    assert f"Its slot was made up by run {success.id}" in client.read("/runs/3")
    assert re.search(r'"Run this slot report" aria-disabled', client.get("/runs/3").text)
    assert re.search(r'"Run this slot report">', client.get("/runs/2").text)


def test_a_row_of_many_slots_leads_to_their_preview(client, project):
    row = missed(project, "report", "01:00", "04:00", 4)
    asked(project, "02:00")
    assert "1 made up since" in client.read("/runs")
    address = link(client.get("/runs"), "Backfill")
    assert address == link(client.get(f"/runs/{row.id}"), "Backfill")
    preview = client.get(address)
    alone = re.findall(r"/task/run\?name=report&amp;slot=[\d-]+.(\d\d)", preview.text)
    assert alone == ["01", "03", "04"]
    assert "So far: 3 missed. Left out: 1 succeeded already." in text_of(preview)
    for hour in ("01:00", "03:00", "04:00"):
        asked(project, hour)
    assert "All made up" in client.read("/runs")


def test_another_servers_slot_is_not_run_here(client, project):
    record(project.store, "each", "01:00", "failed", scope="web-2")
    assert offered(client.get("/runs")) == []
    assert link(client.get("/runs"), "Backfill").startswith("/task/backfill?name=each")


def test_why_offers_the_slot_or_the_upstream_slot_that_it_needs(client, project):
    record(project.store, "report", "01:00", "failed")
    record(project.store, "send", "01:00", "skipped", cause="dependency", reason="it needs report")
    for name, label in (("report", "Run this slot"), ("send", "Run the upstream slot")):
        page = client.get("/task", name=name, at="01:00").text
        answer = re.search(r'id="why".*?</section>', page, re.DOTALL)[0]
        assert offered(answer) == [("report", "01:00")]
        assert label in text_of(answer)


def test_a_slot_that_is_made_up_offers_those_of_its_dependents(client, project):
    for hour in ("01:00", "02:00"):
        failed = record(project.store, "report", hour, "failed")
        record(project.store, "send", hour, "skipped", cause="dependency")
    assert "depends on this task" not in client.read("/task", name="report")
    success = asked(project, "02:00")
    for path in (f"/runs/{success.id}", f"/runs/{failed.id}", "/task?name=report"):
        assert ("send", "02:00") in offered(client.get(path)), path
    asked(project, "01:00")
    assert "has not run 2 slots" in client.read("/task", name="report")


def test_a_backfill_queues_what_its_preview_showed_once_and_can_be_cancelled(client, project):
    record(project.store, "report", "05:00")
    preview = client.get("/task/backfill", name="report", **{"from": "04:00"})
    fields = form_fields(preview, "/task/backfill", {"param.note": "late"})
    project.set_time("07:30")
    assert client.act("/task/backfill", **fields).headers["HX-Redirect"].endswith("/backfills/1")
    again = client.act("/task/backfill", **fields)
    assert (again.status_code, "2 in a backfill already" in again.text) == (409, True)
    for path in ("/backfills/1", "/task?name=report", "/requests"):
        assert "0 of 2 slots done" in client.read(path)
        assert "a tick, and no host is ticking" in client.read(path)
    assert "note=late" in client.read("/activity")

    assert "with 2 slots to go" in client.act("/backfills/1/cancel").text
    assert client.act("/backfills/1/cancel").status_code == 409
    assert "Cancelled by ops" in client.read("/backfills/1")
    assert "slots done" not in client.read("/task", name="report")
    everything = {"from": "04:00", "to": "06:00", "all": "true"}
    assert "Backfill 3 slots" in client.read("/task/backfill", name="report", **everything)


def test_a_long_preview_is_paged_and_a_wrong_range_is_refused_beside_its_form(client):
    shown = client.get("/task/backfill", name="often", **{"from": "2027-02-23", "to": "2027-02-28"})
    assert (len(offered(shown)), "1–50 of 8,640" in text_of(shown)) == (50, True)
    for first, last, words in (
        ("2027-01-01", "", "takes 10,000 at most"),
        ("05:00", "04:00", "before its start"),
        ("tomorrow", "tomorrow", "still to come"),
        ("soon", "", "not a date and time"),
    ):
        refused = client.get("/task/backfill", name="often", **{"from": first, "to": last})
        assert (refused.status_code, words in text_of(refused)) == (400, True)
        assert f'name="from" value="{first}"' in refused.text
    for path in ("/backfills/9", f"/backfills/{2**70}", "/backfills/x", "/task/later?name=x"):
        assert "Go to the tasks" in client.get(path).text, path


def test_waiting_runs_are_paged_filtered_and_cancelled(client):
    at = instant("09:00") + timedelta(microseconds=5)
    for number in range(52):
        run_later(client.engine, "often", at, key=f"k{number}")
    form = client.get("/task/later", name="report")
    typed = {"at": "tomorrow 9am", "key": "k0", "param.note": "hi"}
    client.act("/task/later", **form_fields(form, "/task/later", typed))
    first = client.get("/requests")
    assert "A run of report is due tomorrow 09:00" in first.text
    second = client.read(link(first, "Later"))
    assert re.findall(r"key (k\d+)", text_of(first) + second) == [
        f"k{n}" for n in (*range(1, 52), 0)
    ]
    assert "key k1," not in client.read("/requests", task="report")
    assert "More are waiting" in client.read("/task", name="often")

    assert "is cancelled" in client.act("/requests/53/cancel").text
    assert "No run is waiting" in client.read("/requests", task="report")
    assert [client.act(f"/requests/{n}/cancel").status_code for n in (53, 2**70)] == [409, 404]
    assert client.act("/task/later", name="report", at="soon").status_code == 400


def test_progress_has_a_bar_only_with_a_total(client, project):
    run = leave_running(project.store, "often", alive=True)
    for report, words in (([3, 10, "rows"], "3 of 10: rows"), ([7, None, "rows"], "7: rows")):
        with project.store.write() as tx:
            runs.change(tx, {run.id: {"progress": report}})
        for path in ("/", "/task?name=often", f"/runs/{run.id}"):
            shown = client.get(path)
            assert words in text_of(shown)
            assert ('<progress max="100" value="30"' in shown.text) == bool(report[1])
        # A task that is failing shows it too.
        failed = record(project.store, "often", f"01:0{report[0]}", "failed", progress=report)
        assert f"Last report: {words}" in client.read(f"/runs/{failed.id}")


def test_users_text_stays_text_and_a_viewer_gets_nothing_that_acts(client, project):
    fields = {"params": {"note": HOSTILE}, "progress": [1, 2, HOSTILE]}
    range_ = {"name": "report", "from": "01:00", "to": "01:00"}
    client.act("/task/backfill", **range_, **{"param.note": HOSTILE})
    failed = asked(project, "01:00", "failed", trigger="backfill", request_id=1, **fields)
    fields |= {"asked_slot": None, "asked_time": instant("06:00"), "request_key": HOSTILE}
    live = asked(project, "01:00", "queued", trigger="one_off", waits_for="place", **fields)
    with project.store.write() as tx:
        backfills.follow_runs(tx, [failed])
    run_later(client.engine, "report", timedelta(hours=1), {"note": HOSTILE}, HOSTILE)
    paths = ("/", "/runs", f"/runs/{live.id}", "/task?name=report", "/requests", "/backfills/1")
    form = f"/task/run?name=report&again={failed.id}"
    for path in (*paths, "/activity", form):
        shown = client.get(path).text
        assert ("&lt;img src=x" in shown, "<img" in shown) == (True, False), path
    assert "Trigger Backfill 1 by ops Slot Today 01:00" in client.read(f"/runs/{failed.id}")
    assert "Trigger One-off by ops Key" in client.read(f"/runs/{live.id}")

    for path in (*paths, "/task/backfill?name=report&from=01:00"):
        shown = client.get(path, VIEWER)
        assert shown.status_code == 200
        assert not re.search('method="post"|/task/run|/task/later', shown.text), path
    assert client.get(form, VIEWER).status_code == 403


def test_the_graph_is_capped_and_keeps_the_tasks_that_are_in_trouble(client_of, project):
    client = client_of("""
        schedule.call(print).name("c0").hourly()
        for n in range(1, 6):
            schedule.call(print).name(f"c{n}").depends_on(f"c{n - 1}")
        for n in range(300):
            schedule.call(print).name(f"leaf {n}").depends_on("c5")
    """)
    record(project.store, "leaf 250", "01:00", "failed")
    graph = re.search("Dependencies (.*) Settings", client.read("/task", name="c5"))[1]
    assert re.match(r"2 tasks further upstream Further upstream c2.*before c3.*This task c5", graph)
    assert (graph.count("leaf"), graph.endswith("leaf 250 Failed and 292 more")) == (8, True)


def test_a_button_on_an_old_page_does_not_repeat_a_slot_that_has_been_made_up(client, project):
    record(project.store, "report", "01:00", "failed")
    pages = [client.get(path) for path in ("/runs", "/runs/1")]
    asked(project, "01:00")
    for page in pages:
        assert "has succeeded for" in client.act("/task/run", **form_fields(page, "/task/run")).text
    assert len(project.runs()) == 2
