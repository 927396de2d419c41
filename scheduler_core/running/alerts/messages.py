"""From the alerts that wait for one destination to the one message that it gets."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from scheduler_core.running.runtime import Runtime
from scheduler_core.settings import Settings
from scheduler_core.store.outbox import Alert

_LISTED = 20
_TONES = {"recovered": "success", "slow": "warning", "missed": "warning", "test": "info"}
_WORDS = {"condition_error": "with a failing condition", "slow": "running long"}


class Message(NamedTuple):
    title: str
    body: str
    tone: str


def compose(settings: Settings, alerts: Sequence[Alert]) -> Message:
    prefix = "" if settings.environment == "production" else f"[{settings.environment}] "
    # Stable, so that good news gives way to bad where the list is cut.
    shown = sorted(range(len(alerts)), key=lambda n: alerts[n].kind == "recovered")[:_LISTED]
    paragraphs = [_paragraph(settings, alerts[n].text, alerts[n].link) for n in sorted(shown)]
    if len(alerts) > _LISTED:
        paragraphs.append(_paragraph(settings, f"And {len(alerts) - _LISTED:,} more.", "/"))
    kinds = Counter(alert.kind for alert in alerts)
    tones = {_TONES.get(kind, "failure") for kind in kinds}
    tone = next(each for each in ("failure", "warning", "success", "info") if each in tones)
    title = alerts[0].title
    if len(alerts) > 1:
        counts = (f"{n:,} {_WORDS.get(kind, kind.replace('_', ' '))}" for kind, n in kinds.items())
        title = f"Scheduled tasks: {', '.join(counts)}"
    return Message(" ".join(f"{prefix}{title}".split()), "\n\n".join(paragraphs), tone)


def send(runtime: Runtime, url: str, message: Message) -> str | None:
    """Returns what went wrong. A supervisor calls this only as an errand."""
    from scheduler_core.integrations.notifications import UNUSABLE, find_service

    service = find_service(url)
    failure = service.notify(*message, runtime.settings.hook_timeout) if service else UNUSABLE
    return failure.cause if failure else None


def _paragraph(settings: Settings, text: str, link: str) -> str:
    address = settings.public_url
    return f"{text}\n{address.rstrip('/')}{link}" if address and link else text
