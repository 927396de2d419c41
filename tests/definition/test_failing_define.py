"""A `define` function that hangs, or that is given bad data, touches no other task."""

import sys
import threading
import time
from datetime import timedelta

import pytest

from scheduler_core.definition.define_timeout import DefineCalls, DefineTimeout
from tests.support.dashboard import LET_IN, Client
from tests.support.waiting import wait_until

OTHERS = """
import socket, threading
IMPORTED_BY = os.getpid()
def report(name):
    mark(name, "fresh" if os.getpid() == IMPORTED_BY else "forked")

schedule.defaults().hourly()
schedule.call(report, "static").name("static").when(lambda: True)

@schedule.define
def hangs(schedule):
    mark("called")
    schedule.call(report, "half").name("half")
    {}

schedule.define(lambda schedule: schedule.call(report, "tenant").name("tenant"))
"""
# As a database driver in C does, it goes on waiting after a signal.
DEAF = "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM]); time.sleep(600)"
FORKED = "forked" if sys.platform == "linux" else "fresh"


@pytest.fixture
def impatient(project):
    project.env["SCHEDULE_DEFINE_TIMEOUT"] = "1s"
    return project


@pytest.mark.parametrize(
    ("hang", "fork", "how"),
    [
        ("ours, theirs = socket.socketpair(); ours.recv(1)", "true", FORKED),
        (DEAF, "true", FORKED),
        ("while True: pass", "false", "fresh"),
    ],
    ids=["socket", "deaf", "loop"],
)
def test_a_tick_runs_the_other_tasks_and_waits_only_once(impatient, http, hang, fork, how):
    impatient.env["SCHEDULE_FORK"] = fork
    impatient.env["SCHEDULE_NOTIFY"] = f"json://127.0.0.1:{http.port}/alerts"
    impatient.define(OTHERS.format(hang))
    assert "did not return within 1 s" in impatient.tick(code=1).stderr
    assert sorted(impatient.ledger()) == ["called", f"static {how}", f"tenant {how}"]
    assert ["did not return within 1 s" in str(each.body) for each in http.requests] == [True]


def test_a_fresh_interpreter_calls_no_function_for_a_static_task(project):
    project.env["SCHEDULE_FORK"] = "false"
    project.define("""
        schedule.define(lambda schedule: mark("called"))
        schedule.call(mark, "ran").hourly().when(lambda: True).after(lambda: mark("hook"))
    """)
    project.tick()
    assert project.ledger() == ["called", "ran", "hook"]


def test_the_dashboard_shows_the_other_tasks_and_leaves_one_thread(impatient):
    impatient.define(LET_IN + OTHERS.format("app.config['lock'].acquire()"))
    client = Client(impatient.load_app())
    lock = client.app.config["lock"] = threading.Lock()
    with lock:
        assert {"static", "tenant"} < set(client.listed())
        client.engine.clock.skip(10)
        assert "did not return within 1 s" in client.read()
        assert impatient.ledger() == ["called"]


def busy():
    while True:
        pass


def stubborn():
    try:
        time.sleep(5)
    except BaseException:
        return "half of its tasks"


@pytest.mark.parametrize("in_place", [True, False])
def test_many_that_hang_share_their_wait_and_leave_no_loop_running(in_place):
    calls = DefineCalls(timedelta(seconds=0.2))
    calls.begin(in_place=in_place)
    release = threading.Event()
    hanging = {"busy": busy, **{str(n): release.wait for n in range(50)}}
    if in_place:
        hanging = {"stubborn": stubborn, **hanging}
    started = time.monotonic()
    results = calls.results({**hanging, "sound": lambda: "tasks"})
    assert time.monotonic() - started < 5
    release.set()
    assert results.pop("sound") == "tasks"
    assert {type(each) for each in results.values()} == {DefineTimeout}
    wait_until(lambda: not any(thread and thread.is_alive() for _, thread in calls.hung.values()))
    wait_until(lambda: calls.results({"busy": lambda: "mended"}) == {"busy": "mended"})


def test_a_connection_that_is_bound_to_its_thread_still_works(project):
    project.define(
        LET_IN
        + """
import sqlite3
db = sqlite3.connect(":memory:")
schedule.define(lambda s: s.exec(db.execute("SELECT 'true'").fetchone()).hourly())
"""
    )
    assert list(Client(project.load_app()).listed()) == ["true"]


def test_one_tenants_typo_fails_neither_the_others_nor_list(project):
    project.define("""
        @schedule.define
        def tenants(schedule):
            for name, method in [("north", "hourly"), ("south", "hourley"), ("west", "hourly")]:
                getattr(schedule.call(mark, name).name(name), method)()
    """)
    assert "south is invalid: there is no method hourley()" in project.cli("list").stderr
    project.cli("list", "--strict", code=1)
    project.tick(code=1)
    assert sorted(project.ledger()) == ["north", "west"]


def test_a_tick_exits_although_a_function_has_left_a_thread_that_hangs(impatient):
    impatient.define("""
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor()
        schedule.define(lambda _: pool.submit(time.sleep, 999).result())
        schedule.exec("echo ran >> ledger").name("static").every_minute()
    """)
    assert (impatient.spawn("run").wait(60), impatient.ledger()) == (1, ["ran"])
