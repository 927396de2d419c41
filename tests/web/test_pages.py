import html
import re
from datetime import timedelta

import pytest
from sqlalchemy import Engine, event

from scheduler_core.actions import switches
from scheduler_core.actions.switch_verbs import VERBS
from scheduler_core.status.timeline import Timeline
from tests.support.dashboard import HTMX, PAGES, SHELL, hold_lock, record, text_of
from tests.support.project import instant
from tests.support.waiting import wait_until

MIXED = """
    for name in ("fine", "fresh", "off", "busy", "jammed", "late", "broken"):
        schedule.call(print).name(name).daily_at("02:00").without_overlapping().tags(name[0])
    schedule.call(print).name("wrong").cron("61 * * * *")
    schedule.call(print).name("soon").daily_at("03:30").description("Mails the Invoices")
"""


@pytest.fixture
def mixed(client_of, project):
    client = client_of(MIXED)
    project.tick(code=1)
    for name, status in (("fine", "succeeded"), ("off", "succeeded"), ("broken", "failed")):
        record(project.store, name, "02:00", status)
    record(project.store, "late", "02:00", "missed", cause="no_tick")
    hold_lock(project.store, "busy", alive=True)
    hold_lock(project.store, "jammed")
    switches.set_switch(client.engine, VERBS["disable"], SHELL, name="off", reason="audit")
    return client


def older_page(response):
    link = re.search(r'rel="next" href="/schedule([^"]+)"', response.text)
    return link and html.unescape(link[1])


def test_problems_come_first_and_only_a_success_is_healthy(mixed):
    assert list(mixed.listed().items()) == [
        ("jammed", "Stuck lock"),
        ("late", "Missed"),
        ("broken", "Failed"),
        ("wrong", "Invalid"),
        ("busy", "Running"),
        ("off", "Disabled"),
        ("fine", "Healthy"),
        ("fresh", "Not run yet"),
        ("soon", "Not run yet"),
    ]
    assert mixed.read().startswith("(4) Tasks")
    assert "All 9 Failing 4 Running 1 Queued 0 Locked 2 Disabled 1" in mixed.read()


def test_search_filters_and_order_live_in_the_address(mixed):
    assert list(mixed.listed(show="locked")) == ["jammed", "busy"]
    assert list(mixed.listed(q="invoices MAILS")) == ["soon"]
    assert list(mixed.listed(tag="b", sort="name")) == ["broken", "busy"]
    assert next(iter(mixed.listed(sort="next"))) == "soon"
    assert "No task matches" in mixed.read(q="%")


def test_each_state_has_its_sentence(mixed):
    for name, words in {
        "fine": "Healthy. Run 1 succeeded",
        "fresh": "Its next slot is tomorrow 02:00",
        "off": "until further notice, as deploy asked",
        "busy": "has been at work",
        "jammed": "on web-2, which is dead",
        "late": "No tick claimed its slot of today 02:00",
        "broken": "Failed. Run 3 ended",
        "wrong": "app.py:",
    }.items():
        assert words in mixed.read("/task", name=name)


def test_nothing_is_healthy_once_cron_has_stopped(mixed, project):
    assert "Cron last ticked" in mixed.read()
    project.set_time("03:20")
    assert mixed.listed()["fine"] == "Waiting for cron"
    assert "Not ticking web-1" in mixed.read("/servers")
    assert all("The scheduler is not ticking" in mixed.read(path) for path in PAGES)


def test_a_pause_maintenance_and_an_unshared_store_show_on_every_page(client_of):
    client = client_of('schedule.call(print).name("one").daily().on_one_server()')
    switches.set_switch(client.engine, VERBS["pause"], SHELL, reason="migration")
    switches.set_switch(client.engine, VERBS["down"], SHELL, duration=timedelta(hours=2))
    for path in (*PAGES, "/task?name=one"):
        shown = client.read(path)
        assert "The scheduler has never ticked" in shown
        assert "All tasks are paused. Set by deploy" in shown
        assert "Maintenance mode is on until today 05:" in shown
        assert "servers cannot share a SQLite file" in shown


def test_an_empty_installation_says_what_to_do(client_of):
    client = client_of()
    assert "schedule.command(" in client.read()
    assert "crontab install" in client.read("/servers")
    assert all(client.get(path).status_code == 200 for path in PAGES)


def test_times_are_in_the_configured_zone(client_of):
    client = client_of("""
        app.config["SCHEDULE_TIMEZONE"] = "Asia/Tehran"
        schedule.call(print).name("abroad").daily_at("09:00").timezone("Europe/Madrid")
    """)
    assert "0 9 * * * · Europe/Madrid" in client.read()
    assert "Today 11:30 +0330 in 4 h" in client.read()
    assert client.read("/task", name="abroad").count(" 11:30 +0330 in ") == 5


def test_schedules_are_put_in_few_words(client_of):
    wordings = {
        "hourly_at(5)": "Hourly at :05",
        "every_two_hours(20)": "Every 2 hours at :20",
        "twice_daily(9, 16)": "Daily at 09:00 and 16:00",
        "daily_at('07:30').weekdays()": "At 07:30, Mon–Fri",
        "every_minute().between('07:00', '22:00')": "Every minute, 07:00–22:00",
        "on_demand()": "On demand",
    }
    lines = (f"schedule.call(print).name('t{n}').{chain}" for n, chain in enumerate(wordings))
    shown = client_of("\n".join(lines)).read()
    for number, words in enumerate(wordings.values()):
        assert f"t{number} {words}" in shown


def test_long_lists_of_tasks_are_paged(client_of):
    client = client_of('for n in range(120): schedule.call(print).name(f"t{n}").daily()')
    assert [len(client.listed(page=number)) for number in (1, 2, 3, 99)] == [50, 50, 20, 20]
    assert older_page(client.get(q="t")) == "/?q=t&page=2"


def test_history_reads_alike_on_every_database(client_of, each_database):
    client = client_of(
        'for name in "ab": schedule.call(print).name(name).every_minute()', on=each_database
    )
    made = [
        record(each_database.store, name, instant("02:00") + timedelta(minutes=n), status).id
        for n in range(30)
        for name, status in (("a", "succeeded"), ("b", "failed" if n % 10 == 9 else "succeeded"))
    ]
    assert "Last 20: 2 failed, 18 succeeded" in client.get().text
    assert "90% 27 of 30" in client.read("/task", name="b")

    def listed(path):
        response = client.get(path)
        ids = [int(number) for number in re.findall(r'id="run-(\d+)"', response.text)]
        return ids + (listed(older) if (older := older_page(response)) else [])

    assert listed("/runs") == made[::-1]
    assert listed("/runs?task=a&until=02:01") == [made[2], made[0]]
    failures = [made[59], made[39], made[19]]
    assert listed("/runs?status=problems") == listed("/runs?task=b&status=failed") == failures

    bars = Timeline(client.engine, instant("03:00")).bars(list(client.engine.tasks))
    drawn = [(each.status, f"{each.start:%H:%M}", f"{each.end:%H:%M}") for each in bars["b"]]
    assert drawn[:2] == [("due", "03:00", "03:00"), ("succeeded", "02:00", "02:30")]
    assert drawn[2:] == [("failed", f"02:{n}9", f"02:{n}9") for n in range(3)]

    for _ in range(55):
        switches.set_switch(client.engine, VERBS["pause"], SHELL)
    assert client.read(older_page(client.get("/activity"))).count("Paused all tasks") == 5


def test_the_timeline_names_the_busiest_minutes_and_draws_gaps(client_of, project):
    client = client_of("""
        for name in "abc": schedule.call(print).name(name).daily_at("04:00")
        schedule.call(print).name("often").every_second()
    """)
    record(project.store, "often", "01:00", "missed", due_at=instant("02:00"), slot_count=3601)
    assert "Today 04:00 4 tasks a, b, c, often" in client.read("/timeline")
    assert re.search(r'class="missed" d="M45.\d+ [\d.]+h2.08', client.get("/timeline").text)


def test_a_run_shows_how_it_went(client_of, project):
    client = client_of("""
        def flaky():
            print("attempting")
            sys.exit(3)

        schedule.call(flaky).name("flaky").daily().retry(1, "0s").after(lambda: 1 / 0)
    """)
    project.cli("test", "flaky", code=1, env={"SUDO_USER": "deploy"})
    shown = client.read("/runs/1")
    for words in ("Test-run by deploy", "Host web-1", "Exit code 3", "Attempts 2", "attempting"):
        assert words in shown
    assert "ZeroDivisionError" in shown


def test_users_text_stays_text_and_any_name_has_an_address(client_of, project):
    names = ["<b>x</b>\"'&", "../a//b c?d#e%2F", "گزارش روزانه"]
    markup = "<img src=x>"
    client = client_of(f"""
        for name in {names!r}:
            schedule.call(print).name(name).daily().description({markup!r}).tags({markup!r})
    """)
    for name in names:
        record(project.store, name, "02:00", "failed", reason=markup, printed=markup.encode())
        assert client.act("/switch", to="disable", name=name, reason=markup).status_code == 200
    links = re.findall(r'class="name" href="/schedule([^"]+)"', client.get().text)
    assert len(links) == len(names)
    for name, link in zip(names, links, strict=True):
        assert f"{name} · Tickboard" in client.read(html.unescape(link))
    for path in (*PAGES, *map(html.unescape, links), "/runs/1", "/runs/1/log", f"/?q={markup}"):
        response = client.get(path)
        assert "<img" not in response.text
        assert "<b>x" not in response.text
        assert "unsafe" not in response.headers["Content-Security-Policy"]


def test_secrets_in_a_definition_are_never_shown(client_of):
    client = client_of("""
        app.cli.command("load")(lambda: None)
        with schedule.group().daily().env({"API_KEY": "hunter2"}):
            schedule.exec(["true", "--password=hunter2"]).name("a")
            schedule.exec("PASSWORD=hunter2 true").name("b").then_ping("http://ping.invalid/hunter2")
            schedule.call(print, "hunter2").name("c").notify("json://alerts.invalid/hunter2")
            schedule.command("load --token hunter2").name("d")
    """)
    assert "Invalid" not in client.listed().values()
    assert "API_KEY (values hidden)" in client.read("/task", name="a")
    for path in (*PAGES, *(f"/task?name={name}" for name in "abcd")):
        assert "hunter2" not in client.get(path).text


def test_a_task_shows_the_end_of_its_output_file(client_of, project):
    client = client_of('schedule.call(print).name("a").daily().append_output_to(HERE / "a.log")')
    assert "does not exist on this server" in client.read("/task", name="a")
    (project.folder / "a.log").write_text("".join(f"line {n}\n" for n in range(5000)))
    shown = client.read("/task", name="a")
    assert "line 4999" in shown
    assert "line 1000" not in shown


def test_a_task_that_left_the_code_keeps_its_runs(client_of, project):
    record(project.store, "gone", "02:00")
    client = client_of()
    assert client.get("/task", name="gone").location == "/schedule/runs?task=gone"
    assert "Run again" not in client.read("/runs/1")


def test_define_functions_are_asked_again(client_of, project):
    client = client_of("""
        @schedule.define
        def tasks(schedule):
            for path in HERE.glob("*.task"):
                schedule.call(print).name(path.stem).daily()
    """)
    assert client.listed() == {}
    project.release("added.task")
    wait_until(lambda: "added" in client.listed())


def test_bad_input_is_named(client_of):
    client = client_of('schedule.call(print).name("payroll").daily()')
    for path, code, complaint in (
        ("/task?name=payrol", 404, "Did you mean 'payroll'?"),
        ("/task?name=%00", 404, "No task is named"),
        ("/runs/7", 404, "no run 7"),
        (f"/runs/{10**30}", 404, "no page"),
        ("/runs?until=teatime", 400, "not a date and time"),
        ("/?sort=colour", 400, "'sort' must be one of"),
        ("/?page=-1", 400, "whole number"),
        (f"/?q={'x' * 2000}", 400, "1,000 characters"),
        ("/assets/../settings.py", 404, "no such file"),
    ):
        response = client.get(path)
        assert (response.status_code, complaint in text_of(response)) == (code, True), path
    assert "has no unit" in client.act("/switch", to="pause", duration="5").text
    assert "500 characters" in client.act("/switch", to="pause", reason="x" * 501).text
    assert "must be one of" in client.act("/switch").text
    assert "No task is named 'true'" in client.act("/task/run", name="true").text


@pytest.mark.parametrize("let_in", [True, False])
def test_a_database_that_is_down_gives_a_page_and_its_cause_to_operators_only(client_of, let_in):
    source = 'app.config["SCHEDULE_DATABASE_URL"] = f"sqlite:///{HERE}/absent/state.db"'
    client = client_of(source, let_in=let_in)
    response = client.get()
    assert response.status_code == 503
    assert "The database cannot be reached" in text_of(response)
    assert ("absent/state.db" in response.text) == let_in
    assert client.get(headers=HTMX).mimetype == "text/plain"


def test_pages_take_a_fixed_number_of_queries_and_lists_read_no_output(client_of, make_project):
    def statements(task_count):
        project = make_project()
        source = f'for n in range({task_count}): schedule.call(print).name(f"t{{n}}").hourly()'
        client = client_of(source, on=project)
        for n in range(task_count):
            record(project.store, f"t{n}", "01:00", printed=b"log")
            record(project.store, f"t{n}", "02:00", "failed", printed=b"log")
            hold_lock(project.store, f"t{n}", alive=True)
        # Each first page has a row whose slot may have been made up.
        record(project.store, "t0", "04:00", "failed")
        client.read()
        seen = {}

        def note(_connection, _cursor, statement, *_):
            seen[next(reversed(seen))].append(statement)

        event.listen(Engine, "before_cursor_execute", note)
        try:
            for path in (*PAGES, "/task?name=t0", "/runs/1"):
                seen[path] = []
                client.read(path)
        finally:
            event.remove(Engine, "before_cursor_execute", note)
        return seen

    few, many = statements(2), statements(60)
    assert {path: len(few[path]) for path in few} == {path: len(many[path]) for path in many}
    assert not [path for path in PAGES if "schedule_output" in "".join(many[path])]
