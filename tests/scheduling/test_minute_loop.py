"""`schedule work`, which starts a tick for every minute, and how ticks shut down."""

from functools import partial

from tests.support.namespaces import as_process_1, assert_reaps_an_orphan
from tests.support.project import BIN, instant
from tests.support.waiting import is_alive, wait_until

PRINTS = """
def prints():
    mark("pid", os.getpid())
    while not (HERE / "go").exists():
        print("working")
        time.sleep(0.02)
"""


def marking(word):
    return f'schedule.call(mark, "{word}", os.environ.get("TONE")).name("beat").every_minute()'


def pass_minutes(project, *minutes):
    for minute in minutes:
        project.set_time(minute)
        wait_for_slot(project, minute)


def wait_for_slot(project, minute):
    wait_until(lambda: instant(minute) in succeeded(project))


def succeeded(project):
    return [run.slot for run in project.runs() if run.succeeded]


def assert_is_left_running(project, name):
    """Its supervisor stores more of its output twice, and so has had time to stop it."""

    def more_than(size):
        (run,) = project.runs(name)
        assert run.status == "running"
        return run.output_size > size and run.output_size

    size = project.runs(name)[0].output_size
    size = wait_until(partial(more_than, size))
    wait_until(partial(more_than, size))


def test_each_minute_runs_the_code_and_env_file_on_disk(project):
    project.define(marking("old"))
    (project.folder / ".env").write_text("TONE=low")
    work = project.spawn("work")
    wait_until(lambda: succeeded(project))
    project.define(marking("new"))
    (project.folder / ".env").write_text("TONE=high")
    pass_minutes(project, "03:01")
    work.terminate()
    assert work.wait(60) == 0
    assert project.ledger() == ["old low", "new high"]


def test_it_outlives_code_that_does_not_boot(project, tmp_path):
    project.define(marking("old"))
    errors = tmp_path / "errors"
    with errors.open("w") as stderr:
        project.spawn("work", stderr=stderr)
    wait_until(lambda: succeeded(project))
    project.define("import missing_module")
    project.set_time("03:01")
    wait_until(lambda: "missing_module" in errors.read_text())
    project.define(marking("new"))
    pass_minutes(project, "03:02")
    assert project.ledger() == ["old None", "new None"]


def test_a_boot_that_crosses_the_minute_loses_neither(project):
    project.define(f"""
        {marking("beat")}
        if "work" in sys.argv:
            schedule.clock.set(schedule.clock.now().replace(minute=1, second=0, microsecond=0))
    """)
    project.spawn("work")
    wait_until(lambda: len(succeeded(project)) == 2)
    assert sorted(succeeded(project)) == [instant("03:00"), instant("03:01")]


def test_sigterm_lets_a_run_finish_and_claims_nothing_more(project):
    project.define(PRINTS + 'schedule.call(prints).name("t").every_minute()')
    work = project.spawn("work", env={"SCHEDULE_SHUTDOWN_GRACE": "10m"})
    project.lingering()
    work.terminate()
    project.set_time("03:01")
    assert_is_left_running(project, "t")
    project.release()
    assert work.wait(60) == 0
    assert project.statuses() == ["succeeded"]


def test_sigterm_to_a_tick_gives_runs_their_grace_and_records_those_it_stops(project):
    project.env["SCHEDULE_SHUTDOWN_GRACE"] = "10m"
    project.define(f"""{PRINTS}
schedule.call(prints).name("ends in time").hourly()
schedule.call(lambda: mark("pid", 0) or wait_for("never")).name("too slow").hourly()
""")
    tick = project.spawn("run")
    project.lingering(2)
    tick.terminate()
    assert_is_left_running(project, "ends in time")
    project.release()
    wait_until(lambda: project.statuses() == ["succeeded", "running"])
    project.clock.skip(10 * 60)
    assert tick.wait(60) == 0
    assert [(run.status, run.reason) for run in project.runs()] == [
        ("succeeded", None),
        ("stopped", "the scheduler was shut down (SIGTERM)"),
    ]


def test_a_run_that_outlasts_the_grace_is_stopped_and_recorded(project):
    project.define("schedule.call(linger).every_minute().without_overlapping().run_in_background()")
    work = project.spawn("work", env={"SCHEDULE_SHUTDOWN_GRACE": "200ms"})
    pid = project.lingering()
    work.terminate()
    assert work.wait(60) == 0
    (run,) = project.runs()
    assert (run.status, run.reason) == ("stopped", "the scheduler was shut down (SIGTERM)")
    assert not is_alive(pid) and not project.locks()


def test_as_pid_1_it_reaps_orphans_and_stops_cleanly(project):
    project.define("""
        schedule.exec("setsid sleep 600 >/dev/null 2>&1 &").name("orphan").every_minute()
        schedule.call(linger).name("long").every_minute()
    """)
    container = project.start(
        *as_process_1(), BIN / "flask", "schedule", "work", env={"SCHEDULE_SHUTDOWN_GRACE": "200ms"}
    )
    project.lingering()
    assert_reaps_an_orphan(container).terminate()
    assert container.wait(60) == 0
    assert project.statuses("long") == ["stopped"]


def test_a_cron_that_comes_every_three_minutes_loses_no_slot(project, cron):
    project.define(marking("beat"))
    project.cli("crontab", "install", "--every", "3")
    assert cron.jobs()[0].startswith("*/3 * * * * ")
    for first, *others in (("03:00", "03:01", "03:02"), ("03:03", "03:04", "03:05")):
        project.set_time(f"{first}:01")
        job = cron.start(project)
        wait_for_slot(project, first)
        pass_minutes(project, *others)
        assert job.communicate(timeout=60) == ("", "")
    assert [run.slot for run in project.runs()] == [instant(f"03:0{n}") for n in range(6)]


def test_max_time_waits_for_runs_and_reports_a_failed_tick(project):
    project.define(f"""{PRINTS}
schedule.call(prints).name("t").every_minute()
schedule.call(mark).name("invalid")
""")
    work = project.spawn("work", "--max-time", "1m", env={"SCHEDULE_SHUTDOWN_GRACE": "1ms"})
    project.lingering()
    project.set_time("03:02")
    assert_is_left_running(project, "t")
    assert work.poll() is None
    project.release()
    assert work.wait(60) == 1
    assert project.statuses("t") == ["succeeded"]


def test_the_default_sqlite_file_is_refused_on_a_disk_that_is_thrown_away(project):
    for command in ("work", "run", "migrate"):
        refusal = project.cli(command, env={"DYNO": "clock.1"}, code=1)
        assert "Set SCHEDULE_DATABASE_URL" in refusal.stderr
    assert not (project.folder / "instance/schedule.sqlite").exists()


def test_two_servers_hand_over_without_a_doubled_or_lost_slot(make_project):
    project = make_project("postgresql")
    project.define(marking("beat"))
    old = project.spawn("work")
    wait_for_slot(project, "03:00")
    new = project.spawn("work", env={"SCHEDULE_HOST": "web-2"})
    assert "Ticking" in new.stdout.readline()
    pass_minutes(project, "03:01")
    old.terminate()
    assert old.wait(60) == 0
    pass_minutes(project, "03:02")
    assert len(project.ledger()) == len(project.runs()) == 3
    assert project.runs()[-1].host == "web-2"


def test_with_rare_plain_ticks_catch_up_runs_the_latest_slot(project):
    project.define("""
        schedule.defaults().catch_up("20m")
        schedule.call(mark, "nightly").name("nightly").daily_at("03:01")
    """)
    project.tick("03:00")
    project.tick("03:15")
    project.tick("03:30")
    assert [(run.slot, run.status) for run in project.runs()] == [(instant("03:01"), "succeeded")]
