import pytest

from scheduler_core.errors import SchedulerError
from tests.support.services import smtp_server

OUTPUT = "the start\n" + "سطر of the middle\n" * 10_000 + "the end\n"


def assert_cut(inbox):
    (message,) = inbox
    text = message.get_content().replace("\r\n", "\n")
    assert text.startswith("the start\n")
    assert text.endswith("the end\n\n[exit code 1]\n")
    assert "The output was cut" in text


@pytest.mark.parametrize("limit", [1200, 50_000])
def test_a_limit_that_the_server_announces(mail, limit):
    with smtp_server(data_size_limit=limit) as smtp:
        mail(OUTPUT, MAIL_PORT=smtp.port)
    assert_cut(smtp.inbox)
    assert len(smtp.inbox[0].as_bytes()) > limit / 4


@pytest.mark.parametrize(
    "reply", ["552 No", "554 5.3.4 No", "550 Message too large", "452 4.3.1 No room", "hang up"]
)
def test_a_refusal_after_the_data(mail, smtp, reply):
    smtp.refuse = lambda content: len(content) > 100_000 and reply
    mail(OUTPUT, MAIL_PORT=smtp.port)
    assert_cut(smtp.inbox)


def test_only_the_recipient_who_refused_for_size_gets_the_shorter_mail(mail, smtp):
    replies = {"small@example.com": "552 5.2.3 Too big", "gone@example.com": "550 No such user"}
    smtp.refuse_to = lambda address: replies.pop(address, None)
    with pytest.raises(SchedulerError, match=r"refused gone@example.com \(550 No such user\)$"):
        mail(OUTPUT, ["big@example.com", *replies], MAIL_PORT=smtp.port)
    assert smtp.recipients == [["big@example.com"], ["small@example.com"]]
    assert_cut(smtp.inbox[1:])


@pytest.mark.parametrize(("reply", "tries"), [("554 5.7.1 Spam", 1), ("552 Mailbox full", 8)])
def test_a_refusal_that_no_cut_fixes_is_reported(mail, smtp, reply, tries):
    offered = []
    smtp.refuse = lambda content: offered.append(content) or reply
    with pytest.raises(SchedulerError, match=reply):
        mail(OUTPUT, MAIL_PORT=smtp.port)
    assert len(offered) == tries
