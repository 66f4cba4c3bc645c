"""A pool of threads. That of `concurrent.futures` refuses work once the main thread has ended."""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, Generic, TypeVar

_Result = TypeVar("_Result")


class Job(Generic[_Result]):
    """A task that has been handed to a pool."""

    def __init__(self, task: Callable[[], _Result], has_thread: bool) -> None:
        self._task: Callable[[], _Result] | None = task
        self._has_thread = has_thread
        self._error: BaseException | None = None
        self._unfinished = Lock()
        self._unfinished.acquire()

    def run(self) -> None:
        task, self._task = self._task, None
        if task is None:
            return
        try:
            self._result = task()
        except BaseException as error:
            self._error = error
        finally:
            del task  # What it holds must be free by the time that the caller goes on.
            self._unfinished.release()

    def cancel(self) -> None:
        self._task = None

    def result(self) -> _Result:
        """Waits for the task, or runs it here if the system would not start any thread."""
        if not self._has_thread:
            self.run()
        with self._unfinished:
            if self._error is not None:
                raise self._error
            return self._result


class Pool:
    """Starts up to `size` threads as jobs arrive. They end when the `with` block does."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads: list[Thread] = []
        self._jobs: SimpleQueue[Job[Any] | None] = SimpleQueue()

    def submit(self, task: Callable[[], _Result]) -> Job[_Result]:
        if len(self._threads) < self._size:
            thread = Thread(target=self._work, daemon=True)
            try:
                thread.start()
                self._threads.append(thread)
            except RuntimeError:  # The limit on threads or on address space is reached.
                self._size = len(self._threads)
        job = Job(task, has_thread=bool(self._threads))
        if self._threads:
            self._jobs.put(job)
        return job

    def _work(self) -> None:
        while job := self._jobs.get():
            job.run()
            del job

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        """After an error or an interrupt, nobody waits for the jobs that are still running."""
        for _thread in self._threads:
            self._jobs.put(None)
        if error_type is None:
            for thread in self._threads:
                thread.join()
