import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import ngram_lm

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "ngram_lm"]
FEW_COUNTS = "too few or too regular"  # In the warning that any tiny corpus gets.

# HYPOTHESIS_PROFILE=long is for fuzzing by hand, with NUMBA_BOUNDSCHECK=1.
relaxed = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **relaxed)
settings.register_profile("long", max_examples=int(os.environ.get("EXAMPLES", 5000)), **relaxed)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "error::ngram_lm.NgramWarning")
    config.addinivalue_line("filterwarnings", "error::RuntimeWarning")


def expects(*phrases):
    """Marks a test, or a module, that may get these warnings. Any other one fails the test."""
    return pytest.mark.filterwarnings(*(f"ignore:.*{x}:ngram_lm.NgramWarning" for x in phrases))


def folder_named_by(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to run this")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def peers():
    """Holds bin/ with KenLM's programs and text/ with the benchmark texts."""
    return folder_named_by("NGRAM_PEERS")


@pytest.fixture(scope="session")
def foreign():
    """Holds ARPA files that other toolkits wrote, a folder for each."""
    return folder_named_by("NGRAM_ARPA")


@pytest.fixture
def examples():
    """How many inputs a fuzzer tries."""
    return settings.default.max_examples


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def cli(*arguments, stdin=b"", status=0, **options):
    """Run the command as a process. The result's streams are text."""
    stdin = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    for message in re.findall("^ngram-lm: warning: (.*)", done.stderr, re.MULTILINE):
        warnings.warn(message, ngram_lm.NgramWarning, stacklevel=2)
    return done


def as_bytes(model):
    model.save("as-bytes.nglm")
    return Path("as-bytes.nglm").read_bytes()


def parse_arpa(text):
    """{n-gram: (log10 p, log10 b)} from a file with tabs."""
    rows = (line.split("\t") for line in text.split("\n") if "\t" in line)
    return {tuple(row[1].split(" ")): (float(row[0]), float([*row, 0][2])) for row in rows}


def entries(model):
    model.save("entries.arpa")
    return parse_arpa(Path("entries.arpa").read_text(encoding="utf-8"))


def novel(name):
    text = (ROOT / "corpora" / name).read_text(encoding="utf-8").lower()
    for mark in ',;:"!?()':
        text = text.replace(mark, f" {mark} ")
    lines = text.replace("--", " -- ").replace(". ", " .\n").replace(".\n", " .\n").split("\n")
    return [" ".join(line.split()) for line in lines if line.strip()]


@pytest.fixture(scope="session")
def emma():
    return novel("emma.txt")


@pytest.fixture(scope="session")
def persuasion():
    return novel("persuasion.txt")


@pytest.fixture(scope="session")
def austen(emma):
    return ngram_lm.train(emma, 3)


@pytest.fixture
def tiny():
    """The model of the two lines `a b` and `a c`, which is also in t.txt and t.nglm."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ngram_lm.train(write("t.txt", "a b\na c\n"), 2, output="t.nglm")


class Tensor:
    """As much of a PyTorch tensor as matters here, with what it refuses to give to numpy."""

    def __init__(self, values, size=2, needs_gradient=True):
        self.values, self.size, self.needs_gradient = np.array(values), size, needs_gradient

    def __array__(self, dtype=None, copy=None):
        if self.needs_gradient:
            raise RuntimeError("this tensor requires a gradient")
        if self.size == 2:
            raise TypeError("bfloat16 is not supported")
        return self.values

    def detach(self):
        return Tensor(self.values, self.size, False)

    def float(self):
        return Tensor(self.values.astype(np.float32), 4, self.needs_gradient)

    def cpu(self):
        return self

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def element_size(self):
        return self.size
