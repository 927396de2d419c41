from scheduler_core.runner.steps import Reporter
from scheduler_core.scheduling.tick import run_tick
from tests.support.project import instant
from tests.support.selections import only_on
from tests.support.ticking import minutes, ticks
from tests.support.waiting import wait_until

WORK = """
    from scheduler_core import current_run

    def work():
        if (HERE / f"hold {current_run.name}").exists():
            linger()
        assert not (HERE / f"break {current_run.name}").exists()
        mark(current_run.name, f"{current_run.slot:%d %H:%M}")

    def task(name):
        return schedule.call(work).name(name)
"""


def done(project):
    return [line for line in project.ledger() if not line.startswith("pid")]


def test_a_chain_runs_in_order_within_one_tick_whatever_its_options(project):
    project.define(f"""{WORK}
    task("mail").depends_on("send").when(lambda: "send" in (HERE / "ledger").read_text())
    task("send").depends_on("create").in_sequence()
    task("tidy").hourly().in_sequence().depends_on("mail")
    task("last").hourly().in_sequence()
    task("create").hourly().when(lambda: True)
    """)
    ticks(project, "03:00")
    assert [line.split()[0] for line in done(project)] == ["create", "send", "mail", "tidy", "last"]


def test_a_failure_skips_all_that_follow_and_names_the_task(alerted, webhook):
    project = alerted
    project.define(f"""{WORK}
    task("create").hourly()
    task("send").depends_on("create")
    task("mail").depends_on("send")
    task("off").hourly().when(False)
    task("quiet").depends_on("off")
    """)
    project.release("break create")
    ticks(project, "03:00")
    assert {run.name: run.reason for run in project.runs() if run.name in ("send", "mail")} == {
        "send": "it needs create for 2027-03-01 03:00 UTC, which failed",
        "mail": "it needs send for 2027-03-01 03:00 UTC, which was skipped",
    }
    assert done(project) == []
    alerts = " ".join(message["message"] for message in webhook.taken())
    assert "send is skipped" in alerts
    assert "quiet" not in alerts
    (why,) = project.json("why", "send")
    assert (why["cause"], why["fix"]["task"]) == ("dependency", "create")
    assert "which failed" in project.cli("test", "send", "--slot", "03:00", code=1).stderr
    project.cli("test", "send", "--slot", "03:00", "--ignore-dependencies")
    assert done(project) == ["send 01 03:00"]


def test_it_waits_across_hosts_zones_and_frequencies(each_database):
    project = each_database
    project.define(f"""{WORK}
    task("rates").daily_at("12:00").timezone("Asia/Tokyo").run_in_background()
    task("prices").every_minute().depends_on("rates").without_overlapping()
    """)
    project.release("hold rates")
    project.tick("03:00")
    project.lingering()
    ticks(project, "03:01", hosts=["web-2"])
    assert [run.waits_for for run in project.runs("prices")] == ["dependency"] * 2
    (why,) = project.json("why", "prices")
    assert why["sentence"].endswith("depends on: it needs rates for 2027-03-01 03:00 UTC.")
    project.release()
    wait_until(lambda: project.statuses("prices") == ["succeeded"] * 2)
    assert done(project) == ["rates 01 12:00", "prices 01 03:00", "prices 01 03:01"]


def test_it_waits_for_a_slot_that_is_owed_and_not_for_one_that_is_missed(project):
    project.define(f"""{WORK}
    task("digest").daily_at("07:00").depends_on("caught")
    task("other").daily_at("07:00").depends_on("missed")
    task("caught").daily_at("01:00").catch_up()
    task("missed").daily_at("01:00")
    task("follows").depends_on("caught")
    """)
    ticks(project, "00:00", "07:00")
    assert done(project)[0] == "caught 01 01:00"
    assert sorted(done(project)[1:]) == ["digest 01 07:00", "follows 01 01:00"]
    assert project.runs("other")[0].reason.endswith("01:00 UTC, which was missed")


def test_another_host_may_still_run_the_slot_that_this_one_skipped(project):
    project.define(f"""{WORK}
    task("create").hourly().when(lambda: os.environ["SCHEDULE_HOST"] == "web-2")
    task("send").depends_on("create")
    """)
    ticks(project, "02:59", "03:00", hosts=["web-1", "web-2"])
    assert done(project) == ["create 01 03:00", "send 01 03:00"]


def test_it_does_not_wait_for_ever_or_pile_up(project):
    project.define(f"""{WORK}
    task("create").monthly_on(1, "03:00")
    task("send").depends_on("create")
    task("often").cron("* 3 1 * *").depends_on("create").max_instances(2)
    """)
    project.release("hold create")
    project.spawn("run")
    project.lingering()
    ticks(project, *minutes("03:01", 2))
    assert project.statuses("often") == ["missed", "queued", "queued"]
    ticks(project, "2027-03-02 03:05")
    assert project.runs("send")[0].reason.endswith("which had not ended after 1 d")
    assert [run.name for run in project.runs() if run.is_live] == ["create"]


def test_a_backfill_waits_for_that_of_its_upstream(project):
    project.define(f"""{WORK}
    task("send").depends_on("create")
    task("create").hourly_at(30)
    """)
    for name in ("send", "create"):
        project.cli("backfill", name, "--from", "00:00", "--to", "02:00")
    ticks(project, "03:01")
    assert len(done(project)) == 4
    for slot in ("01 00:30", "01 01:30"):
        assert done(project).index(f"create {slot}") < done(project).index(f"send {slot}")


@only_on("postgresql", "mariadb")
def test_the_latest_slot_of_a_rare_task_outlasts_pruning(each_database):
    project = each_database
    project.env["SCHEDULE_KEEP_RUNS"] = "1"
    project.define(f"""{WORK}
    task("rates").monthly_on(1, "03:00")
    task("prices").daily_at("04:00").depends_on("rates")
    """)
    ticks(project, "03:00")
    for time in ("03:10", "03:11"):
        project.cli("run-later", "rates", "--at", time)
    ticks(project, "03:20", "03:59")
    project.cli("prune")
    assert [run.trigger for run in project.runs("rates")] == ["schedule", "one_off"]
    ticks(project, "04:00")
    assert done(project)[-1] == "prices 01 04:00"


def test_a_repeat_of_the_upstream_holds_back_only_a_backfill(project):
    project.define(f"""{WORK}
    task("rates").hourly()
    task("prices").hourly_at(2).depends_on("rates")
    """)
    ticks(project, "03:00")
    project.release("hold rates")
    project.cli("backfill", "rates", "--from", "02:00", "--to", "03:00", "--all")
    project.set_time("03:02")
    project.spawn("run")
    wait_until(lambda: project.statuses("prices") == ["succeeded"])


def test_a_slot_that_a_new_schedule_moved_into_the_past_is_the_latest(project):
    for hour, times in ((6, ["06:00", "2027-03-02 04:59"]), (4, ["2027-03-02 05:00"])):
        project.define(f"""{WORK}
    task("create").daily_at({hour})
    task("digest").daily_at(7).tuesdays().depends_on("create")
        """)
        ticks(project, *times)
    ticks(project, "2027-03-02 07:00")
    assert project.runs("digest")[0].reason.endswith("03-02 04:00 UTC, which was missed")


def test_a_switch_and_an_interrupt_do_not_let_a_request_past_its_upstream(project):
    project.define(f"""{WORK}
    task("create").hourly()
    task("send").on_demand().depends_on("create")
    """)
    project.release("hold create")
    project.release("break create")
    project.cli("run-later", "send", "--at", "now")
    first = project.spawn("run")
    project.lingering()
    project.cli("pause", "--for", "90s")
    ticks(project, "03:01")
    project.release()
    first.wait(60)
    assert project.runs("send")[0].waits_for == "switch"
    # An interrupt that comes while this tick boots.
    project.set_time("03:02:30")
    project.cli("interrupt")
    project.hold_time("03:02:40")
    engine = project.load_app().extensions["scheduler"].engine()
    run_tick(engine, Reporter(), started=instant("03:02:20"))
    engine.store.close()
    assert project.statuses("send") == ["queued"]
    ticks(project, "03:03")
    assert (project.runs("send")[0].cause, done(project)) == ("dependency", [])


def test_slots_that_have_waited_in_a_lane_too_do_not_skip_each_other(project):
    project.define(f"""{WORK}
    task("up").hourly()
    with schedule.group().every_minute().depends_on("up").in_sequence():
        task("first")
        task("second").without_overlapping()
    """)
    project.release("hold up")
    tick = project.spawn("run")
    project.lingering()
    ticks(project, "03:01", "03:02")
    project.release()
    tick.wait(60)
    ticks(project, "03:02")
    assert project.statuses("second") == ["succeeded"] * 3


def test_only_the_slots_whose_upstream_has_succeeded_are_offered(project):
    project.define(f"""{WORK}
    task("up").every_minute().when(lambda: current_run.slot.minute == 7)
    task("down").depends_on("up")
    """)
    project.cli("backfill", "up", "--from", "02:00", "--to", "02:24")
    ticks(project, "03:01")
    assert "test down --slot 2027-03-01T02:07" in project.cli("backfills", "1").stdout
