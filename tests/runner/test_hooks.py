"""Hooks, pings, mailed output and signals."""

import socket

import pytest

from tests.support.waiting import wait_until


@pytest.mark.parametrize("fork", ["true", "false"])
def test_hooks_come_in_order_and_take_the_run_or_nothing(project, fork):
    project.env["SCHEDULE_FORK"] = fork
    project.define("""
        from flask import current_app

        async def after(run):
            mark("after", run.status, run.exit_code, run.output.strip(), current_app.name)

        (schedule.exec("echo task | tee -a ledger; exit 3").hourly()
            .before(lambda word="before": mark(word))
            .on_success(lambda: mark("success"))
            .after(after)
            .on_failure(lambda run: mark("failure", run.name)))
    """)
    project.tick()
    assert project.ledger() == ["before", "task", "after failed 3 task app", "failure echo"]


def test_a_failing_or_hanging_hook_ping_or_mail_server_is_only_noted(project, http):
    project.env["SCHEDULE_HOOK_TIMEOUT"] = "10m"
    with socket.create_server(("127.0.0.1", 0)) as mute:
        project.env["SCHEDULE_MAIL_URL"] = f"smtp://127.0.0.1:{mute.getsockname()[1]}"
        project.define(f"""
            def task(name):
                return schedule.exec("echo hello").name(name).hourly()

            task("raises").before(lambda: 1 / 0).after(sys.exit).after(lambda: mark("on"))
            task("hangs").after(linger)
            task("ping").then_ping("{http.url}/broken/secret")
            task("slow ping").ping_before("{http.url}/hang")
            task("mail").email_output_to("ops@example.com")
        """)
        tick = project.spawn("run")
        mute.settimeout(60)
        with mute.accept()[0]:
            pid = project.lingering()
            wait_until(lambda: "on" in project.ledger() and len(http.requests) == 2)
            wait_until(lambda: project.runs("ping")[0].notes)
            project.skip_minutes(10, until=lambda: tick.poll() is not None)
    assert tick.returncode == 0
    assert project.statuses() == ["succeeded"] * 5
    assert sorted(project.ledger()) == ["on", f"pid {pid}"]
    notes = {run.name: run.notes for run in project.runs()}
    assert "before hook <lambda> failed: ZeroDivisionError" in notes["raises"][0]
    assert "SystemExit" in notes["raises"][1]
    assert notes["ping"] == ["The ping to 127.0.0.1 failed: the server answered HTTP 500"]
    for name in ("hangs", "slow ping", "mail"):
        assert notes[name][0].endswith("gave no answer within 10 min")
    printed = "".join(tick.communicate())
    assert "HTTP 500" in printed and "secret" not in printed


def test_pings_follow_the_outcome(project, http):
    project.define(f"""
        for name in ("true", "false"):
            url = "{http.url}/" + name
            (schedule.exec(name).hourly().in_sequence().ping_before(url + "/start")
                .then_ping(url + "/end").ping_on_success(url + "/ok")
                .ping_on_failure(url + "/fail"))
    """)
    project.tick()
    paths = [request.path for request in http.requests]
    assert [path for path in paths if "true" in path] == ["/true/start", "/true/end", "/true/ok"]
    assert [path for path in paths if "false" in path] == [
        "/false/start",
        "/false/end",
        "/false/fail",
    ]


@pytest.mark.parametrize("settings", ["url", "keys"])
def test_mail_holds_this_runs_output_only(project, smtp, settings):
    project.env |= {
        "url": {"SCHEDULE_MAIL_URL": f"smtp://127.0.0.1:{smtp.port}?from=cron@example.com"},
        "keys": {
            "MAIL_SERVER": "127.0.0.1",
            "MAIL_PORT": str(smtp.port),
            "MAIL_USE_TLS": "False",
            "MAIL_DEFAULT_SENDER": "cron@example.com",
        },
    }[settings]
    project.define("""
        schedule.defaults().every_minute()
        (schedule.exec('echo "سلام <b> $SCHEDULE_SLOT"').name("گزارش").append_output_to("all.log")
            .email_output_to(["a@example.com", "b@example.com"]))
        schedule.exec("true").email_output_to("silent@example.com")
        schedule.exec("echo fine").email_output_on_failure("fine@example.com")
        schedule.exec("false").daily_at("03:01").email_output_on_failure("ops@example.com")
    """)
    project.tick()
    project.tick("03:01")
    failure, first, second = sorted(smtp.inbox, key=lambda mail: mail.get_content())
    assert (failure["To"], failure["Subject"]) == ("ops@example.com", "false failed on web-1")
    assert (first["From"], first["To"]) == ("cron@example.com", "a@example.com, b@example.com")
    assert second["Subject"] == "گزارش succeeded on web-1"
    assert second.get_content().strip() == "سلام <b> 2027-03-01T03:01:00+00:00"


def test_a_password_is_not_sent_to_a_mail_server_without_tls(project, smtp):
    project.env["SCHEDULE_MAIL_URL"] = f"smtp://ops:hunter2@127.0.0.1:{smtp.port}"
    project.define('schedule.exec("echo hi").hourly().email_output_to("ops@example.com")')
    project.tick()
    assert "STARTTLS" in project.runs()[0].notes[0]
    assert smtp.inbox == []


def test_a_suppressed_mail_is_noted_on_the_run_and_by_doctor(project, smtp):
    project.define(f"""
        app.config.update(TESTING=True, MAIL_SERVER="127.0.0.1", MAIL_PORT={smtp.port})
        schedule.exec("echo hi").hourly().email_output_to("ops@example.com")
    """)
    project.tick()
    assert "suppressed, because TESTING is on" in project.runs()[0].notes[0]
    assert smtp.inbox == []
    assert "mail_suppressed" in [each["code"] for each in project.json("doctor", code=None)]


def test_signals_are_sent_outside_the_supervisor_and_one_receiver_cannot_stop_another(project):
    project.define("""
        import scheduler_core

        TICK = os.getpid()
        for name in ("starting", "finished", "failed", "skipped"):
            def receiver(sender, run, name=name):
                mark(run.name, name, sender is app, os.getpid() != TICK)
            getattr(scheduler_core, f"task_{name}").connect(receiver, weak=False)
        scheduler_core.task_failed.connect(lambda sender, run: 1 / 0, weak=False)

        schedule.exec("true").hourly()
        schedule.exec("false").hourly()
        schedule.exec("date").hourly().skip(True)
    """)
    project.tick()
    assert sorted(line.removesuffix(" True True") for line in project.ledger()) == [
        "date skipped",
        "false failed",
        "false finished",
        "false starting",
        "true finished",
        "true starting",
    ]
    assert "A receiver of task_failed failed" in project.runs("false")[0].notes[0]
