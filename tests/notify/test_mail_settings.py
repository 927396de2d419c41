"""The same settings go to Flask-Mail and to Tickboard, and one server sees what each does."""

from contextlib import nullcontext

import pytest
from aiosmtpd.smtp import AuthResult
from flask_mail import Mail, Message

from scheduler_core.errors import SchedulerError, SettingError
from scheduler_core.notify.mail_settings import mail_server
from scheduler_core.settings import load_settings
from tests.support.services import smtp_server

ALIKE = [
    {},
    {"TESTING": True},
    {"MAIL_SUPPRESS_SEND": True},
    {"MAIL_SUPPRESS_SEND": "True"},
    {"MAIL_USERNAME": "ops"},
    {"MAIL_USERNAME": "ops", "MAIL_PASSWORD": ""},
    {"MAIL_USERNAME": None, "MAIL_PASSWORD": "secret", "MAIL_USE_TLS": None},
    {"MAIL_USERNAME": "ops", "MAIL_PASSWORD": " secret ", "MAIL_USE_TLS": "1"},
    {"MAIL_DEFAULT_SENDER": "Shop <shop@example.com>"},
    {"MAIL_DEFAULT_SENDER": '"Shop, Inc." <shop@example.com>'},
    {"MAIL_DEFAULT_SENDER": ("Bäckerei", "shop@example.com")},
    {"MAIL_DEFAULT_SENDER": "shop@bäckerei.example"},
]
TEXTS = [{"MAIL_SUPPRESS_SEND": "False"}, {"TESTING": "0"}, {"MAIL_USE_TLS": "false"}]
# The app's own config must hold the key that overrides TESTING.
OVERRIDES = [{"TESTING": True, "MAIL_SUPPRESS_SEND": value} for value in (False, None, "")]
CASES = [
    *((config, way) for config in ALIKE for way in ("init_app", "init_mail", "keys only")),
    *((config, way) for config in OVERRIDES for way in ("init_app", "keys only")),
    *((config, "init_app") for config in TEXTS),
]


@pytest.mark.parametrize(("config", "way"), CASES, ids=str)
def test_settings_mean_what_they_mean_to_flask_mail(app, mail, certified, config, way):
    logins, handshakes = [], []

    def let_in(server, session, envelope, mechanism, given):
        logins.append(tuple(given))
        return AuthResult(success=True)

    def seen():
        authors = [each["From"].addresses[0].display_name for each in smtp.inbox]
        found = (authors, list(smtp.senders), list(logins), len(handshakes))
        for each in (smtp.inbox, smtp.senders, logins, handshakes):
            each.clear()
        return found

    tls = certified()
    tls.sni_callback = lambda *_: handshakes.append(1)
    with smtp_server(tls_context=tls, authenticator=let_in, auth_require_tls=False) as smtp:
        config = {"MAIL_PORT": str(smtp.port), "MAIL_DEFAULT_SENDER": "a@example.com", **config}
        if way == "init_mail":
            app.testing = config.get("TESTING", False)
            app.extensions["mail"] = Mail().init_mail(config, testing=app.testing)
        else:
            app.config.update(config)
            Mail(app)
        with app.app_context():
            Mail().send(Message("hi", ["ops@example.com"], "hello"))
        theirs = seen()
        if way == "keys only":
            del app.extensions["mail"]
        refusal = pytest.raises(SchedulerError, match="suppressed, because")
        with nullcontext() if theirs[0] else refusal:
            mail(SCHEDULE_MAIL_CA_FILE="ca.pem")
        assert seen() == theirs


@pytest.mark.parametrize(
    ("config", "port"),
    [
        ({}, 25),
        ({"MAIL_PORT": None}, 25),
        ({"MAIL_USE_SSL": True}, 25),
        ({"MAIL_USE_SSL": True, "MAIL_PORT": None}, 465),
    ],
)
def test_flask_mails_default_server(app, config, port):
    app.config.update(config)
    Mail(app)
    server = mail_server(app, load_settings(app))
    assert (server.host, server.port) == ("127.0.0.1", port)


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({}, "nor MAIL_SERVER is set"),
        ({"MAIL_SERVER": None, "MAIL_PORT": 587}, "nor MAIL_SERVER is set"),
        ({"MAIL_PORT": "smtp"}, "MAIL_PORT: 'smtp' is not a port"),
        ({"MAIL_DEFAULT_SENDER": ("a@example.com",)}, "MAIL_DEFAULT_SENDER: is neither"),
        ({"MAIL_USE_TLS": True, "SCHEDULE_MAIL_CA_FILE": "no.pem"}, "CA_FILE: cannot use .*no.pem"),
    ],
)
def test_settings_that_cannot_work(app, config, complaint):
    app.config.update(config)
    with pytest.raises(SettingError, match=complaint):
        mail_server(app, load_settings(app))


@pytest.mark.parametrize(
    "sender", [["Shop, Inc.", "a@example.com"], "Shop, Inc. <a@example.com>"], ids=str
)
def test_senders_that_flask_mail_would_garble(mail, smtp, sender):
    mail(MAIL_PORT=smtp.port, MAIL_DEFAULT_SENDER=sender)
    assert smtp.inbox[0]["From"] == '"Shop, Inc." <a@example.com>'


def test_false_as_text_is_false_unless_flask_mail_reads_it(app, mail, smtp):
    mail(MAIL_PORT=smtp.port, MAIL_SUPPRESS_SEND="False", MAIL_USE_TLS="0", TESTING=True)
    Mail(app)
    with pytest.raises(SchedulerError, match="the text 'False', which Flask-Mail takes as true"):
        mail()
    assert len(smtp.inbox) == 1


def test_the_environment_fills_what_the_app_leaves_unset(app, monkeypatch):
    Mail(app)
    monkeypatch.setenv("MAIL_SERVER", "mail.example.com")
    monkeypatch.setenv("MAIL_USE_TLS", "False")
    monkeypatch.setenv("MAIL_USE_SSL", "true")
    server = mail_server(app, load_settings(app))
    assert (server.host, server.port, server.starttls) == ("mail.example.com", 465, False)


LOGIN = {"MAIL_USERNAME": "ops", "MAIL_PASSWORD": "secret"}


@pytest.mark.parametrize(
    ("early", "late"),
    [
        (LOGIN, {"MAIL_USE_TLS": True}),
        ({**LOGIN, "MAIL_USE_TLS": False}, {"MAIL_USE_TLS": "true"}),
        ({**LOGIN, "MAIL_USE_TLS": True}, {"MAIL_USE_TLS": False}),
        ({}, {**LOGIN, "MAIL_USE_TLS": True}),
    ],
)
def test_tls_that_is_on_before_or_after_flask_mail_is_set_up(app, mail, certified, early, late):
    encrypted = []

    def let_in(server, session, *_):
        encrypted.append(bool(session.ssl))
        return AuthResult(success=True)

    with smtp_server(tls_context=certified(), authenticator=let_in, auth_require_tls=False) as smtp:
        app.config.update(early, MAIL_PORT=smtp.port)
        Mail(app)
        mail(SCHEDULE_MAIL_CA_FILE="ca.pem", **late)
    assert encrypted == [True]


def test_a_server_that_is_set_after_flask_mail(app):
    Mail(app)
    app.config.update(MAIL_SERVER="mail.example.com", MAIL_PORT=2465, MAIL_USE_SSL=True)
    server = mail_server(app, load_settings(app))
    assert (server.host, server.port, server.implicit_tls) == ("mail.example.com", 2465, True)


@pytest.mark.parametrize(
    ("early", "late", "cause"),
    [
        ({}, {"MAIL_SUPPRESS_SEND": True}, "MAIL_SUPPRESS_SEND is on"),
        ({"MAIL_SUPPRESS_SEND": False}, {"MAIL_SUPPRESS_SEND": "1"}, "MAIL_SUPPRESS_SEND is on"),
        ({"MAIL_SUPPRESS_SEND": True}, {"MAIL_SUPPRESS_SEND": False}, "MAIL_SUPPRESS_SEND is on"),
        ({}, {"TESTING": True}, "TESTING is on"),
    ],
)
def test_suppression_before_or_after_flask_mail_is_set_up(app, mail, smtp, early, late, cause):
    app.config.update(early, MAIL_PORT=smtp.port)
    Mail(app)
    with pytest.raises(SchedulerError, match=cause):
        mail(**late)
    assert smtp.inbox == []


def test_a_url_of_its_own_is_not_suppressed(mail, smtp):
    mail(SCHEDULE_MAIL_URL=f"smtp://127.0.0.1:{smtp.port}", MAIL_SUPPRESS_SEND=True, TESTING=True)
    assert len(smtp.inbox) == 1
