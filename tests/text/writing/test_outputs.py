"""What a path is decides how it is written."""

import gzip
import os
import shlex
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import COMMAND, write

from ngram_lm import NgramError
from ngram_lm.text.writing.output import writing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's files and signals")


def shell(arguments):
    command = f"{shlex.join(COMMAND)} {arguments}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in done.stderr
    return done


def test_dev_stdout_is_standard_output(tiny):
    write("log", "before\n")
    assert shell("filter t.nglm t.txt --keep 1 -o /dev/stdout >> log").returncode == 0
    assert Path("log").read_text() == "before\na b\na c\n"
    assert "ngram 1=6" in shell("convert t.nglm -o /dev/stdout").stdout


@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}", "link"])
def test_an_open_file_is_written_where_it_stands(name):
    with write("log", "before\n").open("a") as log:
        os.symlink(f"/dev/fd/{log.fileno()}", "link")
        with writing(Path(name.format(log.fileno()))) as file:
            file.write(b"after\n")
    assert Path("log").read_text() == "before\nafter\n"


@pytest.mark.parametrize(
    "command", ["filter t.nglm t.txt --max-perplexity 9", "score t.nglm -o /dev/stdout < t.txt"]
)
def test_appending_to_an_input_is_refused(tiny, command):
    done = shell(f"{command} >> t.txt")
    assert (done.returncode, "is also an input" in done.stderr) == (1, True)
    assert Path("t.txt").read_text() == "a b\na c\n"


def test_a_named_pipe_stays_one(tiny):
    os.mkfifo("f.nglm"), os.mkfifo("f.arpa.gz")
    with pytest.raises(NgramError, match="is a pipe"):
        tiny.save("f.nglm")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(Path("f.arpa.gz").read_bytes)
        tiny.save("f.arpa.gz")
    tiny.save("m.arpa")
    assert gzip.decompress(received.result()) == Path("m.arpa").read_bytes()
    assert Path("f.nglm").is_fifo() and Path("f.arpa.gz").is_fifo()


@pytest.mark.parametrize("name", ["m.nglm", "m.arpa"])
def test_owner_and_mode_are_kept(tiny, name):
    owner = (4321, 4322) if os.getuid() == 0 else (os.getuid(), os.getgid())
    write(name, "old").chmod(0o640), os.chown(name, *owner)
    tiny.save(name)
    status = os.stat(name)
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (*owner, 0o640)
    assert status.st_size > 3


def test_closed_streams(tiny):
    done = shell("score t.nglm t.txt >&-")
    assert (done.returncode, "cannot write to standard output" in done.stderr) == (1, True)
    done = shell("filter t.nglm t.txt --keep 1 -o kept.txt <&- >&- 2>&-")
    assert (done.returncode, Path("kept.txt").read_text()) == (0, "a b\na c\n")


@pytest.mark.parametrize("module", ["click", "numpy"])
def test_an_interrupt_during_start_up(tiny, module):
    script = (
        "import signal, sys\n"
        "class Finder:\n"
        "    def find_spec(name, *_):\n"
        f"        if name == {module!r}: signal.raise_signal(signal.SIGINT)\n"
        "sys.meta_path.insert(0, Finder)\n"
        "import ngram_lm.__main__"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "info", "t.nglm"],
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stderr) == (130, b"ngram-lm: interrupted\n")
