"""The filters of the Runs page."""

import html
import random
import re
from datetime import timedelta

from scheduler_core.store import history, plans, runs
from scheduler_core.store.models import Run
from tests.support.dashboard import HTMX, record
from tests.support.project import instant
from tests.support.ticking import minutes, ticks


def listed(client, **query):
    return [int(n) for n in re.findall(r'<tr id="run-(\d+)"', client.get("/runs", **query).text)]


def test_a_day_a_minute_and_every_printed_time_include_their_runs(client_of, project):
    client = client_of('app.config["SCHEDULE_TIMEZONE"] = "Europe/Madrid"')
    times = ("2026-12-30 22:59:59", "2026-12-30 23:00", "2027-02-28 09:00:20", "02:00:00.4")
    ids = [record(project.store, "t", time).id for time in times][::-1]
    assert listed(client, until="2026-12-30") == ids[3:]
    assert listed(client, until="2027-02-28 10:00") == ids[1:]
    printed = re.findall(r'<time datetime="(.*?)" title="(.*?)">(.*?)<', client.get("/runs").text)
    assert [forms[2] for forms in printed][:2] == ["Today 03:00", "Yesterday 10:00:20"]
    for number, forms in enumerate(printed):
        for form in forms:
            assert listed(client, until=html.unescape(form)) == ids[number:], form


def test_a_mistyped_time_is_named_beside_its_field(client_of):
    client = client_of()
    for path, key in (("/runs", "until"), ("/timeline", "at")):
        response = client.get(path, **{key: "10.50"})
        assert "is not a date and time" in response.text
        assert (response.status_code, 'value="10.50"' in response.text) == (400, True)
        assert client.get(path, HTMX, **{key: "10.50"}).status_code == 200


def test_a_row_of_many_slots_is_found_by_its_first(client_of, each_database):
    client, store = client_of(on=each_database), each_database.store
    before = record(store, "t", "00:30")
    folded = record(store, "t", "01:00", "missed", due_at=instant("02:00"), slot_count=61)
    for query in ({}, {"task": "t"}, {"task": "T"}):
        assert listed(client, until="01:00", **query) == [folded.id, before.id]
        assert listed(client, until="01:00", status="succeeded", **query) == [before.id]
        assert listed(client, until="00:59", **query) == [before.id]


def test_the_link_of_a_skip_leads_to_the_row_that_it_was_joined_with(client_of, each_database):
    project = each_database
    client = client_of('schedule.call(print).name("t").every_minute().when(False)', on=project)
    ticks(project, *minutes("03:00", 4))
    ids = listed(client)
    ticks(project, *minutes("03:04", 8))
    joined = project.runs()[0]
    assert (len(ids), joined.slot_count > 4) == (4, True)
    for run_id in ids:
        page = client.http.get(f"/schedule/runs/{run_id}", follow_redirects=True)
        assert f"<h1>Run {joined.id}</h1>" in page.text
    assert client.act(f"/runs/{ids[0]}/stop").status_code == 404


def test_the_link_of_a_skip_leads_to_the_run_that_replaced_it(client_of, project):
    source = """
        schedule.call(print).name("t").hourly().when(os.environ["SCHEDULE_HOST"] == "web-2")
    """
    client = client_of(source)
    project.tick("03:00:05")
    project.tick("03:00:10", env={"SCHEDULE_HOST": "web-2"})
    assert client.get("/runs/1").location == "/schedule/runs/2"


def test_a_part_of_a_name_finds_it_in_any_case(client_of, project):
    client = client_of()
    names = ("nightly-backup", "Straße backup", "report", "report weekly", "100%")
    ids = {name: record(project.store, name, "02:00").id for name in names}
    for typed, found in {
        "backup": ["Straße backup", "nightly-backup"],
        " Nightly-backup ": ["nightly-backup"],
        "BACKUP strasse": ["Straße backup"],
        "report": ["report"],
        "%": ["100%"],
        "absent": [],
    }.items():
        assert listed(client, task=typed) == [ids[name] for name in found], typed
    assert "Only report is listed. Names like it: report weekly" in client.read(
        "/runs", task="report"
    )


def test_paging_through_several_tasks_gives_what_a_plain_filter_gives(each_database):
    chance = random.Random(7)
    with each_database.store.write() as tx:
        ids = list(plans.task_ids(tx, [f"t{n}" for n in range(60)]).values())
        for minute in range(40):
            slot = instant("01:00") + timedelta(minutes=minute)
            due = [task for n, task in enumerate(ids) if n < 3 or chance.random() < 0.05]
            statuses = (chance.choice(["succeeded", "failed"]) for _ in due)
            runs.add(
                tx,
                [
                    Run("", 0, t, "", slot, slot, 1, "schedule", s)
                    for t, s in zip(due, statuses, strict=True)
                ],
            )
        everything = history.page_of_runs(tx, 1000)
        for size, statuses in (
            (1, ()),
            (2, ["failed"]),
            (50, ()),
            (30, ["succeeded"]),
            (59, ["failed"]),
        ):
            chosen, found = set(chance.sample(ids, size)), []
            while page := history.page_of_runs(
                tx,
                9,
                task_ids=chosen,
                statuses=statuses,
                before=(found[-1].due_at, found[-1].id) if found else None,
            ):
                found += page
            wanted = (run for run in everything if run.task_id in chosen)
            assert found == [run for run in wanted if not statuses or run.status in statuses]
