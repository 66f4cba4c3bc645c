"""Runs a workspace's tasks on a Dask cluster whose workers share our file system."""

import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import ngram_lm
from ngram_lm.errors import NgramError
from ngram_lm.tasks.columns import spans
from ngram_lm.tasks.workspace import Workspace, usable_cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 20
_BATCHES_A_THREAD = 6


@dataclass
class Cluster(Workspace):
    """`threads` is the number on all the workers together."""

    client: Any = None

    def at_home(self) -> Workspace:
        home = super().at_home()
        home.threads = usable_cores()
        return home

    def run(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], label: str = ""
    ) -> list[_Result]:
        """Sends items in batches, since Dask spends a millisecond or two on each task."""
        items = list(items)
        step = max(-(-len(items) // (_BATCHES_A_THREAD * self.threads)), 1)
        futures = [self._submit(_each, task, items[span]) for span in spans(len(items), step)]
        batches = self.shown(map(_collect, futures), futures, label)
        try:
            return [result for batch in batches for result in batch]
        finally:
            self.client.cancel(futures)

    def _results(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int
    ) -> Iterator[_Result]:
        pending: deque[Any] = deque()
        for item in items:
            pending.append(self._submit(task, item))
            if len(pending) > ahead * self.threads:
                yield _collect(pending.popleft())
        while pending:
            yield _collect(pending.popleft())

    def _submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        # As bytes, or the scheduler too would unpickle the task, and open any model in it.
        return self.client.submit(_run_pickled, pickle.dumps((task, arguments)), pure=False)

    def workers_memory(self) -> list[int]:
        return list(self.client.run(_memory_limit).values())

    def require_shared(self, *paths: str | os.PathLike[str]) -> None:
        for path in map(os.path.abspath, paths):
            if not all(self.client.run(os.path.exists, path).values()):
                raise NgramError(
                    f"some workers cannot see {path}; the text, the model and --temp-dir must be"
                    " on a file system that all of them share, under the same path"
                )


def _run_pickled(call: bytes) -> Any:
    task, arguments = pickle.loads(call)
    return task(*arguments)


def _each(task: Callable[[_Item], _Result], items: list[_Item]) -> list[_Result]:
    return list(map(task, items))


def _collect(future: Any) -> Any:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        return future.result()
    except (KilledWorker, FutureCancelledError) as error:
        raise NgramError(f"the cluster could not finish the work: {error}") from error


def _memory_limit(dask_worker: Any) -> int:
    """Dask pauses a worker at four fifths of its limit."""
    return int(dask_worker.memory_manager.memory_limit or 0) * 3 // 4


def _version() -> str:
    return ngram_lm.__version__


@contextmanager
def connect(scheduler: Any, threads: int | None, progress: bool) -> Iterator[Workspace]:
    """A cluster for an address or a `distributed.Client`; this machine's threads for `None`."""
    if scheduler is None:
        yield Workspace.local(threads, progress)
        return
    try:
        import distributed
    except ImportError:
        raise NgramError("--scheduler needs Dask: pip install 'ngram-lm[cluster]'") from None
    client = scheduler if isinstance(scheduler, distributed.Client) else _dial(scheduler)
    try:
        _require_workers(client)
        yield Cluster(sum(client.nthreads().values()), progress, client=client)
    finally:
        if client is not scheduler:
            client.close()


def _dial(address: str) -> Any:
    """Dask's own time-out does not cover a port that accepts the connection and then is silent."""
    from distributed import Client

    answer: Future[Any] = Future()

    def call() -> None:
        try:
            answer.set_result(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    try:
        return answer.result(_CONNECT_SECONDS + 2)
    except Exception as error:
        raise NgramError(
            f"no scheduler answers at {address} ({str(error) or 'timed out'})"
        ) from None


def _require_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        versions = set(client.run(_version).values())
    except ImportError:
        versions = set()
    except Exception as error:
        raise NgramError(f"the scheduler has no workers that answer ({error})") from error
    if versions != {_version()}:
        raise NgramError(f"every worker needs ngram-lm {_version()} installed")
