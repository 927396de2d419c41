import inspect
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import SimpleNamespace

import pytest


def names(tasks):
    return [task.name for task in tasks]


def test_tasks_are_read_afresh_and_do_not_pile_up(schedule, compiled):
    tenants = ["a"]
    schedule.exec("first").daily()
    assert not schedule.is_dynamic

    @schedule.define
    def tasks(given):
        given.defaults().tags(*tenants)
        for tenant in tenants:
            schedule.exec(tenant).daily()

    schedule.exec("last").daily()

    assert schedule.is_dynamic
    assert names(compiled()) == ["first", "a", "last"]
    tenants[:] = ["b", "c"]
    assert names(compiled()) == ["first", "b", "c", "last"]
    assert [task.tags for task in compiled()] == [(), ("b", "c"), ("b", "c"), ()]


def test_its_defaults_reach_only_its_own_tasks(schedule, compiled, tmp_path, monkeypatch):
    (tmp_path / "late_defaults.py").write_text(
        "import late_app\nlate_app.schedule.defaults().tags('imported')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "late_app", SimpleNamespace(schedule=schedule))
    schedule.defaults().daily().environments("staging")
    schedule.exec("static")
    schedule.define(lambda _: schedule.exec("other"))

    with schedule.group().in_sequence("group"):

        @schedule.define
        def tenants(_):
            import_module("late_defaults")
            schedule.exec("own")
            schedule.define(lambda _: schedule.exec("nested"))
            schedule.defaults().environments("production").in_sequence("defaults")

    try:
        for _ in range(2):
            assert [(t.name, *t.environments, *t.tags, t.lane) for t in compiled()] == [
                ("static", "staging", None),
                ("other", "staging", None),
                ("own", "production", "imported", "group"),
                ("nested", "production", "imported", "group"),
            ]
    finally:
        sys.modules.pop("late_defaults", None)


def test_a_wrong_call_on_a_chain_makes_only_that_task_invalid(schedule, compiled):
    rows = {"a": ["daily"], "b": ["dayly"], "c": ["hourly", 5], "d": ["cron", "x"], "e": ["nope"]}

    @schedule.define
    def tenants(_):
        for tenant, (method, *arguments) in rows.items():
            getattr(schedule.exec("true"), method)(*arguments).name(tenant)
        with schedule.group().daily().time_out("1h"):
            schedule.exec("grouped")
        chain = schedule.exec("probed")
        getattr(chain, "fortnightly", chain.weekly)()

    tasks = compiled()
    assert [task.name for task in tasks if not task.error] == ["a", "probed"]
    assert names(tasks.invalid) == ["b", "c", "d", "e", "grouped"]
    assert tasks.find("b").error == "there is no method dayly(); did you mean daily()?"
    assert tasks.complete


def test_its_task_cannot_take_the_name_of_a_static_one(schedule, compiled):
    schedule.define(lambda _: schedule.exec("tenant").name("backup").daily())
    schedule.exec("backup").daily()
    assert [(task.target, task.name) for task in compiled().invalid] == [("tenant", "backup (2)")]


@pytest.mark.parametrize(
    ("fail", "cause"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: sys.exit(3), "sys.exit(3)")]
)
def test_a_failing_function_becomes_one_invalid_task(fail, cause, schedule, compiled):
    @schedule.define
    def from_database(schedule):
        schedule.defaults().timeout("never")
        schedule.exec("half-defined").daily().when(fail())

    schedule.exec("other").daily()

    tasks = compiled()
    failure, other = tasks
    assert failure.name.endswith(".from_database")
    assert cause in failure.error
    assert (failure.file, failure.line) == (__file__, inspect.getsourcelines(fail)[1])
    assert (other.error, tasks.complete) == (None, False)


def test_an_async_function_is_reported(schedule, compiled):
    @schedule.define
    async def tasks(schedule):
        schedule.exec("never").daily()

    assert "cannot be async" in compiled().invalid[0].error


def test_the_group_around_a_function_applies_to_its_tasks(schedule, compiled):
    with schedule.group().hourly():
        schedule.define(lambda schedule: schedule.exec("true"))
    assert compiled().find("true").timetable.expression == "0 * * * *"


def test_threads_compile_side_by_side(schedule, compiled):
    both_inside = threading.Barrier(2, timeout=30)

    @schedule.define
    def tasks(_):
        with schedule.group().daily().tags(threading.current_thread().name):
            both_inside.wait()
            schedule.exec("true")
            both_inside.wait()

    with ThreadPoolExecutor(2) as pool:
        [one], [other] = pool.map(compiled, ["UTC", "UTC"])
    assert len(one.tags) == len(other.tags) == 1
    assert one.tags != other.tags


def test_tasks_of_a_module_that_it_imports_stay(schedule, compiled, tmp_path, monkeypatch):
    app = SimpleNamespace(schedule=schedule, ready=False)
    (tmp_path / "late_tasks.py").write_text(
        "import late_app\nlate_app.schedule.exec('late').daily()\nassert late_app.ready\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "late_app", app)
    schedule.define(lambda _: import_module("late_tasks"))

    assert not compiled().complete
    app.ready = True
    try:
        assert names(compiled()) == names(compiled()) == ["late"]
    finally:
        sys.modules.pop("late_tasks", None)
