"""The text to look for in a log, and what counts as a match."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from scheduler_core.runner.log_text import replace_controls, searchable

LONGEST_QUERY = 200
_LAST_LETTER_WITH_CASE = 0x1E943


class Query:
    """Plain text within one line. Matches do not overlap."""

    def __init__(self, text: str, *, match_case: bool = False) -> None:
        """Raises a ValueError that names the cause."""
        if not 0 < len(text) <= LONGEST_QUERY:
            raise ValueError(f"The text to find must have 1 to {LONGEST_QUERY} characters")
        if "\n" in text or "\r" in text:
            raise ValueError("The text to find must be one line")
        self.text, self.match_case = text, match_case
        # Like the log, it has U+FFFD for control characters and for bytes that are not UTF-8.
        shown = replace_controls(re.sub("[\ud800-\udfff]", "\ufffd", text))
        cases = () if match_case else {_cases_of(letter) for letter in shown}
        self._swaps = [(other, each[0]) for each in cases for other in each[1:]]
        self._has_unreadable = "\ufffd" in shown
        self.needle = self._fold(shown)

    def haystack(self, data: bytes) -> str:
        """The text in which to look for `needle`. Every character is where a reader sees it."""
        text = searchable(data)
        return self._fold(replace_controls(text) if self._has_unreadable else text)

    def starts(self, plain: str) -> Iterator[int]:
        """Where it matches in readable text that has no colours."""
        text, start = self._fold(plain), 0
        while (start := text.find(self.needle, start)) >= 0:
            yield start
            start += len(self.needle)

    def _fold(self, text: str) -> str:
        if self._swaps and text.isascii():
            return text.lower()
        # Outside ASCII, `lower` takes several times as long, and can change a text's length.
        for other, letter in self._swaps:
            if other in text:
                text = text.replace(other, letter)
        return text


@lru_cache(maxsize=4096)
def _cases_of(letter: str) -> str:
    """All the ways to write it, a small letter first."""
    if letter.lower() == letter.upper():
        return letter
    cases = re.findall(re.escape(letter), _all_letters(), re.IGNORECASE)
    return "".join(sorted(cases, key=str.isupper)) or letter


@cache
def _all_letters() -> str:
    return "".join(map(chr, range(_LAST_LETTER_WITH_CASE + 1)))
