"""Keeps tasks on different machines from writing to the same page of a file.

A network file system may write a few bytes by sending the whole page that holds them, which would
undo what another machine has just written beside them. So a task on a cluster writes only whole
pages. The bytes at its edges go back with its result, and the client writes them.
"""

import mmap
from contextvars import ContextVar
from typing import NamedTuple

PAGE = mmap.PAGESIZE


class Write(NamedTuple):
    path: str
    offset: int
    data: bytes | memoryview

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


class PageEdges:
    """The parts of pages that a task has held back."""

    def __init__(self) -> None:
        self.by_end: dict[tuple[str, int], Write] = {}

    def trim(self, write: Write, file_size: int) -> Write:
        """The whole pages of a write. One that carries on from an edge first takes that edge in."""
        if before := self.by_end.pop((write.path, write.offset), None):
            write = before._replace(data=b"".join([before.data, write.data]))
        path, offset, data = write
        first = min(offset + -offset % PAGE, write.end)
        last = write.end if write.end == file_size else max(write.end // PAGE * PAGE, first)
        for start, stop in ((offset, first), (last, write.end)):
            if start < stop:
                edge = bytes(data[start - offset : stop - offset])
                self.by_end[path, stop] = Write(path, start, edge)
        return Write(path, first, data[first - offset : last - offset])

    def fill_in(self, path: str, offset: int, data: memoryview) -> None:
        """Let the task read back what it has written."""
        for edge in self.by_end.values():
            start, stop = max(edge.offset, offset), min(edge.end, offset + len(data))
            if edge.path == path and start < stop:
                own = edge.data[start - edge.offset : stop - edge.offset]
                data[start - offset : stop - offset] = own


# Set while a cluster's worker runs a task. One machine's threads share their pages, and need none.
task_edges: ContextVar[PageEdges | None] = ContextVar("task_edges", default=None)
