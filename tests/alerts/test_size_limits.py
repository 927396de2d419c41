"""Messages as Apprise would hand them to each service. Nothing is sent."""

import re
from types import SimpleNamespace

import pytest
from apprise import Apprise

from scheduler_core.alerts.grouping import group_alerts
from scheduler_core.alerts.size_limits import fit
from scheduler_core.notify.apprise import find_service
from scheduler_core.store.outbox import Alert

SMS = f"clicksend://user:secret@{'1' * 11}"
DISCORD = f"discord://{'1' * 18}/{'t' * 64}"
TELEGRAM = f"tgram://123456789:{'t' * 35}/12345"
SERVICES = {
    "discord": DISCORD,
    "discord, split": f"{DISCORD}?overflow=split",
    "discord, truncated": f"{DISCORD}?overflow=truncate",
    "discord, markdown": f"{DISCORD}?format=markdown",
    "pushover": f"pover://{'u' * 30}@{'a' * 30}",
    "pushover, html": f"pover://{'u' * 30}@{'a' * 30}?format=html",
    "telegram": TELEGRAM,
    "telegram, markdown": f"{TELEGRAM}?format=markdown",
    "google chat": "gchat://workspace/key/token",
    "rocket.chat": "rocket://user:secret@127.0.0.1/#ops",
    "zulip, short titles": f"zulip://bot@shop/{'t' * 32}",
    "kodi, two lines": "kodi://127.0.0.1",
    "sms": SMS,
    "pager": "dapnet://user:secret@DF1ABC",
}


def failed(name, reason="exit code 1"):
    text = f"{name} failed on web-1: {reason}. Run 7, due 2027-03-01 03:00 UTC."
    return Alert("failed", f"{name} failed", text, "/runs/7", name)


def recovered(name):
    return Alert(
        "recovered", f"{name} recovered", f"{name} recovered: it succeeded.", "/runs/8", name
    )


CASES = {
    "seventeen": [failed(f"job-{n}-nightly-export") for n in range(17)],
    "a thousand": [failed(f"job-{n}") for n in range(1000)],
    "recoveries first": [*(recovered(f"fine-{n}") for n in range(30)), failed("job-0")],
    "one long": [failed("job-0", "x" * 2900)],
    "one long of three": [failed("job-0", "x" * 2900), failed("job-1"), failed("job-2")],
    "escaped": [failed(f"job-{n}", "<&>_*. '" * 30) for n in range(12)],
    "bytes": [failed(f"job-{n}", "گزارش🔥" * 30) for n in range(12)],
    "lines": [failed("job-0", "line\n" * 500)],
    "long names": [failed(f"job-{n} {'é' * 240}") for n in range(3)],
}


def fitted(url, alerts, address="https://shop.example.com/schedule", environment="production"):
    settings = SimpleNamespace(environment=environment, public_url=address)
    return fit(group_alerts(settings, alerts), find_service(url))


@pytest.mark.parametrize("url", SERVICES.values(), ids=SERVICES)
@pytest.mark.parametrize("address", ["https://example.com", f"https://example.com/{'p' * 3000}"])
def test_a_message_fits_and_names_or_counts_every_alert(url, address, monkeypatch):
    service, calls = find_service(url), []
    plugin = service._plugin

    # Every step of Apprise but the last, which would send.
    def prepare(self, **given):
        calls.extend(self._build_send_calls(**given))
        return True

    monkeypatch.setattr(type(plugin), "notify", prepare)
    for case, alerts in CASES.items():
        calls.clear()
        title, body = fitted(url, alerts, address, "staging")
        assert Apprise(plugin).notify(service._fit_line_limit(title, body), title, "info", "text")
        (call,) = calls
        whole = f"{call['title']}\r\n{call['body']}".strip()
        assert len(whole.encode()) <= plugin.body_maxlen, case
        assert len(call["title"].encode()) <= plugin.title_maxlen, case
        plain = whole.replace("\\", "").replace("&nbsp;", " ").replace("\xa0", " ")
        assert "[staging]" in plain, case
        assert "job-0" in plain, case
        named = set(re.findall(r"(?:job|fine)-\d+", plain))
        more = re.search(r"And ([\d,]+) more", plain)
        assert len(named) + int(more[1].replace(",", "") if more else 0) == len(alerts), case


def test_links_give_way_before_causes_and_causes_before_names():
    body = fitted(DISCORD, CASES["seventeen"]).body
    assert (body.count("exit code 1"), body.count("https://")) == (17, 1)
    body = fitted(SERVICES["pushover"], CASES["seventeen"]).body
    assert 5 < body.count("exit code 1") < body.count("failed") == 17


def test_a_long_alert_keeps_its_start_its_end_and_its_link():
    body = fitted(DISCORD, CASES["one long"]).body
    assert body.startswith("job-0 failed on web-1: xxx")
    assert body.endswith("due 2027-03-01 03:00 UTC.\nhttps://shop.example.com/schedule/runs/7")


def test_a_cut_message_has_the_worst_first_and_no_outdated_recovery():
    missed = Alert("missed", "b was missed", "b missed 1 slot." * 9, "")
    alerts = [recovered("a"), recovered("c"), missed, failed("c", "x" * 99)]
    assert fitted(SMS, alerts, None).body == "c failed\nb was missed\na recovered\nAnd 1 more."
    assert fitted(DISCORD, alerts).body.startswith("a recovered")
