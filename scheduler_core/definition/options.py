"""The builder methods that say what a task is called and how it runs."""

import re
from collections.abc import Mapping
from typing import Self

from scheduler_core.definition import validation
from scheduler_core.definition.chain import ChainBase, checked
from scheduler_core.definition.task import MAX_NAME_LENGTH
from scheduler_core.definition.validation import Duration, Path, Texts
from scheduler_core.timing.durations import parse_duration

_SERVER_CONFLICT = "on_one_server() and on_every_server() contradict each other; keep one"


class Options(ChainBase):
    __slots__ = ()

    def name(self, name: str) -> Self:
        """Name the task. Its history, locks and switches are kept under this name."""
        # The usual case in one step, since every tick names every task.
        is_plain = type(name) is str and name.isprintable() and name == name.strip()
        if is_plain and 0 < len(name) <= MAX_NAME_LENGTH and "name" not in self._settings:
            self._settings["name"] = name
            return self
        try:
            return self._set("name", validation.label(name, "the name"), "name")
        except ValueError as error:
            return self._mark_invalid(f"name(): {error}")

    @checked
    def renamed_from(self, *names: Texts) -> Self:
        """Take over the history, lock and switch of the task's earlier names, oldest first."""
        given = [validation.label(name, "the old name") for name in validation.flatten(names)]
        if not given:
            raise ValueError("give the task's old name")
        return self._add("renamed_from", *given)

    @checked
    def description(self, text: str | None) -> Self:
        """Say what the task is for, in lists and on the dashboard."""
        return self._set(
            "description", validation.on_one_line(str(text or "")).strip() or None, "description"
        )

    @checked
    def tags(self, *tags: Texts) -> Self:
        """Label the task, to find it by."""
        given = list(validation.flatten(tags))
        return self._add("tags", *validation.labels(given, "a tag")) if given else self

    def without_overlapping(self, minutes: float | Duration | None = None) -> Self:
        """Skip a slot while the last run lives; with `minutes`, for no longer than that."""
        self._settings["without_overlapping"] = True
        if minutes is None:
            return self
        try:
            bare = re.fullmatch(r"[\d.]+", str(minutes).strip())
            given = minutes if isinstance(minutes, Duration) else str(minutes)
            expiry = validation.positive_duration(f"{bare[0]}m" if bare else given)
        except ValueError as error:
            return self._mark_invalid(f"without_overlapping(): {error}")
        return self._set("lock_expiry", expiry, "without_overlapping")

    @checked
    def max_instances(self, count: int) -> Self:
        """Skip a slot while so many of the task's runs are live. The default is 10."""
        if not str(count).strip().isdecimal() or int(count) < 1:
            raise ValueError(f"the number of runs must be 1 or more, not {count!r}")
        return self._set("max_instances", int(count), "max_instances")

    def on_one_server(self) -> Self:
        """Run once across several servers, and report a store that they cannot share."""
        self._settings["on_one_server"] = True
        return self._mark_invalid(_SERVER_CONFLICT) if "on_every_server" in self._settings else self

    def on_every_server(self) -> Self:
        """Run each slot on every server, with a lock for each."""
        self._settings["on_every_server"] = True
        return self._mark_invalid(_SERVER_CONFLICT) if "on_one_server" in self._settings else self

    def run_in_background(self) -> Self:
        """Let `flask schedule run` exit without waiting for this task."""
        self._settings["in_background"] = True
        return self

    @checked
    def timeout(self, limit: Duration) -> Self:
        """Stop a run that lasts longer than this, such as "15m"."""
        return self._set("timeout", validation.positive_duration(limit), "timeout")

    @checked
    def retry(self, times: int, delay: Duration | None = None) -> Self:
        """After a failure, try up to `times` more times, `delay` apart."""
        if not str(times).strip().isdecimal():
            raise ValueError(f"the number of extra attempts must be 0 or more, not {times!r}")
        if delay is not None:
            # Zero is the one number that needs no unit.
            self._set("retry_delay", parse_duration(delay or "0s"), "retry")
        return self._set("retries", int(times), "retry")

    @checked
    def catch_up(self, within: Duration | None = None) -> Self:
        """Make up the latest missed slot, once, if it is no older than `within`."""
        if within is not None:
            self._set("catch_up_within", validation.positive_duration(within), "catch_up")
        return self._set("catch_up", True, "catch_up")

    @checked
    def in_sequence(self, lane: str = "default") -> Self:
        """Run after the tasks of this lane that are due with it and defined before it."""
        return self._set("lane", validation.label(lane, "the lane"), "in_sequence")

    @checked
    def depends_on(self, *names: Texts) -> Self:
        """Run a slot only once the latest slot of each of these tasks has succeeded."""
        given = [validation.label(name, "a task's name") for name in validation.flatten(names)]
        if not given:
            raise ValueError("name at least one task")
        return self._add("depends_on", *given)

    @checked
    def parameters(self, *names: Texts) -> Self:
        """Let a request set these arguments of the function, or these options of the command."""
        return self._add("parameters", *validation.labels(names, "a parameter's name"))

    @checked
    def env(
        self, /, mapping: Mapping[str, Path | float] | None = None, **values: Path | float
    ) -> Self:
        """Add environment variables to the run."""
        if not isinstance(mapping, Mapping | None):
            raise ValueError(f"it takes a mapping or keywords, not {type(mapping).__name__}")
        variables = self._settings.setdefault("env", {})
        for name, value in [*(mapping or {}).items(), *values.items()]:
            if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
                shown = str(name).partition("=")[0]
                raise ValueError(f"the name at {shown!r} must be letters, digits and _ only")
            text = validation.os_text(value, f"the value of {name}")
            if variables.setdefault(name, text) != text:
                raise ValueError(f"{name} is given two different values; keep one")
        return self

    @checked
    def cwd(self, path: Path) -> Self:
        """Run in this directory, and not where the tick runs."""
        return self._set("cwd", validation.path(path), "cwd")

    @checked
    def user(self, name: str) -> Self:
        """Run as this user of the system, which takes a tick that runs as root."""
        return self._set("user", validation.label(name, "the user"), "user")

    @checked
    def on_queue(self, name: str) -> Self:
        """Send a job to this queue."""
        return self._set("queue", validation.label(name, "the queue"), "on_queue")
