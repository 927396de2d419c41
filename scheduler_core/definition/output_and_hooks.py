"""The builder methods for a run's output, hooks, pings and alert destinations."""

from collections.abc import Callable
from typing import Self

from scheduler_core.definition import validation
from scheduler_core.definition.chain import ChainBase, checked
from scheduler_core.definition.task import Hook, OutputFile, Stage
from scheduler_core.definition.validation import Path, Texts

# Takes the run, or nothing.
Callback = Callable[..., object]


class OutputAndHooks(ChainBase):
    __slots__ = ()

    @checked
    def send_output_to(self, path: Path, append: bool = False) -> Self:
        """Write each run's output to this file, replacing the last run's."""
        return self._output(path, append)

    @checked
    def append_output_to(self, path: Path) -> Self:
        """Add each run's output to the end of this file."""
        return self._output(path, append=True)

    @checked
    def email_output_to(self, *addresses: Texts) -> Self:
        """Mail each run's output to these addresses."""
        return self._add("hooks", Hook("after", "mail", validation.mail_addresses(addresses)))

    @checked
    def email_output_on_failure(self, *addresses: Texts) -> Self:
        """Mail a failed run's output to these addresses."""
        return self._add("hooks", Hook("failure", "mail", validation.mail_addresses(addresses)))

    @checked
    def before(self, callback: Callback) -> Self:
        """Call this before each run, with the run or with nothing."""
        return self._call("before", callback)

    @checked
    def after(self, callback: Callback) -> Self:
        """Call this after each run, however it ended, with the run or with nothing."""
        return self._call("after", callback)

    @checked
    def then(self, callback: Callback) -> Self:
        """The same as `after`."""
        return self._call("after", callback)

    @checked
    def on_success(self, callback: Callback) -> Self:
        """Call this after a run that succeeded, with the run or with nothing."""
        return self._call("success", callback)

    @checked
    def on_failure(self, callback: Callback) -> Self:
        """Call this after a run that failed, with the run or with nothing."""
        return self._call("failure", callback)

    @checked
    def ping_before(self, url: str) -> Self:
        """Request this URL before each run."""
        return self._ping("before", url)

    @checked
    def ping_before_if(self, condition: object, url: str | None) -> Self:
        """`ping_before`, if the condition is true now."""
        return self._ping("before", url, condition)

    @checked
    def then_ping(self, url: str) -> Self:
        """Request this URL after each run, however it ended."""
        return self._ping("after", url)

    @checked
    def then_ping_if(self, condition: object, url: str | None) -> Self:
        """`then_ping`, if the condition is true now."""
        return self._ping("after", url, condition)

    @checked
    def ping_on_success(self, url: str) -> Self:
        """Request this URL after a run that succeeded."""
        return self._ping("success", url)

    @checked
    def ping_on_success_if(self, condition: object, url: str | None) -> Self:
        """`ping_on_success`, if the condition is true now."""
        return self._ping("success", url, condition)

    @checked
    def ping_on_failure(self, url: str) -> Self:
        """Request this URL after a run that failed."""
        return self._ping("failure", url)

    @checked
    def ping_on_failure_if(self, condition: object, url: str | None) -> Self:
        """`ping_on_failure`, if the condition is true now."""
        return self._ping("failure", url, condition)

    @checked
    def notify(self, *urls: Texts) -> Self:
        """Send this task's alerts to these Apprise URLs, as well as SCHEDULE_NOTIFY's."""
        return self._add("notify", *validation.apprise_urls(urls))

    def _output(self, path: Path, append: bool) -> Self:
        file = OutputFile(validation.path(path), bool(append))
        earlier = self._settings.get("output_files", ())
        if OutputFile(file.path, not append) in earlier:
            raise ValueError("one file is both replaced and appended to; keep one")
        return self if file in earlier else self._add("output_files", file)

    def _call(self, stage: Stage, callback: Callback) -> Self:
        return self._add("hooks", Hook(stage, "call", validation.function(callback)))

    def _ping(self, stage: Stage, url: str | None, condition: object = True) -> Self:
        if callable(condition):
            raise ValueError("the condition is read once, so it takes a value and not a function")
        return (
            self._add("hooks", Hook(stage, "ping", validation.web_url(url))) if condition else self
        )
