"""Each test really causes its fault, in a process of its own."""

import gzip
import os
import random
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import COMMAND, cli, write

import ngram_lm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux to cause the faults")
NGRAM_LM = shlex.join(COMMAND)


@pytest.fixture
def corpus(emma):
    return write("corpus.txt", "\n".join(emma))


def with_own_mounts(script, **options):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    return subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True, **options
    )


@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_during_the_write(corpus, stop):
    stop = signal.Signals[stop]
    write("m.arpa.xz", "old"), Path("temp").mkdir()
    options = ["-n", "5", "-o", "m.arpa.xz", "--memory", "1M", "--temp-dir", "temp"]
    with subprocess.Popen(
        [*COMMAND, "train", corpus, *options],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: [
            signal.signal(x, signal.SIG_DFL) for x in (signal.SIGINT, signal.SIGHUP)
        ],
    ) as process:
        while not any(draft.stat().st_size > 100 for draft in Path().glob(".m.arpa*")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(stop)
        message = process.stderr.read()
    assert Path("m.arpa.xz").read_text() == "old"
    if stop != signal.SIGKILL:
        assert (process.returncode, message.splitlines()[-1]) == (130, b"ngram-lm: interrupted")
        assert sorted(map(str, Path().rglob("*"))) == ["corpus.txt", "m.arpa.xz", "temp"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o disk/m.nglm", "cannot write disk/m.nglm: the disk is full"),
        ("-o disk/m.arpa", "cannot write disk/m.arpa: the disk is full"),
        ("-o m.nglm --memory 1M --temp-dir disk", "disk (see --temp-dir): the disk is full"),
    ],
)
def test_a_full_disk(corpus, options, message):
    done = with_own_mounts(
        "mkdir disk; mount -t tmpfs -o size=300k none disk;"
        " echo old | tee disk/m.nglm > disk/m.arpa;"
        f" {NGRAM_LM} train corpus.txt {options}; echo $?; ls -A disk; cat disk/*"
    )
    assert done.stdout.split() == ["1", "m.arpa", "m.nglm", "old", "old"]
    assert message in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", ["m.nglm", "m.arpa"])
def test_the_whole_file_is_on_the_disk_before_it_takes_its_name(name, tiny, monkeypatch):
    monkeypatch.setattr("ngram_lm.text.writing.output._SECONDS_BETWEEN_SYNCS", 1000)
    synced = []
    monkeypatch.setattr(os, "fsync", lambda x: synced.append((os.pread(x, 9999, 0), os.listdir())))
    tiny.save(name)
    assert [(data, name in names) for data, names in synced] == [(Path(name).read_bytes(), False)]


def test_a_full_standard_output(tiny):
    done = subprocess.run(
        f"{NGRAM_LM} score t.nglm t.txt > /dev/full", shell=True, capture_output=True
    )
    assert done.returncode == 1
    assert b"standard output: the disk is full" in done.stderr


@pytest.mark.parametrize("command", ["score t.nglm corpus.txt --tokens", "train corpus.txt -o -"])
def test_a_closed_pipe(tiny, corpus, command):
    done = subprocess.run(f"{NGRAM_LM} {command} -q | head -n 1", shell=True, capture_output=True)
    assert (done.stdout.count(b"\n"), done.stderr) == (1, b"")


def test_a_cut_gzip_file(tiny, corpus):
    write("cut.gz", gzip.compress(corpus.read_bytes())[:-1000])
    assert (
        "cut.gz: the compressed data is cut short"
        in cli("train", "cut.gz", "-o", "t.nglm", status=1).stderr
    )
    assert ngram_lm.load("t.nglm").ngrams == tiny.ngrams


def test_too_little_memory(tiny, corpus):
    words = random.Random(0).choices(corpus.read_text("utf-8").split(), k=3_000_000)
    write("big.txt", "\n".join(" ".join(words[i : i + 50]) for i in range(0, len(words), 50)))
    script = (
        "import resource, psutil, ngram_lm, ngram_lm.cli.process as process\n"
        "ngram_lm.train('corpus.txt', output='warm.nglm')\n"
        "limit = psutil.Process().memory_info().vms + (100 << 20)\n"
        "resource.setrlimit(resource.RLIMIT_AS, (limit, limit))\n"
        "process.run()"
    )
    command = [sys.executable, "-c", script, "train", "big.txt", "-o", "t.nglm", "--threads", "1"]
    command += ["--order", "7"]
    done = subprocess.run([*command, "--memory", "50G"], capture_output=True, text=True)
    assert (done.returncode, "out of memory" in done.stderr.splitlines()[-1]) == (1, True)
    assert ngram_lm.load("t.nglm").ngrams == tiny.ngrams
    # Left to itself, it sees the limit and turns to the disk.
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_a_read_only_install_and_home(tiny):
    package = shlex.quote(str(Path(ngram_lm.__file__).parent))
    hidden = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    done = with_own_mounts(
        f"mkdir home; mount -t tmpfs -o ro none home; mount --bind -o ro {package} {package};"
        f" HOME=$PWD/home {NGRAM_LM} predict t.nglm '<s>' -k 1",
        env=env,
    )
    assert done.stdout.split()[2] == "a"
    assert "no cache folder can be written" in done.stderr


def test_two_first_runs_at_once():
    script = (
        "import sys; from ngram_lm.text.spans import Spans\n"
        "print(Spans.of(b'a b\\n').keys.tolist(), 'numba' in sys.modules)"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}

    def start():
        command = [sys.executable, "-c", script]
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)

    racers = {racer.communicate()[0] for racer in (start(), start())}
    compiled, cached = "[97, 98, 10] True\n", "[97, 98, 10] False\n"
    assert compiled in racers
    assert racers <= {compiled, cached}
    assert start().communicate()[0] == cached
