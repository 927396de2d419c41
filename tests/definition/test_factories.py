"""One Scheduler, and a factory that is called more than once."""

import functools
import gc
import weakref

import pytest
from flask import Flask

from scheduler_core import Scheduler


def tasks_of(app):
    tasks = app.extensions["scheduler"].new_engine().tasks
    assert [task.error for task in tasks.invalid] == []
    return tasks


def names_of(app):
    return [task.name for task in tasks_of(app)]


def factory(schedule, *, tasks_first):
    def add_tasks(shop, extra):
        schedule.defaults().timeout(f"{len(shop)}m").after(print)
        schedule.exec(["sync", shop]).hourly()
        schedule.define(lambda schedule: schedule.exec("defined").hourly())

        @schedule.task().name("decorated").hourly()
        def report(): ...

        if extra:
            schedule.exec("extra").hourly()

    def create_app(shop, extra=False):
        if tasks_first:
            add_tasks(shop, extra)
        app = Flask("shop")
        schedule.init_app(app)
        if not tasks_first:
            add_tasks(shop, extra)
        return app

    return create_app


@pytest.mark.parametrize("tasks_first", [True, False])
@pytest.mark.parametrize("in_a_loop", [True, False])
def test_each_app_has_the_tasks_of_its_own_call(tasks_first, in_a_loop):
    schedule = Scheduler()
    exec('schedule.exec("shared").hourly()')
    create_app = factory(schedule, tasks_first=tasks_first)
    if in_a_loop:
        first, second, third = [create_app(shop, shop == "bb") for shop in ("a", "bb", "ccc")]
    else:
        first = create_app("a")
        second = create_app("bb", extra=True)
        third = create_app("ccc")

    usual = ["shared", "sync", "defined", "decorated"]
    assert [names_of(app) for app in (first, second, third)] == [usual, [*usual, "extra"], usual]
    for app, shop in ((first, "a"), (second, "bb"), (third, "ccc")):
        task = tasks_of(app).find("sync")
        assert task.target == ("sync", shop)
        assert (task.timeout.seconds, len(task.hooks)) == (60 * len(shop), 1)


def test_what_is_added_outside_the_factory_is_for_every_app():
    schedule = Scheduler()
    create_app = factory(schedule, tasks_first=False)
    first = create_app("a")
    second = create_app("b")
    schedule.exec("later").hourly()
    assert names_of(first)[-1] == names_of(second)[-1] == "later"


def test_a_factory_that_adds_its_tasks_only_once_gives_them_to_every_app():
    schedule, apps = Scheduler(), []

    def create_app():
        schedule.init_app(app := Flask("shop"))
        if not apps:
            schedule.exec("once").hourly()
        apps.append(app)

    create_app()
    create_app()
    assert [names_of(app) for app in apps] == [["once"], ["once"]]


@pytest.mark.parametrize("also_each_time", [False, True])
def test_what_a_function_adds_only_once_stays_beside_what_each_call_adds(also_each_time):
    schedule = Scheduler()

    @functools.cache
    def add_once():
        schedule.defaults().environments("production")
        schedule.exec("once").hourly()

    def create_app():
        schedule.init_app(app := Flask("shop"))
        schedule.defaults().timeout("1m")
        add_once()
        if also_each_time:
            schedule.exec("each").hourly()
        return app

    for app in (create_app(), create_app()):
        assert names_of(app) == ["once", "each"][: 1 + also_each_time]
        assert {task.environments for task in tasks_of(app)} == {("production",)}


@pytest.mark.parametrize("order", [1, -1])
def test_a_factory_may_be_a_loop_over_its_steps(order):
    schedule = Scheduler()

    def add_tasks(app):
        schedule.exec(["sync", app.name]).hourly()

    def create_app(name):
        app = Flask(name)
        for step in (schedule.init_app, add_tasks)[::order]:
            step(app)
        return app

    for app in [create_app(name) for name in ("north", "south", "west")]:
        assert [task.target for task in tasks_of(app)] == [("sync", app.name)]


def test_two_factories_may_share_the_function_that_adds_the_tasks():
    schedule = Scheduler()

    def add(name, shop):
        schedule.exec([name, shop]).hourly()

    def create_site():
        schedule.init_app(app := Flask("site"))
        add("sync", "site")
        return app

    def create_worker():
        add("sync", "worker")
        schedule.init_app(app := Flask("worker"))
        return app

    for app in (create_site(), create_worker()):
        assert [task.target for task in tasks_of(app)] == [("sync", app.name)]


def test_a_name_that_one_call_repeats_is_still_refused():
    schedule = Scheduler()

    def create_app():
        schedule.init_app(app := Flask("shop"))
        for _ in range(2):
            schedule.exec("sync").hourly()
        return app

    for app in (create_app(), create_app()):
        tasks = app.extensions["scheduler"].new_engine().tasks
        assert [(task.name, bool(task.error)) for task in tasks] == [
            ("sync", False),
            ("sync (2)", True),
        ]


def test_the_factorys_variables_are_not_kept_alive():
    schedule = Scheduler()

    def create_app():
        connection = {"open"}
        schedule.init_app(Flask("shop"))
        schedule.exec("sync").hourly()
        return weakref.ref(connection)

    reference = create_app()
    gc.collect()
    assert reference() is None
