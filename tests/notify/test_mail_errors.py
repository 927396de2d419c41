"""Each usual mistake is named with a fix, and the fix works."""

from datetime import datetime

import pytest
from aiosmtpd.smtp import AuthResult

from scheduler_core.errors import SchedulerError
from tests.support.services import smtp_server
from tests.support.waiting import free_port

LOGIN = {"MAIL_USERNAME": "ops", "MAIL_PASSWORD": "hunter2"}
TRUSTING = {"MAIL_USE_TLS": True, "SCHEDULE_MAIL_CA_FILE": "ca.pem"}
ANY_CERTIFICATE = {"SCHEDULE_MAIL_VERIFY": "false"}


def check(server, session, envelope, mechanism, given):
    return AuthResult(success=given.password == b"right", handled=False)


@pytest.fixture
def servers(certified):
    return {
        "plain": dict,
        "starttls": lambda: {"tls_context": certified(), "require_starttls": True},
        "tls": lambda: {"ssl_context": certified()},
        "other name": lambda: {"tls_context": certified("mail.example.com")},
        "expired": lambda: {"tls_context": certified(not_after=datetime(2001, 1, 1))},
        "login": lambda: {
            "tls_context": certified(),
            "authenticator": check,
            "auth_required": True,
        },
    }


@pytest.mark.parametrize(
    ("server", "wrong", "complaint", "fix"),
    [
        ("starttls", {"MAIL_USE_TLS": True}, "certificate.*SCHEDULE_MAIL_CA_FILE", TRUSTING),
        ("tls", {"MAIL_USE_SSL": True}, "_CA_FILE", {"SCHEDULE_MAIL_CA_FILE": "own.pem"}),
        ("other name", TRUSTING, "mismatch.*Set MAIL_SERVER.*_VERIFY=false", ANY_CERTIFICATE),
        ("expired", TRUSTING, "expired.*Renew it", ANY_CERTIFICATE),
        ("starttls", {}, "530.*Use MAIL_USE_TLS", TRUSTING),
        (
            "starttls",
            {"MAIL_USE_SSL": True},
            "expects STARTTLS, use MAIL_USE_TLS",
            TRUSTING | {"MAIL_USE_SSL": False},
        ),
        ("tls", TRUSTING, "no greeting.*use MAIL_USE_SSL", {"MAIL_USE_SSL": True}),
        ("plain", {"MAIL_USE_TLS": True}, "not offer STARTTLS", {"MAIL_USE_TLS": False}),
        ("login", TRUSTING | LOGIN, "refused .535.*MAIL_PASSWORD", {"MAIL_PASSWORD": "right"}),
        ("login", LOGIN, "no login.*Use MAIL_USE_TLS", TRUSTING | {"MAIL_PASSWORD": "right"}),
        ("login", TRUSTING | {"MAIL_USERNAME": "ops"}, "Set both", {"MAIL_PASSWORD": "right"}),
        (
            "login",
            TRUSTING | LOGIN | {"MAIL_PASSWORD": "hunter2é"},
            "ASCII",
            {"MAIL_PASSWORD": "right"},
        ),
    ],
)
def test_a_mistake_and_its_fix(mail, servers, monkeypatch, server, wrong, complaint, fix):
    with smtp_server(**servers[server]()) as smtp:
        with (
            monkeypatch.context() as patch,
            pytest.raises(SchedulerError, match=complaint) as said,
        ):
            if "no greeting" in complaint:
                patch.setattr("scheduler_core.notify.mail._TIMEOUT_SECONDS", 0.5)
            mail(MAIL_PORT=smtp.port, **wrong)
        assert "hunter2" not in str(said.value)
        mail(**fix)
    assert len(smtp.inbox) == 1


def test_the_fix_for_a_url_is_in_the_url(mail, smtp):
    with pytest.raises(SchedulerError, match=r"use smtp:// with \?tls=true in SCHEDULE_MAIL_URL"):
        mail(SCHEDULE_MAIL_URL=f"smtps://127.0.0.1:{smtp.port}")


def test_a_server_that_is_not_there(mail):
    with pytest.raises(SchedulerError, match=r"Connection refused.*MAIL_SERVER and MAIL_PORT"):
        mail(MAIL_PORT=free_port())
