"""A failed send names its cause, and no secret, on every release of Apprise."""

import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from scheduler_core.notify.apprise import find_service
from tests.support.waiting import free_port


def notify(url):
    return find_service(url).notify("title", "body", "failure", timedelta(seconds=60))


@pytest.mark.parametrize(
    ("status", "fault"), [(413, "message"), (429, "destination"), (500, "unknown")]
)
def test_an_http_status(webhook, status, fault):
    webhook.http.status = status
    failure = notify(webhook.url("/hunter2"))
    assert f"error={status}" in failure.reason
    assert failure.fault == fault


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("json://ops:hunter2@127.0.0.1:{closed}/hunter3", "Connection refused"),
        ("mailto://127.0.0.1:{closed}?from=hunter2@example.com", "Connection refused"),
        ("jsons://127.0.0.1:{open}/hunter2", "TLS failed"),
        ("json://127.0.0.1:{open}/hang/hunter2?rto=0.1", "timed out"),
    ],
)
def test_a_connection_that_fails(http, caplog, url, cause):
    failure = notify(url.format(closed=free_port(), open=http.port))
    assert cause in failure.reason
    assert "hunter" not in failure.reason + caplog.text


def test_a_mail_servers_answer(smtp):
    smtp.refuse = lambda content: "554 5.7.1 Looks like spam"
    failure = notify(f"mailto://127.0.0.1:{smtp.port}?from=cron@example.com&to=ops@example.com")
    assert "554 5.7.1 Looks like spam" in failure.reason
    assert failure.fault == "message"


def test_sends_side_by_side_keep_their_own_causes_though_the_app_disables_logging(webhook):
    webhook.http.status = 403
    logging.disable()
    try:
        with ThreadPoolExecutor() as pool:
            failures = list(pool.map(notify, [webhook.url(), webhook.url("/broken")] * 3))
    finally:
        logging.disable(logging.NOTSET)
    said = [("403" in each.reason, "500" in each.reason) for each in failures]
    assert said == [(True, False), (False, True)] * 3


@pytest.mark.parametrize("url", ["nosuchservice://x", "json://", "json://[", "hook", "slack://"])
def test_a_url_that_apprise_cannot_use(url):
    assert find_service(url) is None
