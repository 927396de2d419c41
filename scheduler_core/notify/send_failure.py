"""Why a message was not sent."""

import re
from typing import Literal, NamedTuple

Fault = Literal["message", "destination", "unknown"]

_SMTP_SIZE_CODES = (523, 552)
_SMTP_SIZE_WORDS = re.compile(
    r"(?<![.\d])[45]\.(3\.[14]|2\.3)\b|too (big|large|much)|message (size|length)|size limit",
    re.IGNORECASE,
)


class Failure(NamedTuple):
    # It holds no secret.
    reason: str
    # What is at fault. If it is the destination, another message would fail too.
    fault: Fault = "unknown"
    # If so, some of them may have got the message.
    has_several_recipients: bool = False


def is_size_error(code: int, reply: bytes | str) -> bool:
    """Whether a mail was refused for its size. Mail servers do not agree on a code for that."""
    return code in _SMTP_SIZE_CODES or bool(_SMTP_SIZE_WORDS.search(smtp_reply(code, reply)))


def smtp_reply(code: int, reply: bytes | str) -> str:
    text = reply if isinstance(reply, str) else reply.decode(errors="replace")
    return f"{code} {' '.join(text.split())[:200]}"


def error_chain(error: BaseException | None) -> list[BaseException]:
    """The error and those that led to it, the deepest last."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain
