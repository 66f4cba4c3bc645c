"""What a job holds in memory does not grow with its input."""

import os
import tracemalloc
import weakref
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from conftest import FEW_COUNTS, as_bytes, expects, write

import ngram_lm
from ngram_lm.runtime.arrays import exchange
from ngram_lm.runtime.tasks import budget, files
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.machine import available_memory, usable_cores
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage import loading
from ngram_lm.training.counting import counter
from ngram_lm.training.gathering import (
    count_statistics,
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import smoother_for
from ngram_lm.training.smoothing.estimation import Estimator

Mount = namedtuple("Mount", "mountpoint fstype")


def statistics_of(text, workspace, **options):
    counting = TrainOptions(order=3, **options)
    return count_statistics(counting, read_text(counting, text, workspace), workspace)


@expects(FEW_COUNTS)
def test_bookkeeping_grows_no_faster_than_a_merge_sort(monkeypatch):
    """Eight times the slices make one more round of merging, and not 64 times the pieces."""
    reads, most_files, read = [], [], files.FileColumn.__getitem__

    def counted(column, span):
        reads[-1] += 1
        most_files[-1] = max(most_files[-1], len(files._owned) - files._dropped.qsize())
        return read(column, span)

    monkeypatch.setattr(files.FileColumn, "__getitem__", counted)
    for module in (counter, exchange):
        monkeypatch.setattr(module, "FAN_IN", 8)
    for slices in (8, 64):
        reads.append(0), most_files.append(0)
        text = np.random.default_rng(0).integers(0, 30, (20 * slices, 8)).astype(str).tolist()
        workspace = Workspace(1, False, Allocator("."), block=64, part=128, capacity=200)
        Estimator(smoother_for("kneser-ney"), statistics_of(text, workspace)).tables()
    assert reads[1] < 2 * 8 * reads[0]
    assert most_files[1] < 4 * most_files[0]


@pytest.mark.parametrize("threads", [2, 16, 64])
def test_more_threads_do_not_cut_a_budget_into_crumbs(threads):
    with budget.bounded(Workspace(threads), "500M", 120, None) as workspace:
        assert workspace.threads == min(threads, 4)
        assert workspace.capacity // workspace.threads > 400_000
    with budget.bounded(Workspace(threads), "4G", 120, None) as workspace:
        assert workspace.threads == min(threads, 60)


@expects("cannot be kept")
@pytest.mark.parametrize("method", ["jelinek-mercer", "lidstone"])
def test_a_large_dev_text_stays_within_the_budget(method, emma, persuasion):
    dev = write("dev.txt", "\n".join(persuasion * 3))
    free = ngram_lm.train(emma[:200], 3, method, dev=dev)
    tracemalloc.start()
    try:
        bounded = ngram_lm.train(emma[:200], 3, method, dev=dev, memory="32M")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 << 20  # What that budget leaves for the work.
    assert as_bytes(bounded) == as_bytes(free)


def test_estimation_lets_go_of_the_counts(emma):
    statistics = statistics_of(emma[:200], Workspace())
    middle, top = (weakref.ref(level.counts) for level in statistics.levels[1:])
    estimator = Estimator(smoother_for("kneser-ney"), statistics)
    del statistics
    assert middle() is None  # Kneser-Ney uses the raw counts of the top order alone.
    assert top() is not None
    estimator.tables()
    assert top() is None


def test_a_file_goes_when_its_column_does():
    first = Allocator(".").keep(np.arange(5))
    second = Allocator(".").keep(np.arange(3))
    del first
    third = Allocator(".").keep(np.arange(4))
    assert len(os.listdir()) == 2
    assert (second[:].tolist(), third[:].tolist()) == ([0, 1, 2], [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used"),
    [
        ("0::/pod/app", "pod", "memory.max", "anon"),
        ("0::/pod/app", "pod/app", "memory.high", "anon"),
        ("4:memory:/docker/x", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_containers_memory_limit_counts(line, folder, limit, used):
    write("proc/self/cgroup", f"5:cpu:/\n{line}\n")
    write(f"sys/fs/cgroup/{folder}/memory.max", "max\n")
    write(f"sys/fs/cgroup/{folder}/{limit}", "5000000\n")
    write(f"sys/fs/cgroup/{folder}/memory.stat", f"file 3000000\n{used} 1000000\n")
    assert available_memory(Path.cwd()) == 4_000_000


@pytest.mark.parametrize(
    ("line", "name", "quota", "cores"),
    [
        ("0::/pod/app", "pod/cpu.max", "250000 100000", 3),
        ("0::/pod/app", "pod/cpu.max", "max 100000", 64),
        ("3:cpu,cpuacct:/docker/x", "cpu/cpu.cfs_quota_us", "50000", 1),
        ("3:cpu,cpuacct:/docker/x", "cpu/cpu.cfs_quota_us", "-1", 64),
    ],
)
def test_a_containers_cpu_quota_counts(line, name, quota, cores, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    write("proc/self/cgroup", f"{line}\n")
    write(f"sys/fs/cgroup/{name}", f"{quota}\n")
    write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n")
    assert usable_cores(Path.cwd()) == cores


@expects("cannot be kept")
def test_a_temporary_folder_in_memory_gives_way_to_the_outputs(emma, monkeypatch):
    temp, models = (Path(name).resolve() for name in ("temp", "models"))
    temp.mkdir(), models.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temp))
    mounts = [Mount(temp.anchor, "ext4"), Mount(str(temp), "tmpfs")]
    monkeypatch.setattr("psutil.disk_partitions", lambda **_: mounts)
    spilled = []

    def lines():
        yield from emma
        spilled.extend(path.parent for path in Path.cwd().glob("*/.ngram-lm-*"))

    ngram_lm.train(lines(), 2, memory="1M", output=models / "m.nglm")
    assert spilled == [models]
    with pytest.warns(ngram_lm.NgramWarning, match="held in memory"):
        ngram_lm.train(emma, 2, memory="1M", temp_dir=temp)


@pytest.mark.parametrize(("version", "file"), [(2, "memory.max"), (1, "memory.limit_in_bytes")])
def test_a_share_of_the_memory_is_of_the_containers(version, file, monkeypatch):
    write(file, str(600 << 20)), write("memory.stat", "anon 9000000\ntotal_rss 9000000\n")
    monkeypatch.setattr(
        "ngram_lm.runtime.tasks.machine._control_groups", lambda *_: [(version, Path())]
    )
    assert budget.parse_size("50%") == 300 << 20


def test_a_share_of_the_memory_is_of_a_workers(monkeypatch):
    monkeypatch.setattr(Workspace, "workers_memory", lambda _: [600 << 20, 800 << 20])
    with (
        budget.bounded(Workspace(), "50%", 120, None) as share,
        budget.bounded(Workspace(), "300M", 120, None) as size,
    ):
        assert share.capacity == size.capacity


@expects("cannot be kept", "held in memory")
def test_no_file_is_left_to_delete_once_a_spilled_model_is_mapped(emma, monkeypatch):
    """Windows could not delete it."""
    real, names = loading._mapped, []

    def mapping(descriptor):
        names.append(os.fstat(descriptor).st_nlink)
        return real(descriptor)

    monkeypatch.setattr(loading, "_mapped", mapping)
    model = ngram_lm.train(emma, memory="1M", temp_dir=".")
    if os.name != "nt":  # There a deleted file keeps its name until the mapping ends.
        assert (names[-1], os.listdir()) == (0, [])
    assert model.score("she was") < 0
    del model
    assert os.listdir() == []
