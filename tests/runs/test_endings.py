"""However a run ends, its hooks and signals are called, and it touches no other run."""

import signal
import sqlite3
from contextlib import closing

from sqlalchemy import text

from scheduler_core.actions.run_now import run_detached
from scheduler_core.store import owed_hooks, runs
from scheduler_core.store.models import Actor
from tests.support.waiting import is_alive, wait_until


def marks(project):
    return [line for line in project.ledger() if not line.startswith("pid ")]


def owed(project):
    with project.store.read() as tx:
        return owed_hooks.listed(tx)


def test_the_next_tick_calls_the_hooks_that_a_killed_supervisor_still_owed(each_database):
    project = each_database
    source = """
        from scheduler_core import task_finished

        task_finished.connect(lambda _, run: mark("signal", run.status), weak=False)
        task = schedule.exec("true").name("a").daily_at("03:00")
        {new}
        task.after(lambda: mark("done")).after(linger).after(lambda: mark("owed"))
    """
    project.define(source.format(new=""))
    tick = project.spawn("run")
    project.lingering()
    wait_until(lambda: owed(project)[0].done)
    project.tick("03:00:30")
    assert marks(project) == ["done"]
    tick.kill()
    tick.wait()
    project.release()
    project.define(source.format(new='task.before(lambda: mark("before"))'))
    project.tick("03:01")
    project.tick("03:02")
    assert marks(project) == ["done", "owed", "signal succeeded"]
    assert owed(project) == []


def test_a_deploy_during_a_run_never_makes_it_call_another_hook(project):
    source = """
        from functools import partial

        def report():
            mark("report", {version})

        def say(word):
            mark(word)

        schedule.call(linger).name("a").daily_at("03:00"){hooks}
    """
    kept = '.after(report).after(partial(say, "kept")).after(partial(say, "also"))'
    project.define(source.format(version=1, hooks=f'.after(lambda: mark("removed")){kept}'))
    tick = project.spawn("run", env={"SCHEDULE_FORK": "false"})
    project.lingering()
    new = '.on_failure(lambda: mark("page")).after(partial(say, "new"))'
    project.define(source.format(version=2, hooks=new + kept))
    project.release()
    assert tick.wait() == 0
    assert marks(project) == ["report 2", "kept", "also"]
    assert project.runs()[0].notes == ["The after hook <lambda> failed: it is no longer defined"]


def test_a_test_run_whose_app_does_not_boot_gets_its_hooks_and_its_alert(alerted, webhook):
    project = alerted
    source = 'schedule.exec("true").name("a").yearly().on_failure(lambda r: mark(r.cause))'
    project.define(source)
    engine = project.load_app().extensions["scheduler"].engine()
    engine.how_to_start = lambda: (["false"], project.folder)
    run_detached(engine, "a", Actor("sam", "web"))
    wait_until(lambda: project.statuses() == ["failed"])
    project.tick()
    assert (marks(project), webhook.titles()) == (["boot_failed"], ["a failed"])


def test_a_restored_database_gets_nothing_onto_another_runs_row(each_database):
    project = each_database
    project.define("""
        @schedule.task().name("a").daily_at("03:00").after(lambda run: mark(repr(run.output)))
        def a():
            linger()
            print("of a")
            sys.exit(3)
    """)
    tick = project.spawn("run")
    project.lingering()
    # As after a restore, where a later run has come to have the same number.
    with project.store.write() as tx:
        (run,) = runs.live(tx)
        runs.change(tx, {run.id: {"token": "that of another run"}})
        other = runs.get(tx, run.id)
    project.release()
    assert tick.wait() == 0
    assert "its record is gone" in tick.stderr.read()
    assert (project.runs(), project.output(other), marks(project)) == ([other], "", ["''"])


REFUSALS = {
    "sqlite": "CREATE TRIGGER picky BEFORE UPDATE ON schedule_runs WHEN {0} "
    "BEGIN SELECT RAISE(ABORT, 'not this'); END",
    "postgresql": "ALTER TABLE schedule_runs ADD CONSTRAINT picky CHECK (NOT ({1}))",
    "mysql": "ALTER TABLE schedule_runs ADD CONSTRAINT picky CHECK (NOT ({1}))",
}


def refuse(project, condition):
    with project.store.write() as tx:
        statement = REFUSALS[tx.connection.dialect.name]
        tx.execute(text(statement.format(condition.format("NEW."), condition.format(""))))


def test_a_write_that_the_database_rejects_touches_no_other_task(each_database):
    project = each_database
    project.define("""
        with schedule.group().every_minute().without_overlapping():
            schedule.exec("exit 7").name("picky")
            schedule.call(sys.exit, 2**70).name("huge")
            schedule.call(sys.exit, 256).name("round")
            schedule.exec("true").name("fine")
    """)
    refuse(project, "{}exit_code = 7")
    project.tick()
    assert [(run.status, run.exit_code) for run in project.runs()] == [
        *[("failed", None), ("failed", 1), ("failed", 1), ("succeeded", 0)]
    ]
    assert "the database refused" in project.runs("picky")[0].reason
    assert project.locks() == []


def test_a_run_whose_end_can_never_be_written_stops_no_tick(project):
    project.define("""
        schedule.exec("true").name("picky").daily_at("03:00")
        schedule.exec("true").name("fine").every_minute()
    """)
    refuse(project, "{0}id = 1 AND {0}finished_at > 0")
    assert "picky: the run cannot be recorded" in project.tick().stderr
    assert "picky cannot be recorded" in project.tick("03:01", code=1).stderr
    assert project.statuses("fine") == ["succeeded"] * 2


def test_a_miss_that_the_database_rejects_holds_up_no_other_tasks_misses(make_project):
    project = make_project("postgresql")
    project.define("""
        schedule.exec("true").name("picky").every_ten_minutes()
        schedule.exec("true").name("fine").hourly_at(30)
    """)
    project.tick("03:01")
    refuse(project, "{0}status = 'missed' AND {0}slot_count = 3")
    assert "picky cannot be recorded" in project.tick("03:38", code=1).stderr
    assert (project.statuses("picky"), project.statuses("fine")) == ([], ["missed"])
    project.tick("03:48")
    assert [run.slot_count for run in project.runs("picky")] == [4]


def test_an_error_in_the_steps_of_one_run_fails_that_run_alone(project):
    project.define("""
        from scheduler_core.runner import attempts

        outcome_of = attempts.outcome_of
        attempts.outcome_of = lambda code, _: outcome_of(code) if code == 0 else 1 / 0
        schedule.exec("exit 1").name("odd").every_minute().without_overlapping()
        schedule.exec("sleep 0.2").name("fine").every_minute()
    """)
    project.tick()
    assert [(run.status, run.cause) for run in project.runs()] == [
        *[("failed", "internal_error"), ("succeeded", None)]
    ]
    assert project.locks() == []


def test_a_run_that_finds_the_host_short_of_processes_waits_for_the_next_tick(project):
    project.define("""
        import errno

        def refuse():
            raise BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")

        if not (HERE / "go").exists():
            os.fork = refuse
        schedule.call(mark, "ran").name("a").daily_at("03:00").without_overlapping()
    """)
    assert "The next tick tries again" in project.tick().stderr
    assert (project.statuses(), project.locks()) == (["queued"], [])
    project.release()
    project.tick("03:01")
    assert (marks(project), project.runs()[0].reason) == (["ran"], None)


def test_a_timeout_does_not_count_the_time_for_which_the_host_slept(project):
    project.define('schedule.call(linger).name("a").daily_at("03:00").timeout("10m")')
    tick = project.spawn("run")
    pid = project.lingering()
    with project.store.write():
        tick.send_signal(signal.SIGSTOP)
    project.tick("09:00")
    assert is_alive(pid)
    tick.send_signal(signal.SIGCONT)
    project.release()
    assert (tick.wait(), project.statuses()) == (0, ["succeeded"])


def test_a_timeout_does_not_count_the_wait_for_sqlites_lock(project):
    project.define("""
        task = schedule.call(linger).name("a").daily_at("03:00").timeout("10m")
        task.before(lambda: mark("pid 0") or wait_for("locked"))
    """)
    tick = project.spawn("run")
    project.lingering()
    with project.store.write():
        project.release("locked")
        wait_until(lambda: list((project.folder / "instance").glob("spool-*/*")))
        project.set_time("03:20")
        project.clock.skip(20 * 60)
    pid = project.lingering(2)
    with project.store.write():
        tick.send_signal(signal.SIGSTOP)
    project.tick("03:22")
    assert is_alive(pid)


def test_a_supervisor_exits_once_its_runs_end_if_a_later_release_has_the_database(project):
    project.define('schedule.call(linger).name("a").daily_at("03:00")')
    tick = project.spawn("run")
    pid = project.lingering()
    with closing(sqlite3.connect(project.folder / "instance/schedule.sqlite")) as database:
        database.execute("UPDATE schedule_alembic_version SET version_num = '0999'")
        database.commit()
    assert "has schema 0999" in tick.stderr.readline()
    assert is_alive(pid)
    project.release()
    assert tick.wait() == 1


def test_an_error_with_half_an_emoji_is_printed_and_stored(project):
    project.define(r"""
        def broken():
            raise ValueError("title \ud83d")

        schedule.exec("true").name("a").every_minute().when(broken)
    """)
    assert "ValueError: title ?" in project.tick().stdout
