"""The verbs that turn switches on and off. Every start of the app imports this, so it is light."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from scheduler_core.store.models import SwitchKind


class Verb(NamedTuple):
    """One way to set a switch. Its word names the command, the URL and the activity."""

    word: str
    kind: "SwitchKind"
    turns_on: bool
    help: str
    # What it answers, and what the dashboard answers if that differs.
    done: str
    done_on_page: str = ""
    # For turning off: the answer if it was not on, and the fix that `why` and `doctor` offer.
    unchanged: str = ""
    advice: str = ""
    button: str = ""

    @property
    def takes_name(self) -> bool:
        return self.kind == "disabled"


_NOT_MADE_UP = "The slots that were skipped are not made up."
_VERBS = (
    Verb(
        "disable",
        "disabled",
        turns_on=True,
        help="Skip the slots of the task NAME, on all servers. A live run goes on.",
        done="{name} is disabled{until}.",
    ),
    Verb(
        "enable",
        "disabled",
        turns_on=False,
        help="Let the task NAME run again. The slots that it skipped are not made up.",
        done="{name} is enabled.",
        unchanged="{name} was not disabled.",
        advice="Enable it.",
        button="Enable",
    ),
    Verb(
        "pause",
        "paused",
        turns_on=True,
        help="Skip all tasks, except those marked even_when_paused().",
        done="The schedule is paused{until}.",
        done_on_page="All tasks are paused{until}.",
    ),
    Verb(
        "resume",
        "paused",
        turns_on=False,
        help=f"End a pause. {_NOT_MADE_UP}",
        done="The schedule is resumed.",
        unchanged="The schedule was not paused.",
        advice="Resume the schedule.",
        button="Resume all",
    ),
    Verb(
        "down",
        "maintenance",
        turns_on=True,
        help="Begin maintenance mode: only tasks marked even_in_maintenance_mode() run.\n\n"
        "The application's own pages are not affected.",
        done="Maintenance mode is on{until}.",
    ),
    Verb(
        "up",
        "maintenance",
        turns_on=False,
        help=f"End maintenance mode. {_NOT_MADE_UP}",
        done="Maintenance mode is off.",
        unchanged="Maintenance mode was not on.",
        advice="End maintenance mode.",
        button="End maintenance mode",
    ),
)
VERBS = {verb.word: verb for verb in _VERBS}
TURNS_OFF = {verb.kind: verb for verb in _VERBS if not verb.turns_on}
