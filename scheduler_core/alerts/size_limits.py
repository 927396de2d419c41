"""Size limits of alerts: cutting a message to what its destination accepts, and sending it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from scheduler_core.alerts.grouping import AlertGroup, worst_first
from scheduler_core.engine import Engine
from scheduler_core.notify.send_failure import Failure

if TYPE_CHECKING:
    from scheduler_core.notify.apprise import Service

# In bytes, so that one long alert leaves room for the others.
_SHORT_TEXT, _SHORT_TITLE = 300, 80
_ELLIPSIS = "..."


class Message(NamedTuple):
    title: str
    body: str


def fit_and_send(engine: Engine, url: str, group: AlertGroup) -> Failure | None:
    # Apprise is slow to import, so a supervisor calls this only in a child process.
    from scheduler_core.notify.apprise import UNUSABLE, find_service

    if (service := find_service(url)) is None:
        return UNUSABLE
    return service.notify(*fit(group, service), group.severity, engine.settings.hook_timeout)


def fit(group: AlertGroup, service: "Service") -> Message:
    def fits(message: Message) -> bool:
        size = len("".join(message).encode(errors="replace"))
        return size <= (group.max_bytes or size) and service.fits(*message)

    title = " ".join(f"{group.prefix}{group.title}".split())
    title = _shorten(title, service.title_limit or len(title) * 4)
    paragraphs = [_lines(alert.text, _link(group, alert.link)) for alert in group.alerts]
    more = _lines(_count_of_rest(group, len(paragraphs)), _link(group, "/"))
    whole = Message(title, "\n\n".join(paragraphs + [more] * (group.total > len(paragraphs))))
    if fits(whole):
        return whole

    link = _link(group, group.alerts[0].link if group.total == 1 else "/")
    # Half a link is of no use, and a long one must leave room for the text.
    if not fits(Message(title, link * 3)):
        link = ""
    if group.total == 1:
        # The text says all that the title does.
        title = _shorten(title, _SHORT_TITLE) if service.title_limit else ""
        text = ("" if title else group.prefix) + group.alerts[0].text
        return _longest_that_fits(
            lambda n: Message(_shorten(title, n), _lines(_shorten(text, n), link)), fits
        )

    for body in _shorter_bodies(group):
        if fits(message := Message(title, _lines(body, link))):
            return message
    worst, more = worst_first(group.alerts)[0].title, _count_of_rest(group, 1)
    if service.title_limit:
        return _longest_that_fits(
            lambda n: Message(_shorten(title, n), _lines(_shorten(worst, n), more)), fits
        )
    return _longest_that_fits(
        lambda n: Message("", _lines(_shorten(group.prefix + worst, n), more)), fits
    )


def _shorter_bodies(group: AlertGroup) -> Iterator[str]:
    """Each is shorter than the last. Details go before names, and recoveries before failures."""
    texts = [_shorten(alert.text, _SHORT_TEXT) for alert in group.alerts]
    yield _lines(*texts, _count_of_rest(group, len(texts)))
    alerts = worst_first(group.alerts)
    texts = [_shorten(alert.text, _SHORT_TEXT) for alert in alerts]
    titles = [_shorten(alert.title, _SHORT_TITLE) for alert in alerts]
    for detailed in reversed(range(len(alerts))):
        yield _lines(*texts[:detailed], *titles[detailed:], _count_of_rest(group, len(alerts)))
    for named in reversed(range(1, len(alerts))):
        yield _lines(*titles[:named], _count_of_rest(group, named))


def _longest_that_fits(
    at_width: Callable[[int], Message], fits: Callable[[Message], bool]
) -> Message:
    widths = range(4 * len(_ELLIPSIS), 16_000)
    too_wide = bisect_left(widths, True, key=lambda width: not fits(at_width(width)))
    return at_width(widths[max(too_wide - 1, 0)])


def _shorten(text: str, size: int) -> str:
    """Cut the middle out to fit `size` bytes. The end says what happened, or to which run."""
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    end = max((size - len(_ELLIPSIS)) // 3, 1)
    start = max(size - len(_ELLIPSIS) - end, 0)
    return f"{data[:start].decode(errors='ignore')}{_ELLIPSIS}{data[-end:].decode(errors='ignore')}"


def _count_of_rest(group: AlertGroup, shown: int) -> str:
    return f"And {group.total - shown:,} more." if group.total > shown else ""


def _link(group: AlertGroup, path: str) -> str:
    return f"{group.dashboard_url.rstrip('/')}{path}" if group.dashboard_url and path else ""


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
