"""A cluster on a file system where each write reads and rewrites whole pages, as NFS may."""

import os
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest
from conftest import write

from ngram_lm.runtime.tasks import files
from ngram_lm.runtime.tasks.cluster import Cluster
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.pages import PAGE, PageEdges
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.saving import saving
from ngram_lm.training.gathering import (
    count_statistics,
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import smoother_for
from ngram_lm.training.smoothing.estimation import estimate


class SimultaneousClient:
    """Each task sees the pages as they were before any that is still awaited wrote to them."""

    def __init__(self, monkeypatch):
        self.awaited, self.stale_pages, self.own_pages = 0, {}, None
        self.write_to_file = files.write_to_file
        monkeypatch.setattr(files, "write_to_file", self.write_whole_pages)

    def write_whole_pages(self, write):
        if self.own_pages is not None and write.data:
            for offset in range(write.offset // PAGE * PAGE, write.end, PAGE):
                if (page := (write.path, offset)) not in self.own_pages:
                    self.own_pages.add(page)
                    with open(write.path, "r+b") as file:
                        now = os.pread(file.fileno(), PAGE, offset)
                        os.pwrite(file.fileno(), self.stale_pages.setdefault(page, now), offset)
        self.write_to_file(write)

    def submit(self, function, *arguments, pure):
        if not self.awaited:
            self.stale_pages.clear()
        self.awaited, self.own_pages, future = self.awaited + 1, set(), Future()
        result, self.own_pages = function(*arguments), None

        def collect(_timeout):
            self.awaited -= 1
            return result

        future.result = collect
        return future

    def run(self, function, *arguments):
        return {"worker": function(*arguments)}


def model_bytes(corpus, workspace):
    counting = TrainOptions(order=3, prune="0,0,1")
    statistics = count_statistics(counting, read_text(counting, corpus, workspace), workspace)
    with saving("m.nglm", workspace) as save:
        save(estimate(smoother_for("kneser-ney"), statistics))
    return Path("m.nglm").read_bytes()


@pytest.fixture
def cluster(monkeypatch):
    pytest.importorskip("distributed")
    client = SimultaneousClient(monkeypatch)
    return Cluster(3, False, Allocator("."), 700, 3000, 10_000, client=client)


def test_no_task_undoes_anothers_write(cluster, emma):
    corpus = write("corpus.txt", "\n".join(emma[:600]))
    assert model_bytes(corpus, cluster) == model_bytes(corpus, Workspace())


def write_and_read_back(job):
    column, span = job
    column[span] = np.arange(span.start, span.stop)
    return column[span].tolist()


@pytest.mark.parametrize("is_careful", [True, False])
def test_neighbouring_writes(cluster, is_careful, monkeypatch):
    """The careless case shows that the mock does lose writes."""
    if not is_careful:
        monkeypatch.setattr(PageEdges, "trim", lambda _, write, size: write)
    column, cuts = cluster.allocator.column(9000, np.uint32), [0, 5, 6, 1024, 3000, 8999, 9000]
    jobs = [(column, span) for span in map(slice, cuts, cuts[1:])]
    seen = cluster.run(write_and_read_back, jobs)
    assert [value for own in seen for value in own] == list(range(9000))
    assert (column[:].tolist() == list(range(9000))) == is_careful
