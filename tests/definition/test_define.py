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
    assert compiled().find("first").tags == ("b", "c")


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
