"""Timing a site's commands and requests, counting their SQL statements, and checking answers."""

import shlex
import statistics
from typing import NamedTuple

from benchmarks.processes import MINUTE, require

SAMPLES = 3


class Cost(NamedTuple):
    milliseconds: float
    statements: float


class Stopwatch:
    """Each answer must have the `expected` text. What changes something is timed only once."""

    def __init__(self, site):
        self.site = site
        self.visitor = None
        # By title, in the order of timing.
        self.costs = {}

    def tick(self, title, minutes, successes):
        def call():
            self.site.minute += minutes * MINUTE
            elapsed, count = self.site.tick(self.site.minute)
            require(count >= successes, f"{title}: {count} runs succeeded")
            return elapsed, ""

        self._time(title, call, "", 1)

    def read(self, line, expected, title=None, *, codes=(0,)):
        return self.command(line, expected, title, codes=codes, samples=SAMPLES)

    def command(self, line, expected, title=None, *, codes=(0,), samples=1):
        def call():
            return self.site.flask("schedule", *shlex.split(line), codes=codes)

        return self._time(title or f"`{line}`", call, expected, samples)

    def get(self, path, expected, title=None):
        return self._request(title or f"`GET {path}`", path, None, expected, SAMPLES)

    def post(self, path, fields, expected, title=None):
        return self._request(title or f"`POST {path}`", path, fields, expected, 1)

    def _request(self, title, path, fields, expected, samples):
        def call():
            elapsed, response = self.visitor.request(path, fields), self.visitor.response
            # A page's action answers in its headers.
            return elapsed, response.text or str(response.headers)

        return self._time(title, call, expected, samples)

    def _time(self, title, call, expected, samples):
        """Returns the last answer."""
        costs = []
        for _ in range(samples):
            before = self.site.statements
            elapsed, answer = call()
            costs.append((elapsed, self.site.statements - before))
            require(expected in answer, f"{title} lacks {expected!r}: {answer[-1000:]}")
        self.costs[title] = Cost(*map(statistics.median, zip(*costs, strict=True)))
        return answer
