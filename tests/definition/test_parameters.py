"""Reading parameters from a signature or from click, checking values, and passing them on."""

import enum
import math
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Optional
from uuid import UUID

import click
import pytest
from celery import Celery
from flask import Flask

from scheduler_core import Scheduler, current_run
from scheduler_core.definition.parameters.values import params_from_pairs
from scheduler_core.errors import InputError
from scheduler_core.testing import run_task

ID = UUID(int=7)


class Plan(enum.Enum):
    FREE = "free"
    PRO = "pro"


@pytest.fixture
def app(tmp_path):
    app = Flask("shop", instance_path=str(tmp_path))
    app.schedule, app.got = Scheduler(app), []
    return app


def task_of(app, name="t"):
    return app.extensions["scheduler"].new_engine().tasks.find(name)


def taking(app, annotation):
    def function(value):
        app.got.append(value)

    if annotation is not None:
        function.__annotations__["value"] = annotation
    app.schedule.call(function).name("t").on_demand().parameters("value")


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (str, " $(id); 'x' ", " $(id); 'x' "),
        (int, " 42 ", 42),
        (int, -1, -1),
        (float, "1.5", 1.5),
        (float, 2, 2.0),
        (Decimal, "0.10", Decimal("0.10")),
        (Decimal, 0.1, Decimal("0.1")),
        (bool, "No", False),
        (bool, "on", True),
        (date, "2027-03-14", date(2027, 3, 14)),
        (date, date(2027, 3, 14), date(2027, 3, 14)),
        (datetime, "2027-03-14 09:30", datetime(2027, 3, 14, 9, 30)),
        (UUID, str(ID), ID),
        (Path, "/tmp/a b", Path("/tmp/a b")),
        (Literal["eu", "us"], "us", "us"),
        (Literal[1, 2], "2", 2),
        (Plan, "pro", Plan.PRO),
        (Plan, "PRO", Plan.PRO),
        (Plan, Plan.FREE, Plan.FREE),
        (int | None, "", None),
        (Optional[int], None, None),  # noqa: UP045
        (int | str, 3, 3),
        (Annotated[int, "a note"], "3", 3),
        ("list[date]", ["2027-03-14"], [date(2027, 3, 14)]),
        (list[int], "3", [3]),
        (dict, '{"a": [1]}', {"a": [1]}),
        (list[dict], [{"a": 1}], [{"a": 1}]),
        (None, 42, 42),
        (None, {"a": None}, {"a": None}),
    ],
)
def test_a_value_arrives_with_the_type_of_its_annotation(app, annotation, given, expected):
    taking(app, annotation)
    assert run_task(app, "t", params={"value": given}).succeeded
    assert app.got == [expected]
    assert type(app.got[0]) is type(expected)


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (str, 5, "text, not 5"),
        (str, None, "text, not None"),
        (int, "4.5", "a whole number"),
        (int, 4.5, "a whole number"),
        (int, True, "a whole number"),
        (int, "", "a whole number"),
        (float, "nan", "a number"),
        (Decimal, "1,5", "a number"),
        (bool, "maybe", "true or false"),
        (bool, 2, "true or false"),
        (date, "14/03/2027", "a date such as"),
        (date, datetime(2027, 3, 14, 9), "a date such as"),
        (Literal["eu", "us"], "asia", "one of eu, us, not 'asia'"),
        (Literal["eu", "us"], ["eu"], "one of eu, us"),
        (list[int], ["1", "x"], "a list, .* each a whole number"),
        (dict, "[]", "a JSON object"),
        (None, date(2027, 3, 14), "a value that JSON can hold"),
        (None, {1: "a"}, "a value that JSON can hold"),
        (list, "[" * 40 + "]" * 40, "nested more than 20"),
        (str, "\ud800", "valid Unicode"),
        (str, "x" * 9000, "too long"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_wrong_value_is_refused_by_name(app, annotation, given, expected):
    taking(app, annotation)
    with pytest.raises(InputError, match=f"parameter value .*{expected}"):
        run_task(app, "t", params={"value": given})
    assert app.got == []


def test_only_the_named_arguments_can_be_set_and_a_required_one_must_be(app):
    app.schedule.call(lambda user, force=False: None).name("t").on_demand().parameters("user")
    with pytest.raises(InputError, match="no parameter 'force'; it takes user"):
        run_task(app, "t", params={"user": 1, "force": True})
    with pytest.raises(InputError, match="needs the parameter user"):
        run_task(app, "t")


def test_a_value_replaces_what_the_definition_passes(app):
    def report(month, region="eu", *, limit=10, **rest):
        app.got.append((month, region, limit, rest, current_run.params))

    chain = app.schedule.call(partial(report, limit=5), 3, "us").name("t").daily()
    chain.parameters("month", "region", "limit", "extra")
    assert [each.default for each in task_of(app).parameters] == [3, "us", 5, None]
    run_task(app, "t")
    run_task(app, "t", params={"month": "4", "limit": "6", "extra": "x"})
    assert app.got == [
        (3, "us", 5, {}, {}),
        (4, "us", 6, {"extra": "x"}, {"month": 4, "limit": 6, "extra": "x"}),
    ]


def test_a_default_that_is_secret_or_no_json_is_not_shown_and_a_secret_value_is_hidden(app):
    def sync(dsn, window=timedelta(days=1), most=math.inf, options: dict = {"d": ID}): ...  # noqa: B006

    chain = app.schedule.call(sync, "postgresql://app:s3cretpw@db/x").name("t").daily()
    chain.parameters("dsn", "window", "most", "options")
    assert [each.default for each in task_of(app).parameters] == [None] * 4
    run = run_task(app, "t", params={"dsn": "postgresql://app:otherpw@db/y"})
    assert run.params == {"dsn": "***"}


def test_an_option_goes_by_any_of_its_names_and_a_variable_hides_its_default(app):
    @app.cli.command()
    @click.option("--count", "n", default=1, envvar="COUNT")
    def bill(n):
        app.got.append(n)

    app.schedule.command("bill").name("t").daily().parameters("--count")
    assert run_task(app, "t", params={"count": "5"}).params == {"n": 5}
    assert (app.got, task_of(app).parameters[0].default) == ([5], None)


def test_another_arguments_annotation_need_not_exist(app):
    def report(db: "OnlyForTypeCheckers" = None, days: "int" = 1): ...  # noqa: F821

    app.schedule.call(report).name("t").daily().parameters("days")
    assert task_of(app).parameters[0].type.kind == "integer"


def test_a_celery_task_takes_them_too(app):
    @Celery().task(bind=True)
    def export(self, days: int = 1, kind: str = "csv"):
        app.got.append((days, kind))

    app.schedule.job(export).name("t").daily().parameters("days")
    app.schedule.job(export.s(days=2, kind="pdf")).name("signed").daily().parameters("days")
    run_task(app, "t", params={"days": "3"})
    run_task(app, "signed", params={"days": "4"})
    assert app.got == [(3, "csv"), (4, "pdf")]


@pytest.mark.parametrize(
    ("chain", "error"),
    [
        ('exec("true").parameters("x")', "exec() takes none"),
        ('call(lambda days=1: 0).parameters("dyas")', "no argument 'dyas'; it has days"),
        ('call(lambda user: 0).parameters("user")', "user has no value for the task's own slots"),
        ('call(lambda a=1, /: 0).parameters("a")', "only by position"),
        ('call(for_app).parameters("app")', "app is a Flask, which a request cannot hold"),
        ('command("routes").parameters("colour")', "has no option 'colour'"),
        ("call(print).parameters()", "a parameter's name is missing"),
    ],
)
def test_a_parameter_that_could_never_be_set_makes_its_task_invalid(app, chain, error):
    def for_app(app: Flask = None): ...

    eval(f"app.schedule.{chain}.name('t').daily()")
    assert error in task_of(app).error


def test_a_groups_parameters_pass_over_its_programs(app):
    with app.schedule.group().daily().parameters("days"):
        app.schedule.exec("true").name("t")
    assert (task_of(app).error, task_of(app).parameters) == (None, ())


@pytest.fixture
def command(app):
    @app.cli.command("bill")
    @click.argument("shop")
    @click.option("--region", type=click.Choice(["eu", "us"], case_sensitive=False), default="eu")
    @click.option("--limit", type=click.IntRange(1, 99), default=10, help="At most so many.")
    @click.option("--dry-run", is_flag=True)
    @click.option("--day", type=click.DateTime(["%d.%m.%Y"]))
    @click.option("--tag", multiple=True)
    @click.option("--csv", "form", flag_value="csv", default=True)
    @click.option("--pdf", "form", flag_value="pdf")
    @click.option("--pin", type=int, hide_input=True)
    @click.option("--out", type=click.File("w", lazy=False))
    def bill(out, **options):
        app.got.append(options)
        assert options["limit"] != 13, f"pin {options['pin']} is wrong"

    chain = app.schedule.command("bill main --dry-run --limit 20 --tag a").name("t").daily()
    chain.parameters("shop, region, limit, --dry-run, day, tag, form, pin, out")
    return app


def test_a_commands_form_comes_from_click_and_from_its_line(command):
    found = {p.name: (p.type.kind, p.default) for p in task_of(command).parameters}
    assert found == {
        "shop": ("text", "main"),
        "region": ("choice", "eu"),
        "limit": ("integer", 20),
        "dry_run": ("flag", True),
        "day": ("date", None),
        "tag": ("text", ["a"]),
        "form": ("choice", None),
        "pin": ("integer", None),
        "out": ("text", None),
    }


def test_values_replace_those_on_a_commands_line_and_stay_data(command):
    given = {"shop": "--help; $(id)", "region": "US", "dry-run": "false", "tag": ["b", "-c"]}
    run = run_task(command, "t", params=given | {"day": "2027-03-14", "form": "pdf", "pin": "4711"})
    assert command.got == [
        {
            "shop": "--help; $(id)",
            "region": "us",
            "limit": 20,
            "dry_run": False,
            "day": datetime(2027, 3, 14),
            "tag": ("b", "-c"),
            "form": "pdf",
            "pin": 4711,
        }
    ]
    assert run.params["pin"] == "***"
    assert "4711" not in repr(run)
    run_task(command, "t", params={"day": "14.03.2027"})
    assert (command.got[1]["day"].day, command.got[1]["dry_run"]) == (14, True)


def test_clicks_own_checks_come_before_the_run_and_open_no_file(command, tmp_path):
    with pytest.raises(InputError, match=r"limit is not valid: 100 is not in the range"):
        run_task(command, "t", params={"limit": 100})
    with pytest.raises(InputError) as refusal:
        run_task(command, "t", params={"out": str(tmp_path / "out"), "pin": "s3cret"})
    assert str(refusal.value) == "The parameter pin must be a whole number."
    assert not (tmp_path / "out").exists()


def test_a_hidden_value_is_masked_in_the_reason(command):
    run = run_task(command, "t", params={"limit": 13, "pin": 4711})
    assert run.reason.startswith("AssertionError: pin *** is wrong")
    assert "pin *** is wrong" in run.output


def test_a_list_is_typed_item_by_item_or_as_json(command):
    pairs = [("tag", "a"), ("tag", '["b", "c"]'), ("tag", "[d")]
    assert params_from_pairs(task_of(command), pairs) == {"tag": ["a", "b", "c", "[d"]}
    assert params_from_pairs(task_of(command), [("tag", "")]) == {"tag": []}


def test_a_required_option_is_required_whatever_the_commands_help_is_called(app):
    @app.cli.command(context_settings={"help_option_names": ["-h"]})
    @click.option("--shop", required=True)
    def bill(shop): ...

    app.schedule.command("bill").name("t").on_demand().parameters("shop")
    with pytest.raises(InputError, match="needs the parameter shop"):
        run_task(app, "t")
