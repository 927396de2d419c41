"""Destinations with limits that Apprise does not know, and destinations that are down."""

import re
from datetime import timedelta
from itertools import chain
from types import SimpleNamespace

import pytest

from scheduler_core.alerts.retries import SendAttempt
from scheduler_core.alerts.size_limits import fit_and_send
from scheduler_core.store.outbox import Alert
from tests.support.selections import only_on
from tests.support.ticking import minutes, ticks

SETTINGS = SimpleNamespace(
    environment="production",
    public_url="https://shop.example.com/schedule",
    hook_timeout=timedelta(seconds=60),
)


def deliver(url, names, reason="exit code 1", **earlier):
    alerts = [Alert("failed", f"{n} failed", f"{n} failed: {reason}.", "/runs/1", n) for n in names]
    return deliver_alerts(url, dict(zip(names, alerts, strict=True)), **earlier)


def deliver_alerts(url, alerts, tries=0, fault=None):
    def send_here(group):
        yield None
        return fit_and_send(SimpleNamespace(settings=SETTINGS), url, group)

    def steps():
        failure = yield from delivery.run(tries, fault)
        delivery.error, delivery.fault = failure[:2] if failure else (None, None)

    delivery = SendAttempt(SETTINGS, alerts, send_here)
    list(steps())
    return delivery


def jobs(count):
    return [f"job-{number}" for number in range(count)]


def bodies(webhook):
    return "\n".join(message["message"] for message in webhook.taken())


def findings(project):
    return {each["code"]: each for each in project.json("doctor", code=None)}


@pytest.mark.parametrize(("count", "limit"), [(20, 1000), (20, 260), (1200, 1000), (1200, 260)])
def test_too_large_a_message_comes_in_a_few_parts_that_name_or_count_all(webhook, count, limit):
    webhook.http.refuse = lambda body: len(body) > limit and 413
    delivery = deliver(webhook.url(), jobs(count))
    assert (delivery.error, delivery.given_up, delivery.sent) == (None, [], jobs(count))
    named = re.findall(r"job-\d+", bodies(webhook))
    counted = re.findall(r"And ([\d,]+) more", bodies(webhook))
    assert named and named == jobs(len(named))
    assert len(named) + sum(int(each.replace(",", "")) for each in counted) == count
    assert len(webhook.taken()) <= 9


@pytest.mark.parametrize("refused", [b"xxx", b"https://"])
def test_an_alert_comes_without_the_cause_or_link_that_is_refused(webhook, refused):
    webhook.http.refuse = lambda body: refused in body and 400
    assert deliver(webhook.url(), ["report"], "x" * 2500).sent == ["report"]
    assert webhook.titles() == ["report failed"]


@pytest.mark.parametrize(("status", "tries"), [(400, 0), (403, 2), (404, 2), (500, 2), (502, 4)])
def test_a_refused_alert_is_counted_and_takes_no_other_with_it(webhook, status, tries):
    webhook.http.refuse = lambda body: b"poison" in body and status
    delivery = deliver(webhook.url(), ["a", "poison", "b", "c"], tries=tries)
    assert (delivery.error, delivery.sent) == (None, ["a", "b", "c"])
    ((ids, cause),) = delivery.given_up
    assert (ids, f"error={status}" in cause) == (["poison"], True)
    assert "1 failed. The details were refused." in bodies(webhook)


@pytest.mark.parametrize(("status", "most"), [(400, 18), (401, 11), (429, 8), (503, 11)])
def test_a_destination_that_takes_nothing_loses_nothing_and_is_not_flooded(webhook, status, most):
    webhook.http.status, fault = status, None
    for tries in range(8):
        delivery = deliver(webhook.url(), jobs(17), tries=tries, fault=fault)
        assert delivery.waiting == jobs(17)
        fault = delivery.fault
    assert 8 <= len(webhook.http.requests) <= most


def test_too_large_a_message_after_an_outage_comes_in_parts_at_once(webhook):
    webhook.http.refuse = lambda body: len(body) > 1000 and 413
    assert deliver(webhook.url(), jobs(16), tries=1, fault="destination").sent == jobs(16)
    assert webhook.titles() == [f"Scheduled tasks: {count} failed" for count in (8, 8)]


@pytest.mark.parametrize("status", [429, 500])
def test_what_is_left_waits_when_the_destination_fails_between_parts(webhook, status):
    webhook.http.refuse = lambda body: status if webhook.taken() else len(body) > 1000 and 413
    delivery = deliver(webhook.url(), jobs(16))
    assert delivery.error
    assert (delivery.sent, delivery.waiting) == (jobs(8), jobs(16)[8:])


SLOW = "is running far longer than usual"


def backlog(history, others):
    """What happened to `backup`. The failures of other tasks come at the dots."""
    failures = [(name, "failed") for name in ["backup db", *jobs(others)]]
    events = chain(*(failures if words == "..." else [("backup", words)] for words in history))
    return {
        number: Alert(
            words.replace(SLOW, "slow"), f"{name} {words}", f"{name} {words}.", "/runs/1", name
        )
        for number, (name, words) in enumerate(events)
    }


def said_of_backup(webhook):
    return re.findall(f"backup (failed|recovered|{SLOW})", bodies(webhook))


@pytest.mark.parametrize(
    ("others", "limit"), [(15, 260), (17, 1000), (18, 1000), (18, 100_000), (40, 1000)]
)
@pytest.mark.parametrize(
    ("history", "state"),
    [
        (("failed", "recovered", "failed", "..."), "failed"),
        (("failed", "recovered", "...", "failed"), "failed"),
        (("failed", "...", "recovered"), "recovered"),
        ((SLOW, "...", "failed"), "failed"),
    ],
)
def test_the_last_word_about_a_task_is_its_latest_state(webhook, history, state, others, limit):
    webhook.http.refuse = lambda body: len(body) > limit and 413
    alerts = backlog(history, others)
    assert sorted(deliver_alerts(webhook.url(), alerts).sent) == list(alerts)
    may_go_unnamed = others == 40 or limit == 260
    assert said_of_backup(webhook)[-1:] in ([state], *[[]] * may_go_unnamed)
    assert "backup db failed" in bodies(webhook)


def test_an_overtaken_recovery_is_not_left_for_the_next_try(webhook):
    def refuse(body):
        return 429 if said_of_backup(webhook) else len(body) > 1000 and 413

    webhook.http.refuse = refuse
    alerts = backlog(("failed", "recovered", "failed", "..."), 18)
    left = deliver_alerts(webhook.url(), alerts).waiting
    webhook.http.refuse = lambda body: None
    deliver_alerts(webhook.url(), {each: alerts[each] for each in left})
    assert said_of_backup(webhook)[-1] == "failed"


@pytest.mark.parametrize("reply", ["552 5.2.2 Mailbox full", "552 5.2.3 Too big", "550 Unknown"])
def test_a_refused_recipient_costs_the_others_one_mail_a_try(smtp, reply):
    smtp.refuse_to = lambda address: address.startswith("b@") and reply
    url = f"mailto://127.0.0.1:{smtp.port}?from=cron@example.com&to=a@example.com,b@example.com"
    fault = None
    for tries in range(3):
        delivery = deliver(url, jobs(17), tries=tries, fault=fault)
        assert reply in delivery.error
        fault = delivery.fault
    assert smtp.recipients == [["a@example.com"]] * 3


def two_topics(webhook):
    return f"ntfy://127.0.0.1:{webhook.http.port}/good/picky?mode=private"


def taken_by(topic, webhook):
    return [each["message"] for each in webhook.taken("/") if each["topic"] == topic]


def test_a_target_that_takes_nothing_does_not_flood_the_other(webhook):
    webhook.http.refuse = lambda body: b"picky" in body and 400
    fault, counts = None, []
    for tries in range(4):
        webhook.http.requests.clear()
        delivery = deliver(two_topics(webhook), jobs(17), tries=tries, fault=fault)
        assert delivery.waiting == jobs(17)
        fault = delivery.fault
        counts.append(len(taken_by("good", webhook)))
    assert counts == [2, 1, 2, 1]


def test_a_target_with_a_limit_gets_one_short_message_and_no_parts(webhook):
    webhook.http.refuse = lambda body: b"picky" in body and len(body) > 700 and 413
    assert deliver(two_topics(webhook), jobs(40)).sent == jobs(40)
    assert "job-0 failed" in taken_by("picky", webhook)[-1]
    assert len(taken_by("good", webhook)) == 3


def test_a_mail_server_that_refuses_one_alert(smtp):
    smtp.refuse = lambda content: b"poison" in content and "554 5.7.1 Looks like spam"
    url = f"mailto://127.0.0.1:{smtp.port}?from=cron@example.com&to=ops@example.com"
    assert deliver(url, ["poison", "report"]).sent == ["report"]
    assert [m["Subject"] for m in smtp.inbox] == ["Scheduled tasks: 1 failed", "report failed"]


def test_seventeen_failures_and_the_next_pass_a_limit_of_2000(alerted, webhook):
    webhook.http.refuse = lambda body: len(body) > 2000 and 400
    alerted.env["SCHEDULE_PUBLIC_URL"] = SETTINGS.public_url
    alerted.define("""
        for number in range(17):
            schedule.exec("false").name(f"nightly-export-{number}").hourly()
        schedule.exec("false").name("later").hourly_at(1)
    """)
    ticks(alerted, "03:00", "03:01")
    assert len(set(re.findall(r"export-\d+ failed on web-1: exit code 1", bodies(webhook)))) == 17
    assert webhook.titles()[-1] == "later failed"
    assert alerted.cli("test-alert").stdout.startswith("Sent to")


@only_on("mariadb")
def test_stuck_and_given_up_alerts_are_admitted(each_database, webhook):
    project = each_database
    webhook.http.refuse = lambda body: b"poison" in body and 500
    project.env["SCHEDULE_NOTIFY"] = webhook.url()
    project.define("""
        schedule.exec("false").name("poison").daily_at("03:00")
        schedule.exec("false").name("later").daily_at("03:01")
    """)
    ticks(project, "03:00")
    tested = project.cli("test-alert", code=1)
    assert (tested.stdout, "1 alert could not be sent" in tested.stderr) == ("", True)
    assert "have not reached you" in bodies(webhook)
    assert "had to be given up" in ticks(project, *minutes("03:01", 3))
    assert webhook.titles()[-1] == "later failed"
    assert "given up (poison failed)" in project.cli("test-alert", code=1).stderr
    found = findings(project)
    assert found["alerts_given_up"]["severity"] == "problem"
    assert "alerts_undelivered" not in found
    project.set_time("2027-03-02 04:00")
    assert findings(project)["alerts_given_up"]["severity"] == "notice"


def test_alerts_that_waited_seven_days_are_counted_when_the_destination_is_back(alerted, webhook):
    webhook.http.status = 503
    alerted.define("""
        schedule.exec("false").name("first").cron("0 3 1 3 *")
        schedule.exec("false").name("second").cron("0 3 9 3 *")
    """)
    # Nothing is given up until thirty ticks have confirmed the time.
    ticks(alerted, "03:00", "2027-03-09 03:00", *minutes("2027-03-25 02:30", 31))
    assert "alerts_undelivered" in findings(alerted)
    webhook.http.status = 200
    ticks(alerted, "2027-03-25 04:00", "2027-03-25 05:00")
    assert webhook.titles() == ["2 of the alerts could not be sent"]
    assert "The first was from 2027-03-01 03:00" in bodies(webhook)


def test_doctor_reports_alerts_for_a_url_that_was_replaced(alerted, webhook):
    webhook.http.status = 404
    alerted.define('schedule.exec("false").hourly()')
    ticks(alerted, "03:00")
    alerted.env["SCHEDULE_NOTIFY"] = webhook.url("/new")
    assert "did not get 1 alert" in findings(alerted)["alerts_orphaned"]["message"]


def test_a_refused_outage_alert_comes_shorter_from_a_fresh_interpreter(alerted, webhook):
    webhook.http.refuse = lambda body: b"state.db" in body and 400
    away = {"SCHEDULE_DATABASE_URL": "sqlite:////no/such/folder/state.db", "SCHEDULE_FORK": "false"}
    alerted.tick_in_outage("03:00", env=away)
    assert webhook.http.requests[0].status == 400
    assert webhook.titles() == ["No task starts on web-1: the database cannot be used"]
