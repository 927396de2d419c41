"""What an app does to its streams, its logging and its errors holds in a run too."""

import gzip
import signal
import subprocess
import sys

import pytest

from tests.support.project import BIN

BOTH_WAYS = pytest.mark.parametrize("fork", ["true", "false"], ids=["forked", "fresh"])


@BOTH_WAYS
@pytest.mark.parametrize(
    "stream",
    [
        'codecs.getwriter("utf-8")(sys.stdout.detach())',
        'io.TextIOWrapper(sys.stdout.detach(), encoding="utf-8")',
        'io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")',
        'open(1, "w", encoding="utf-8", closefd=False)',
        'open(os.dup(1), "w", encoding="utf-8")',
    ],
)
def test_rewrapped_streams_lose_and_repeat_nothing(project, stream, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define(f"""
        import codecs, io, logging
        sys.stdout = {stream}
        logging.basicConfig(stream=sys.stdout, format="%(message)s")
        if "run" in sys.argv:
            print("booted")

        def work():
            print("é")
            logging.warning("logged")
            print("last", end="")
            os.kill(os.getpid(), 9)

        (schedule.call(work).name("t").hourly()
            .when(lambda: print("asked") or True).after(lambda: mark("hook") or print("hooked")))
    """)
    with (project.folder / "tick.log").open("a") as output:
        project.tick(stdout=output)
    assert project.output("t") == "é\nlogged\nlast"
    assert project.ledger() == ["hook"] and not project.runs()[0].notes
    printed = (project.folder / "tick.log").read_text().splitlines()
    assert [line for line in printed if " " not in line] == ["booted", "asked", "hooked"]


def test_a_handler_on_dev_stdout_writes_to_the_runs_log(project):
    project.define("""
        import logging
        logging.basicConfig(filename="/dev/stdout", format="%(message)s")
        schedule.call(logging.warning, "logged").name("t").hourly()
    """)
    project.tick(stdout=subprocess.DEVNULL)
    assert project.output("t") == "logged\n"


@pytest.mark.parametrize(
    ("setup", "first", "shown"),
    [
        ("", "", ["info", "module", "warning"]),
        ("", "app.logger.setLevel(20); logging.root.setLevel(40)", ["info", "module", "warning"]),
        ("app.logger.setLevel('WARNING')", "", ["warning"]),
        ("logging.basicConfig(level='WARNING')", "", ["warning"]),
        ("logging.basicConfig(level='INFO')", "", ["info", "module", "library", "warning"]),
        (
            "",
            "logging.basicConfig(level='DEBUG')",
            ["debug", "info", "module", "library", "warning"],
        ),
    ],
)
def test_the_apps_info_records_reach_the_log_unless_it_chose_a_level(project, setup, first, shown):
    project.define(f"""
        import logging
        {setup}

        @schedule.task().name("t").hourly()
        def work():
            {first}
            app.logger.debug(" debug")
            app.logger.info(" info")
            logging.getLogger("app.billing").info(" module")
            logging.getLogger("httpx").info(" library")
            app.logger.warning(" warning")
    """)
    project.tick()
    assert [line.split()[-1] for line in project.output("t").splitlines()] == shown


@BOTH_WAYS
def test_the_apps_other_handlers_get_no_more_records_than_from_a_shell(project, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define("""
        import logging
        app.logger.addHandler(logging.FileHandler(HERE / "ledger"))

        @schedule.task().name("t").hourly().after(lambda: app.logger.info("from the hook"))
        def work():
            app.logger.addHandler(logging.FileHandler(HERE / "ledger"))
            app.logger.info("i")
            app.logger.error("e")
    """)
    assert "from the hook" in project.tick().stdout
    assert project.ledger() == ["e", "e"]
    assert [line[-1] for line in project.output("t").splitlines()] == ["i", "e"]


@BOTH_WAYS
def test_sentry_gets_each_error_of_a_task_command_hook_or_condition_once(project, http, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define(f"""
        import sentry_sdk
        sentry_sdk.init(
            "http://key@127.0.0.1:{http.port}/1",
            auto_enabling_integrations=False,
            shutdown_timeout=60,
            _experiments={{"transport_compression_algo": "gzip"}},
        )

        def fail(word):
            raise ConnectionError(word.upper())

        @app.cli.command()
        def sync():
            fail("in-command")

        schedule.defaults().hourly()
        schedule.call(fail, "in-call").name("t").after(lambda: fail("in-hook"))
        schedule.command("sync")
        schedule.exec("true").when(lambda: fail("in-condition"))
    """)
    project.tick()
    events = [gzip.decompress(request.body).decode() for request in http.requests]
    for word in ("IN-CALL", "IN-COMMAND", "IN-HOOK", "IN-CONDITION"):
        assert sum(f'"value":"{word}"' in event for event in events) == 1, word
    assert "ConnectionError: IN-CALL\n" in project.output("t")


@BOTH_WAYS
@pytest.mark.parametrize("work", ["call(work)", "command('job')", "call(awaits)"])
def test_a_run_that_is_stopped_cleans_up_first(project, work, fork):
    project.env |= {"SCHEDULE_FORK": fork, "SCHEDULE_STOP_GRACE": "1m"}
    project.define(f"""
        import asyncio, atexit
        from flask import g

        app.teardown_appcontext(lambda error: "used" in g and mark("teardown", bool(error)))

        def work():
            g.used = atexit.register(mark, "atexit")
            try:
                linger()
            except Exception:
                mark("swallowed")
            finally:
                mark("finally")

        async def awaits():
            work()

        app.cli.command("job")(work)
        schedule.{work}.name("t").hourly()
    """)
    tick = project.spawn("run")
    project.lingering()
    project.cli("stop", "t")
    assert tick.wait() == 0
    assert project.ledger()[1:] == ["finally", "teardown True", "atexit"]
    assert project.statuses() == ["stopped"]


def test_a_task_and_a_hook_that_time_out_clean_up_first(project):
    project.env |= {"SCHEDULE_HOOK_TIMEOUT": "10h", "SCHEDULE_STOP_GRACE": "1000h"}
    project.define("""
        def hang(word):
            try:
                linger()
            finally:
                mark(word)

        schedule.call(hang, "task").name("t").hourly().timeout("1m").after(lambda: hang("hook"))
    """)
    tick = project.spawn("run")
    project.lingering()
    project.skip_minutes(1, until=lambda: "task" in project.ledger())
    project.lingering(2)
    project.skip_minutes(10 * 60, until=lambda: tick.poll() is not None)
    (run,) = project.runs()
    assert (tick.returncode, run.status) == (0, "timed_out")
    assert project.ledger()[1::2] == ["task", "hook"]
    assert "gave no answer within 10 h" in run.notes[0]


def test_sigterm_from_elsewhere_still_reads_as_that_signal_and_an_own_handler_is_kept(project):
    project.define("""
        import signal
        schedule.defaults().hourly()
        schedule.call(signal.raise_signal, signal.SIGTERM).name("t")
        if os.environ.get("HANDLES"):
            signal.signal(signal.SIGTERM, lambda *_: print("handled"))
    """)
    project.tick()
    assert project.runs()[0].reason.startswith(f"killed by signal {signal.SIGTERM:d}")
    project.tick("04:00", env={"HANDLES": "1"})
    assert project.output("t") == "handled\n"


@BOTH_WAYS
def test_a_clean_exit_gives_teardown_functions_no_error(project, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define("""
        from flask import g
        app.teardown_appcontext(lambda error: "used" in g and mark(g.used, error))

        @app.cli.command()
        def returns():
            g.used = "command"

        with schedule.group().hourly().in_sequence():
            schedule.command("returns")
            schedule.call(lambda: setattr(g, "used", "call") or sys.exit(0)).name("exits")
    """)
    project.tick()
    assert project.ledger() == ["command None", "call None"]


@BOTH_WAYS
def test_the_programs_of_the_virtual_environment_are_found_on_crons_path(project, fork):
    project.env |= {"SCHEDULE_FORK": fork, "PATH": "/usr/bin:/bin"}
    project.define("""
        import shutil
        schedule.defaults().hourly()
        schedule.exec(["honcho", "version"])
        schedule.call(lambda: mark(shutil.which("honcho"))).name("call")
        schedule.call(lambda: mark(shutil.which("honcho"))).name("own").env(PATH="/nowhere")
    """)
    project.tick()
    assert project.statuses() == ["succeeded"] * 3
    assert sorted(project.ledger()) == [str(BIN / "honcho"), "None"]


def test_a_hook_may_be_annotated_with_names_that_only_a_type_checker_sees(project):
    # Before Python 3.14 such an annotation has to be quoted.
    annotation = "Run" if sys.version_info >= (3, 14) else "'Run'"
    project.define(f"""
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from scheduler_core import Run

        def report(run: {annotation}) -> {annotation}:
            mark(run.status)

        schedule.exec("true").hourly().after(report)
    """)
    project.tick()
    assert project.ledger() == ["succeeded"]


def test_work_that_a_decorator_hides_is_done_or_the_run_fails(project):
    project.define("""
        import asyncio, contextlib, functools

        def passing(function):
            return functools.wraps(function)(lambda: function())

        def awaiting(function):
            return functools.wraps(function)(lambda: asyncio.run(function()))

        async def work():
            mark("worked")

        def steps():
            yield mark("stepped")

        app.cli.command("awaited")(awaiting(work))
        app.cli.command("dropped")(passing(work))
        app.cli.command("lazy")(passing(steps))
        plain, unawaited = click.Command("plain"), click.Command("work", callback=work)
        app.cli.add_command(click.Group("chain", [plain, unawaited], chain=True))
        app.cli.add_command(click.Group("logs", [unawaited], result_callback=str))
        app.cli.add_command(click.Group("runs", [unawaited], result_callback=asyncio.run))
        schedule.defaults().hourly()
        for name in ("awaited", "runs work", "dropped", "lazy", "chain plain work", "logs work"):
            schedule.command(name)
        schedule.call(contextlib.contextmanager(steps)).name("manager")
    """)
    project.tick()
    assert project.statuses() == ["succeeded"] * 2 + ["failed"] * 5
    assert project.ledger() == ["worked"] * 2
    assert "nothing awaits" in project.output("dropped")
    assert "generator" in project.output("lazy") and "generator" in project.output("manager")
