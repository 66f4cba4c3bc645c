import json
import os
import signal
import socket
import sys
import threading
import time
import warnings
from pathlib import Path

import naive
import pytest
from conftest import FEW_COUNTS, as_bytes, expects, write
from hypothesis import given
from hypothesis import strategies as st

import ngram_lm
from ngram_lm.applications.filtering.selection import Selection
from ngram_lm.runtime.tasks.budget import parse_size
from ngram_lm.runtime.tasks.cluster import connect
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.saving import saving
from ngram_lm.text.writing.folders import Journal
from ngram_lm.training.gathering import (
    count_statistics,
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import METHODS, smoother_for
from ngram_lm.training.smoothing.estimation import estimate

SPILLING = [name for name in METHODS if not smoother_for(name).needs_memory]
mostly_one_word = naive.corpora.map(lambda lines: [["a"] * 9 + line for line in lines])


def files_made(corpus, recipe, method, workspace):
    tables = estimate(
        smoother_for(method),
        count_statistics(recipe, read_text(recipe, corpus, workspace), workspace),
    )
    for name in ("m.nglm", "m.arpa"):
        with saving(name, workspace) as save:
            save(tables)
    return Path("m.nglm").read_bytes(), Path("m.arpa").read_bytes()


@expects("too little text", FEW_COUNTS, "vocabulary does not have", "drops every word")
@given(
    st.one_of(naive.corpora, mostly_one_word),
    st.builds(
        TrainOptions,
        order=st.integers(2, 5),
        prune=st.sampled_from([0, "0,1", 1]),
        vocab=st.sampled_from([None, ["a c z"]]),
    ),
    st.sampled_from(SPILLING),
    st.tuples(st.integers(2, 30), st.integers(16, 200), st.integers(4, 100)),
)
def test_tiny_parts_give_the_same_bytes(corpus, recipe, method, sizes):
    path = write("corpus.txt", "\n".join(map(" ".join, [*corpus, ["a"]])))
    Path("spill").mkdir(exist_ok=True)
    expected = files_made(path, recipe, method, Workspace())
    assert files_made(path, recipe, method, Workspace(2, block=sizes[0])) == expected
    assert (
        files_made(path, recipe, method, Workspace(1, False, Allocator("spill"), *sizes))
        == expected
    )


@expects("cannot be kept")
@pytest.mark.parametrize("method", SPILLING)
def test_a_budget_gives_the_same_bytes_and_leaves_no_files(method, emma):
    Path("temp").mkdir()
    spilled = []

    def lines():
        yield from emma
        spilled.extend(os.listdir("temp"))

    bounded = ngram_lm.train(lines(), 4, method, memory="1M", temp_dir="temp", threads=1)
    assert as_bytes(bounded) == as_bytes(ngram_lm.train(emma, 4, method))
    assert spilled
    assert os.listdir("temp") == [] or sys.platform == "win32"


@expects("cannot be kept")
def test_temporary_files_go_on_an_error_and_a_small_corpus_makes_none(emma):
    Path("temp").mkdir()

    def lines():
        yield from emma
        assert os.listdir("temp") == []

    ngram_lm.train(lines(), temp_dir="temp")
    with pytest.raises(ngram_lm.NgramError, match="white space"):
        ngram_lm.train([*emma, *emma, ["a b"]], memory="1M", temp_dir="temp")
    assert os.listdir("temp") == []


def test_learned_refuses_before_it_starts():
    with pytest.raises(ngram_lm.NgramError, match="fits in this machine's memory"):
        ngram_lm.train(iter(pytest.fail, None), smoothing="learned", memory="1G")


def test_sizes():
    assert list(map(parse_size, ["1G", "1.5 gib", "300MB", 4096])) == [
        2**30,
        3 * 2**29,
        300 * 2**20,
        4096,
    ]


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 50,
    }
    with (
        distributed.LocalCluster(n_workers=2, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def shards(emma):
    for index in range(3):
        write(f"shards/{index}.txt", "\n".join(emma[1000 * index : 1000 * (index + 1)]))
    return "shards"


@pytest.mark.parametrize("method", SPILLING)
def test_a_cluster_gives_the_same_bytes(client, shards, method):
    options = {"prune": "0,1", "min_count": 2} if method in SPILLING[::2] else {}
    remote = ngram_lm.train(shards, 2, method, scheduler=client, **options)
    assert as_bytes(remote) == as_bytes(ngram_lm.train(shards, 2, method, **options))


def test_a_cluster_resumes_buckets_with_a_model_for_each_language(client, emma, monkeypatch):
    for name, lines in {"a": emma[:300], "b": emma[300:600]}.items():
        ngram_lm.train(lines, 2, output=f"{name}.nglm")
        records = (json.dumps({"text": x, "lang": "ab"[len(x) % 2]}) for x in lines)
        write(f"in/{name}.jsonl", "\n".join(records))
    options = {"field": "text", "model_field": "lang", "buckets": 0.5, "resume": True}
    expected = Selection(Path("{}.nglm"), "in", **options).write("here/")
    remote = Selection(Path("{}.nglm"), "in", scheduler=client, **options)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            Journal, "note_written", lambda *x, note=Journal.note_written: note(*x) or 1 / 0
        )
        remote.write("there/")
    assert remote.write("there/") == expected
    for path in Path("here").rglob("*.jsonl"):
        assert Path("there", *path.parts[1:]).read_bytes() == path.read_bytes()


def test_a_cluster_writes_the_same_kenlm_file(client, shards):
    ngram_lm.train(shards, 3, scheduler=client, output="remote.bin").save("local.bin")
    assert Path("remote.bin").read_bytes() == Path("local.bin").read_bytes()


def test_evaluate_and_filter_on_a_cluster(client, shards, persuasion, monkeypatch):
    ngram_lm.train(persuasion, output="m.nglm")
    model, address = ngram_lm.load("m.nglm"), client.scheduler.address
    expected = model.evaluate(shards), model.filter(shards, keep=0.4).write("here")
    monkeypatch.setattr(
        "ngram_lm.text.reading.files.read_chunks", pytest.fail
    )  # Only workers may read.
    assert model.evaluate(shards, scheduler=address) == expected[0]
    assert model.filter(shards, keep=0.4, scheduler=address).write("there") == expected[1]
    assert Path("there/2.txt").read_bytes() == Path("here/2.txt").read_bytes()
    assert ngram_lm.train(shards, scheduler=address).order == 3


@expects(FEW_COUNTS)
def test_a_workers_warning_reaches_the_user(client):
    path = write("a.jsonl", '{"text": "a b"}\n{"text": "cut')
    with pytest.warns(ngram_lm.NgramWarning, match="skipped 1 bad record"):
        ngram_lm.train(path, field="text", skip_bad_records=True, scheduler=client)


def test_a_workers_error_reaches_the_user(client):
    with pytest.raises(ngram_lm.NgramError, match="encoding"):
        ngram_lm.train(write("a.txt", b"\xff"), scheduler=client)


@expects("cannot be kept")
def test_a_worker_may_die_partway(client, shards):
    Path("temp").mkdir()
    victim, killed = next(iter(client.run(os.getpid).values())), threading.Event()

    def kill_when_under_way():
        while len(list(Path("temp").glob("*/*"))) < 30:
            time.sleep(0.002)
        os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
        killed.set()

    threading.Thread(target=kill_when_under_way, daemon=True).start()
    ngram_lm.train(shards, 4, scheduler=client, memory="1M", temp_dir="temp", output="there.arpa")
    assert killed.is_set()
    ngram_lm.train(shards, 4, output="here.arpa")
    assert Path("there.arpa").read_bytes() == Path("here.arpa").read_bytes()


def test_a_scheduler_that_does_not_answer():
    pytest.importorskip("distributed")
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(ngram_lm.NgramError, match="no scheduler answers"),
    ):
        ngram_lm.train(["a"], scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_only_the_first_contact_has_a_short_time_out(client):
    with connect(client.scheduler.address, None, False) as cluster:
        assert cluster.client._timeout == client._timeout


def test_it_says_that_it_waits_when_no_worker_is_left(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("ngram_lm.runtime.tasks.cluster._SECONDS_BETWEEN_CHECKS", 0.05)
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # For its health checks.
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **settings) as local,
        connect(local.scheduler_address, None, False) as cluster,
        warnings.catch_warnings(),
    ):
        local.scale(0)
        while cluster.client.nthreads():
            time.sleep(0.01)
        said = []

        def bring_one_back(message, *_):
            said.append(str(message))
            local.scale(1)

        warnings.simplefilter("always", ngram_lm.NgramWarning)
        warnings.showwarning = bring_one_back
        assert cluster.run(abs, [-1, -2]) == [1, 2]
    assert any("no workers left; waiting" in message for message in said)


def test_without_dask_the_message_names_dask_itself(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ngram_lm.NgramError, match=r"pip install 'dask\[distributed\]'"):
        ngram_lm.train(["a b"], scheduler="127.0.0.1:1")
