"""The line of a call, from its code object and instruction."""

from bisect import bisect_right
from types import CodeType


class LineNumbers:
    """Reads each line table once.

    `frame.f_lineno` reads it from the start every time, which takes seconds for a module with
    10,000 definitions.
    """

    def __init__(self) -> None:
        # By id, because hashing a code object reads all of it too. Holding it keeps the id taken.
        self._tables: dict[int, tuple[CodeType, list[int], list[int]]] = {}

    def find(self, code: CodeType, instruction: int) -> int:
        _, starts, lines = self._tables.get(id(code)) or self._read(code)
        return lines[bisect_right(starts, instruction) - 1]

    def _read(self, code: CodeType) -> tuple[CodeType, list[int], list[int]]:
        starts, lines = [0], [code.co_firstlineno]
        for start, _, line in code.co_lines():
            if line and line != lines[-1]:
                starts.append(start)
                lines.append(line)
        return self._tables.setdefault(id(code), (code, starts, lines))
