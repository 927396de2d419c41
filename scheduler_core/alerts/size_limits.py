"""Making a draft into the fullest message that its destination takes, and sending that."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from scheduler_core.alerts.digest import Draft, worst_first
from scheduler_core.engine import Engine
from scheduler_core.notify.send_failure import Failure

if TYPE_CHECKING:
    from scheduler_core.notify.apprise import Service

# In bytes, so that one long alert leaves room for the others.
_SHORT_TEXT, _SHORT_TITLE = 300, 80
_GAP = "..."


class Message(NamedTuple):
    title: str
    body: str


def send(engine: Engine, url: str, draft: Draft) -> Failure | None:
    """A supervisor calls this only as an errand."""
    from scheduler_core.notify.apprise import UNUSABLE, find_service

    if (service := find_service(url)) is None:
        return UNUSABLE
    return service.notify(*fit(draft, service), draft.tone, engine.settings.hook_timeout)


def fit(draft: Draft, service: "Service") -> Message:
    def fits(message: Message) -> bool:
        size = len("".join(message).encode(errors="replace"))
        return size <= (draft.room or size) and service.fits(*message)

    title = " ".join(f"{draft.prefix}{draft.title}".split())
    title = _clip(title, service.title_limit or len(title) * 4)
    paragraphs = [_lines(alert.text, _link(draft, alert.link)) for alert in draft.alerts]
    more = _lines(_more(draft, len(paragraphs)), _link(draft, "/"))
    whole = Message(title, "\n\n".join(paragraphs + [more] * (draft.total > len(paragraphs))))
    if fits(whole):
        return whole

    link = _link(draft, draft.alerts[0].link if draft.total == 1 else "/")
    # Half a link is of no use, and a long one must not push the news out.
    if not fits(Message(title, link * 3)):
        link = ""
    if draft.total == 1:
        # The text says all that the title does.
        title = _clip(title, _SHORT_TITLE) if service.title_limit else ""
        text = ("" if title else draft.prefix) + draft.alerts[0].text
        return _widest(lambda n: Message(_clip(title, n), _lines(_clip(text, n), link)), fits)

    for body in _ever_shorter(draft):
        if fits(message := Message(title, _lines(body, link))):
            return message
    worst, more = draft.alerts[worst_first(draft.alerts)[0]].title, _more(draft, 1)
    if service.title_limit:
        return _widest(lambda n: Message(_clip(title, n), _lines(_clip(worst, n), more)), fits)
    return _widest(lambda n: Message("", _lines(_clip(draft.prefix + worst, n), more)), fits)


def _ever_shorter(draft: Draft) -> Iterator[str]:
    """Details give way before names do, and good news before bad."""
    texts = [_clip(alert.text, _SHORT_TEXT) for alert in draft.alerts]
    yield _lines(*texts, _more(draft, len(texts)))
    order = worst_first(draft.alerts)
    titles = [_clip(draft.alerts[place].title, _SHORT_TITLE) for place in order]
    for detailed in reversed(range(len(order))):
        details = [texts[place] for place in order[:detailed]]
        yield _lines(*details, *titles[detailed:], _more(draft, len(order)))
    for named in reversed(range(1, len(order))):
        yield _lines(*titles[:named], _more(draft, named))


def _widest(at_width: Callable[[int], Message], fits: Callable[[Message], bool]) -> Message:
    widths = range(4 * len(_GAP), 16_000)
    too_wide = bisect_left(widths, True, key=lambda width: not fits(at_width(width)))
    return at_width(widths[max(too_wide - 1, 0)])


def _clip(text: str, size: int) -> str:
    """To so many bytes. The middle goes, since the end says what happened, or to which run."""
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    end = max((size - len(_GAP)) // 3, 1)
    start = max(size - len(_GAP) - end, 0)
    return f"{data[:start].decode(errors='ignore')}{_GAP}{data[-end:].decode(errors='ignore')}"


def _more(draft: Draft, shown: int) -> str:
    return f"And {draft.total - shown:,} more." if draft.total > shown else ""


def _link(draft: Draft, path: str) -> str:
    return f"{draft.address.rstrip('/')}{path}" if draft.address and path else ""


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))
