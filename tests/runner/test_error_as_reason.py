"""What a Python task raised is its run's reason."""

import pytest

from scheduler_core.access.tokens import add_token
from scheduler_core.testing import run_task
from tests.support.dashboard import LET_IN, SHELL, Client

RAISING = r"""
    from subprocess import CalledProcessError

    app.config["GATEWAY_PASSWORD"] = "hunter2"
    app.config["CHAT_WEBHOOK_URL"] = "https://chat.invalid/services/T01/B02/abcdefghijklmnop123"

    def fail(error):
        raise error

    class Unprintable(Exception):
        def __str__(self):
            raise ValueError

    @app.cli.command()
    def refuses():
        raise click.ClickException("no such tenant")

    @app.cli.command()
    def crashes():
        {}["tenant"]

    def handles_it():
        try:
            1 / 0
        except ZeroDivisionError:
            sys.exit(4)

    def query():
        import sqlalchemy
        statement = sqlalchemy.text("select * from absent where card = :card")
        sqlalchemy.create_engine("sqlite://").connect().execute(statement, {"card": "4111"})

    with schedule.group().every_minute():
        for name, error in {
            "plain": ConnectionError("gateway said 503"),
            "bare": TimeoutError(),
            "lines": ValueError("one\n  \x1b[31mtwo\x1b[0m\0 {three} \ud800 é"),
            "long": ValueError("x" * 10**6),
            "secret": OSError("hunter2 at smtp://me:s3cr3t@mail"),
            "webhook": OSError("no answer for /services/T01/B02/abcdefghijklmnop123"),
            "header": OSError("X-Api-Key: abcdef123 is an invalid token: expired"),
            "program": CalledProcessError(7, ["/bin/curl", "-u", "me:swordfish"]),
            "group": ExceptionGroup("in a task group", [KeyError(7)]),
            "unprintable": Unprintable(),
            "exits": SystemExit("the disk is gone"),
        }.items():
            schedule.call(fail, error).name(name)
        schedule.call(handles_it).name("handles it")
        schedule.call(query).name("query")
        schedule.command("refuses")
        schedule.command("crashes")
"""
REASONS = {
    "plain": "ConnectionError: gateway said 503",
    "bare": "TimeoutError",
    "lines": "ValueError: one two {three} ? é",
    "long": f"ValueError: {'x' * 500}…",
    "secret": "OSError: *** at smtp://me:***@mail",
    "webhook": "OSError: no answer for ***",
    "header": "OSError: X-Api-Key: *** is an invalid token: expired",
    "program": "CalledProcessError: Command 'curl …' returned non-zero exit status 7.",
    "group": "KeyError: 7",
    "unprintable": "Unprintable",
    "exits": "SystemExit: the disk is gone",
    "handles it": "exit code 4",
    "query": "OperationalError: (sqlite3.OperationalError) no such table: absent",
    "refuses": "ClickException: no such tenant",
    "crashes": "KeyError: 'tenant'",
}


def test_each_kind_of_error_has_its_line_and_leaves_no_file(project):
    project.define(RAISING)
    project.tick(code=None)
    assert {run.name: run.reason for run in project.runs()} == REASONS
    assert not list(project.folder.glob("instance/spool-*/*"))


def test_an_apps_own_test_gets_the_same_reason(project):
    project.define(RAISING)
    app = project.load_app()
    assert {name: run_task(app, name).reason for name in REASONS} == REASONS


@pytest.mark.parametrize("forks", ["true", "false"])
def test_it_is_on_the_row_in_history_in_the_api_and_in_the_alert(alerted, webhook, forks):
    alerted.env["SCHEDULE_FORK"] = forks
    alerted.define(f"""
@schedule.task().name("charge").every_minute().retry(1, "0s")
def charge():
    raise ConnectionError("gateway said 50" + os.environ["SCHEDULE_ATTEMPT"])
{LET_IN}""")
    alerted.tick(code=None)
    line = "ConnectionError: gateway said 502"
    assert alerted.runs()[0].attempts == ["ConnectionError: gateway said 501"]
    assert line in alerted.cli("history").stdout
    assert line in webhook.taken()[0]["message"]

    client = Client(alerted.load_app())
    client.act("/switch", to="disable", name="charge")
    assert f"{line} · Disabled by ops" in client.read()
    bearer = {"Authorization": f"Bearer {add_token(client.engine, 'ci', 'viewer', SHELL)}"}
    assert client.get("/api/runs", bearer).json[0]["reason"] == line
    assert client.get("/api/tasks", bearer).json[0]["last_reason"] == line
    client.engine.store.close()


def test_an_earlier_attempts_error_is_not_given_to_a_later_one(project):
    project.define("""
        @schedule.task().name("flaky").daily().retry(1, "0s")
        def flaky():
            if os.environ["SCHEDULE_ATTEMPT"] == "1":
                raise KeyError("first")
            os._exit(3)
    """)
    project.cli("test", "flaky", code=1)
    assert project.runs()[0].reason == "exit code 3"
