"""A run's output, as raw bytes at their original offsets."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, exists, func, select

from scheduler_core.store.tables import output
from scheduler_core.store.transaction import Transaction, Where

CHUNK = 128 * 1024
# Room within the cap for the line that says what was left out.
_MARKER_ROOM = 100
# A slow task adds a row for every line. Those within each span of this size are joined.
_JOINED = 32 * 1024


class Piece(NamedTuple):
    start: int
    data: bytes

    @property
    def stop(self) -> int:
        return self.start + len(self.data)


class Gap(NamedTuple):
    """Bytes that the cap dropped."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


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
    size, earlier_size = 0, None
    for piece in pieces:
        earlier_size = piece.start if earlier_size is None else earlier_size
        tx.insert(output, _as_row(run_id, piece))
        size = piece.stop
    if size > cap.head + cap.tail:
        cut = size - cap.tail
        middle = output.c.run_id == run_id, output.c.stop > cap.head, output.c.start >= cap.head
        tx.delete(output, *middle, output.c.stop <= cut)
        first = select(output.c.start, output.c.stop, output.c.data).where(*middle)
        start, stop, data = tx.execute(first.order_by(output.c.stop).limit(1)).one()
        if start < cut:
            tx.update(output, *middle, output.c.stop == stop, start=cut, data=data[cut - start :])
    if earlier_size and earlier_size // _JOINED < size // _JOINED:
        _join_rows(tx, run_id, earlier_size // _JOINED * _JOINED, cap)
    return {"output_size": size, "output_kept": min(size, cap.head + cap.tail)} if size else {}


def _join_rows(tx: Transaction, run_id: int, start: int, cap: Cap) -> None:
    stop = start + _JOINED
    # No row may reach from the head into what can be dropped.
    edge = min(max(start, cap.head), stop)
    for first, last in ((start, edge), (edge, stop)):
        inside = *_ending_in(run_id, first, last), output.c.start >= first
        if len(rows := _rows(tx, *inside)) > 1:
            tx.delete(output, *inside)
            tx.insert(output, *(_as_row(run_id, piece) for piece in joined(rows)))


def read(tx: Transaction, run_id: int, offset: int, limit: int) -> Piece | None:
    """Up to `limit` bytes without a gap, from the first stored byte at or after `offset`."""
    later = output.c.run_id == run_id, output.c.stop > offset
    first = tx.connection.scalar(
        select(output.c.start).where(*later).order_by(output.c.stop).limit(1)
    )
    if first is None:
        return None
    start = max(first, offset)
    pieces = joined(clipped(rows_over(tx, run_id, start, start + limit), start, start + limit))
    return pieces[0] if pieces else None


def rows_over(tx: Transaction, run_id: int, start: int, stop: int) -> list[Piece]:
    """The rows, in order, that hold any of these bytes."""
    return _rows(tx, *_ending_in(run_id, start, stop + CHUNK), output.c.start < stop)


def clipped(pieces: Iterable[Piece], start: int, stop: int) -> list[Piece]:
    return [
        Piece(max(start, first), data[max(0, start - first) : stop - first])
        for first, data in pieces
        if max(start, first) < min(stop, first + len(data))
    ]


def joined(pieces: Iterable[Piece]) -> list[Piece]:
    """One piece for each stretch that has no gap."""
    stretches: list[list[Piece]] = []
    for piece in pieces:
        if not stretches or stretches[-1][-1].stop != piece.start:
            stretches.append([])
        stretches[-1].append(piece)
    return [Piece(each[0].start, b"".join(data for _, data in each)) for each in stretches]


def gaps(tx: Transaction, run_id: int) -> list[Gap]:
    """In order. There are several only if the cap changed between a run's attempts."""
    return [Gap(start or 0, stop) for start, stop in tx.execute(_gaps(), {"run": run_id})]


@cache
def _gaps() -> Executable:
    row, other = output.c, output.alias().c
    same_run = other.run_id == row.run_id
    stop_before = select(func.max(other.stop)).where(same_run, other.stop < row.start)
    follows_a_row = exists().where(same_run, other.stop == row.start)
    return (
        select(stop_before.scalar_subquery(), row.start)
        .where(row.run_id == bindparam("run"), row.start > 0, ~follows_a_row)
        .order_by(row.stop)
    )


def _ending_in(run_id: int, start: int, stop: int) -> tuple[Where, ...]:
    return output.c.run_id == run_id, output.c.stop > start, output.c.stop <= stop


def _rows(tx: Transaction, *where: Where) -> list[Piece]:
    query = select(output.c.start, output.c.data).where(*where).order_by(output.c.stop)
    return [Piece(start, data) for start, data in tx.execute(query).all()]


def _as_row(run_id: int, piece: Piece) -> dict[str, object]:
    return {"run_id": run_id, "stop": piece.stop, **piece._asdict()}


def remove(tx: Transaction, run_ids: Iterable[int]) -> None:
    tx.delete_ids(output, run_ids, "run_id")
