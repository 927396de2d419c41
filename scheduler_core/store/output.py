"""A run's output, as raw bytes at their original offsets."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import func, select

from scheduler_core.store.tables import output
from scheduler_core.store.transaction import Transaction

CHUNK = 128 * 1024
# Room within the cap for the line that says what was left out.
_MARKER_ROOM = 100


class Piece(NamedTuple):
    start: int
    data: bytes

    @property
    def stop(self) -> int:
        return self.start + len(self.data)


class Cap(NamedTuple):
    """How many bytes are kept from the start of the output, and from its end."""

    head: int
    tail: int

    @classmethod
    def of(cls, total: int) -> "Cap":
        return cls(total // 4, total - total // 4 - _MARKER_ROOM)

    def kept_ranges(self, start: int, size: int) -> list[tuple[int, int]]:
        """What to keep of the bytes from `start` on, out of `size` in all."""
        head = (start, min(size, self.head))
        tail = (max(start, self.head, size - self.tail), size)
        return [(first, stop) for first, stop in (head, tail) if first < stop]


def append(tx: Transaction, run_id: int, pieces: Iterable[Piece], cap: Cap) -> dict[str, int]:
    """Store pieces that `cap` chose and drop what they push out. Returns the run's new sizes."""
    size = 0
    for piece in pieces:
        tx.insert(output, {"run_id": run_id, "stop": piece.stop, **piece._asdict()})
        size = piece.stop
    if size > cap.head + cap.tail:
        cut = size - cap.tail
        middle = output.c.run_id == run_id, output.c.stop > cap.head, output.c.start >= cap.head
        tx.delete(output, *middle, output.c.stop <= cut)
        first = select(output.c.start, output.c.stop, output.c.data).where(*middle)
        start, stop, data = tx.execute(first.order_by(output.c.stop).limit(1)).one()
        if start < cut:
            tx.update(output, *middle, output.c.stop == stop, start=cut, data=data[cut - start :])
    return {"output_size": size, "output_kept": min(size, cap.head + cap.tail)} if size else {}


def read(tx: Transaction, run_id: int, offset: int, limit: int) -> Piece | None:
    """Up to `limit` bytes without a gap, from the first stored byte at or after `offset`."""
    later = output.c.run_id == run_id, output.c.stop > offset
    first = tx.connection.scalar(
        select(output.c.start).where(*later).order_by(output.c.stop).limit(1)
    )
    if first is None:
        return None
    query = select(output.c.start, output.c.data).where(
        *later, output.c.stop <= max(first, offset) + limit + CHUNK
    )
    rows = tx.execute(query.order_by(output.c.stop)).all()
    if not rows:
        return None
    data, begin = bytearray(), rows[0].start
    for start, chunk in rows:
        if start != begin + len(data):
            break
        data += chunk
    skipped = max(0, offset - begin)
    return Piece(begin + skipped, bytes(data[skipped : skipped + limit]))


def stored_before(tx: Transaction, run_id: int, offset: int) -> int:
    """The end of the last stored bytes before `offset`, which is less where a gap precedes it."""
    query = select(func.max(output.c.stop)).where(
        output.c.run_id == run_id, output.c.start < offset
    )
    return min(offset, tx.connection.scalar(query) or 0)


def remove(tx: Transaction, run_ids: Iterable[int]) -> None:
    tx.delete_ids(output, run_ids, "run_id")
