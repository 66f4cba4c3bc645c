"""Runs a workspace's tasks on a Dask cluster whose workers share our file system."""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from ngram_lm import errors
from ngram_lm.errors import NgramError, file_errors, held_warnings, option, warn
from ngram_lm.runtime.tasks.files import write_to_file
from ngram_lm.runtime.tasks.machine import usable_cores
from ngram_lm.runtime.tasks.pages import PageEdges, task_edges
from ngram_lm.runtime.tasks.workspace import Workspace

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 20
_SECONDS_BETWEEN_CHECKS = 5.0
_BATCHES_A_THREAD = 6
_LARGEST_BATCH = 256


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
        items = items if isinstance(items, Sized) else list(items)
        step = min(max(-(-len(items) // (_BATCHES_A_THREAD * self.threads)), 1), _LARGEST_BATCH)
        remaining = iter(items)
        batches = iter(lambda: list(islice(remaining, step)), [])
        results = self._results(partial(_each, task), batches, _BATCHES_A_THREAD)
        return list(self.shown(chain.from_iterable(results), items, label))

    def _results(
        self, task: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int
    ) -> Iterator[_Result]:
        pending: deque[tuple[Any, _Item]] = deque()  # An item's files last while it is held here.
        try:
            for item in items:
                # As bytes, or the scheduler too would unpickle the task, and open any model in it.
                call = pickle.dumps((task, item))
                future = self.client.submit(_run_on_worker, call, errors.shows_flags, pure=False)
                pending.append((future, item))
                if len(pending) > ahead * self.threads:
                    yield self._collect(*pending.popleft())
            while pending:
                yield self._collect(*pending.popleft())
        finally:
            if pending:
                self.client.cancel([future for future, _ in pending])

    def _collect(self, future: Any, _item: object) -> Any:
        result, edges, messages = pickle.loads(self._wait_for(future))
        for message in messages:
            warn(message)
        for edge in edges:
            with file_errors(f"write {edge.path}"):
                write_to_file(edge)
        return result

    def _wait_for(self, future: Any) -> bytes:
        import distributed
        from distributed.client import FutureCancelledError

        had_workers = True
        while True:
            is_done = future.done()
            try:
                return future.result(None if is_done else _SECONDS_BETWEEN_CHECKS)
            except (distributed.KilledWorker, FutureCancelledError) as error:
                raise NgramError(f"the cluster could not finish the work: {error}") from error
            except distributed.TimeoutError:
                if is_done:  # The task itself raised it.
                    raise
            has_workers = self.client.status != "running" or bool(self.client.nthreads())
            if had_workers and not has_workers:
                warn("the cluster has no workers left; waiting for one to join (Ctrl-C stops)")
            had_workers = has_workers

    def workers_memory(self) -> list[int]:
        return list(self.client.run(_memory_limit).values())

    def require_shared(self, *paths: str | os.PathLike[str]) -> None:
        for path in map(os.path.abspath, paths):
            if not all(self.client.run(os.path.exists, path).values()):
                raise NgramError(
                    f"some workers cannot see {path}; the text, the model and {option('temp_dir')}"
                    " must be on a file system that all of them share, under the same path"
                )


def _run_on_worker(call: bytes, shows_flags: bool) -> bytes:
    errors.shows_flags = shows_flags  # Its messages are for the client's user.
    task, item = pickle.loads(call)
    edges = PageEdges()
    messages: list[str] = []
    token, held = task_edges.set(edges), held_warnings.set(messages)
    try:
        return pickle.dumps((task(item), list(edges.by_end.values()), messages))
    finally:
        task_edges.reset(token)
        held_warnings.reset(held)


def _each(task: Callable[[_Item], _Result], items: list[_Item]) -> list[_Result]:
    return list(map(task, items))


def _memory_limit(dask_worker: Any) -> int:
    """Dask pauses a worker at four fifths of its limit."""
    return int(dask_worker.memory_manager.memory_limit or 0) * 3 // 4


def _version() -> str:
    return sys.modules["ngram_lm"].__version__


@contextmanager
def connect(scheduler: Any, threads: int | None, progress: bool) -> Iterator[Workspace]:
    """A cluster for an address or a `distributed.Client`; this machine's threads for `None`."""
    if scheduler is None:
        yield Workspace.local(threads, progress)
        return
    try:
        import distributed
    except ImportError:
        raise NgramError(
            f"{option('scheduler')} needs Dask: `pip install 'dask[distributed]'`"
        ) from None
    client = scheduler if isinstance(scheduler, distributed.Client) else _dial(scheduler)
    try:
        _require_workers(client)
        yield Cluster(sum(client.nthreads().values()), progress, client=client)
    finally:
        if client is not scheduler:
            client.close()


def _dial(address: str) -> Any:
    """A first client finds a wrong address quickly. The one that is kept has Dask's time-outs."""
    from concurrent.futures import Future
    from threading import Thread

    from distributed import Client

    answer: Future[None] = Future()

    def call() -> None:
        try:
            Client(address, timeout=_CONNECT_SECONDS, set_as_default=False).close()
            answer.set_result(None)
        except Exception as error:
            answer.set_exception(error)

    # Dask's time-out does not cover a port that accepts the connection and then is silent.
    Thread(target=call, daemon=True).start()
    try:
        answer.result(_CONNECT_SECONDS + 2)
        return Client(address, set_as_default=False)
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
