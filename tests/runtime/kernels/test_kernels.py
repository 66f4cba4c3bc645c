"""The compiled building blocks, and the way that they are loaded."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, cli, write
from hypothesis import example, given
from hypothesis import strategies as st

from ngram_lm import NgramError
from ngram_lm.cli import precompiling
from ngram_lm.cli.joining import Pieces, join
from ngram_lm.cli.precompiling import every_kernel, for_first_use
from ngram_lm.runtime.arrays.buckets import _read_fields
from ngram_lm.runtime.arrays.indexing import count_into
from ngram_lm.runtime.arrays.largest import largest
from ngram_lm.runtime.arrays.logarithms import log10_of
from ngram_lm.runtime.arrays.packing import pack_tokens
from ngram_lm.runtime.kernels import cache, layout
from ngram_lm.runtime.kernels.linker import load, symbol_of
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import ABSENT, Level
from ngram_lm.storage.trie.search import Index

ZEROS = np.zeros(4, np.uint32)

LINK_EVERY_KERNEL = """
import sys
from ngram_lm.cli.precompiling import every_kernel
from ngram_lm.runtime.kernels.linker import load

for job in every_kernel():
    load(job.variant)
print("numba" in sys.modules)
"""
WITHOUT_EXTRAS = """
import sys
extras = "pyarrow sentencepiece tokenizers dask distributed"
sys.modules.update(dict.fromkeys(extras.split()))
import ngram_lm.__main__
"""


def test_after_compile_nothing_needs_numba():
    assert int(cli("compile").stderr.splitlines()[-1].split()[1]) > 50
    done = subprocess.run([sys.executable, "-c", LINK_EVERY_KERNEL], capture_output=True, text=True)
    assert done.stdout == "False\n"


def test_compile_needs_no_extra():
    command = [sys.executable, "-c", WITHOUT_EXTRAS, "compile"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert f"{len(every_kernel())} compiled loops" in done.stderr


def test_compile_passes_over_no_module_that_matters(monkeypatch):
    pytest.importorskip("pyarrow")
    found = every_kernel()
    monkeypatch.setattr(precompiling, "_COMPILED_FUNCTION", re.compile("def "))
    assert set(every_kernel()) == set(found)


def test_compile_needs_a_folder():
    env = os.environ | {"NUMBA_CACHE_DIR": str(write("file", "") / "cache")}
    assert "NUMBA_CACHE_DIR" in cli("compile", env=env, status=1).stderr


def test_kernels_outlive_the_modules_at_exit(tiny):
    """The debug allocator overwrites whatever is freed."""
    script = """
import os, sys, ngram_lm
from ngram_lm.text.spans import count_lines

class Late:
    def __del__(self, count=count_lines.compiled(), write=os.write):
        write(1, b"%d" % count(b"a\\nb\\n"))

sys.late, sys.model = Late(), ngram_lm.load("t.nglm")
sys.model.score("a")
"""
    env = os.environ | {"PYTHONMALLOC": "debug"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"2")


def test_the_first_commands_stop_only_once(emma):
    """The cache is left with what that one stop puts there."""
    env = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    for kernel in for_first_use():
        load(kernel.variant)
        name = symbol_of(kernel.variant)
        write(Path("cache", cache.folder().name, name), (cache.folder() / name).read_bytes())
    write("a.txt", "\n".join(emma[:3000]))
    write("b.txt", "\n".join(emma[3000:3300]))
    prose = "--tokenizer", "words", "--split-sentences", "--lowercase"
    for command in (
        ["train", "a.txt", "-o", "m.nglm", *prose],
        ["score", "m.nglm", "b.txt"],
        ["evaluate", "m.nglm", "b.txt"],
        ["predict", "m.nglm", "I am"],
        ["generate", "m.nglm"],
        ["compare", "a.txt", "--test", "b.txt", "--orders", "2", *prose],
    ):
        assert "compiling" not in cli(*command, env=env).stderr


def test_that_stop_compiles_them_all_in_other_processes(tiny):
    env = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    write("pickle.py", "raise SystemExit")  # They must not import from the user's folder.
    start = f"import sys; sys.path[0] = {str(ROOT)!r}; from ngram_lm.cli.process import run; run()"
    script = [sys.executable, "-c", start, "score", "t.nglm", "t.txt", "--threads", "2"]
    subprocess.run(script, env=env, check=True, capture_output=True)
    compiled = {path.name for path in Path("cache").glob("*/*")}
    assert compiled == {symbol_of(kernel.variant) for kernel in for_first_use()}


def test_a_damaged_kernel_is_compiled_again(tiny):
    env = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    first = cli("convert", "t.nglm", "-o", "first.nglm", "--threads", 1, env=env)
    cut, *others = sorted(Path("cache").glob("*/*"))
    cut.write_bytes(cut.read_bytes()[:-100])
    for path in others:
        path.write_bytes(bytes(path.stat().st_size))
    again = cli("convert", "t.nglm", "-o", "again.nglm", "--threads", 1, env=env)
    assert "compiling" in first.stderr
    assert "compiling" in again.stderr
    assert Path("again.nglm").read_bytes() == Path("t.nglm").read_bytes()


def test_a_host_that_turns_numba_off(tiny):
    env = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve()), "NUMBA_DISABLE_JIT": "1"}
    command = "score", "t.nglm", "t.txt", "--threads", 1
    assert cli(*command, env=env).stdout == cli(*command).stdout


@pytest.mark.parametrize(
    "target",
    [
        np.zeros(4, np.int32),
        np.zeros(4, np.uint64),
        np.zeros(4, ">u4"),
        np.zeros(8, np.uint32)[::2],
        np.zeros((2, 2), np.uint32),
        np.frombuffer(bytes(16), np.uint32),
        [0, 0, 0, 0],
        None,
    ],
)
def test_a_kernel_refuses_what_it_could_not_write_to(target):
    with pytest.raises(TypeError, match=r"count_into needs a writable.* of uint32 as `counts`"):
        count_into(ZEROS, 0, target)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda field: field._replace(data=ZEROS), "array of uint8 as `field.data`"),
        (lambda field: field._replace(bits=None), "one int64 as `field.bits`"),
        (lambda field: field[:2], "a TokenField as `field`"),
        (list, "a TokenField as `field`"),
    ],
)
def test_an_error_names_the_kernel_and_the_part_of_the_argument(change, complaint):
    field = pack_tokens(ZEROS, 3, 2, Workspace()).field(0, 1)
    with pytest.raises(TypeError, match=f"buckets._read_fields needs .*{complaint}"):
        _read_fields(change(field), ZEROS, ZEROS.copy())


@pytest.mark.parametrize("field", ["TYPE", "TUPLE_ITEMS", "DATA", "DTYPE", "FLAGS", "ITEM_SIZE"])
def test_another_layout_is_refused(field, monkeypatch):
    monkeypatch.setattr(layout, field, getattr(layout, field) - 8)
    with pytest.raises(NgramError, match="cannot find"):
        layout.check.__wrapped__()


def test_only_the_kernels_folder_knows_the_layout():
    sources = set((ROOT / "ngram_lm").rglob("*.py")) - set(Path(layout.__file__).parent.iterdir())
    knowing = re.compile(r"__basicsize__|kernels\.layout|kernels import .*\blayout\b|_pointer_at")
    assert [path for path in sources if knowing.search(path.read_text(encoding="utf-8"))] == []


def test_a_kernel_counts_its_arguments():
    with pytest.raises(TypeError, match="count_into takes 3 argument"):
        count_into(ZEROS, 0)


@given(st.lists(st.floats(1e-300, 1e300) | st.floats(0.999, 1.001), min_size=1, max_size=40))
def test_logarithms_are_as_exact_as_float32(values):
    assert log10_of(np.array(values)) == pytest.approx(np.log10(values), rel=6.1e-8, abs=0)


def test_special_logarithms():
    assert log10_of(np.array([0, 1, 100])).tolist() == [-math.inf, 0, 2]
    assert log10_of(np.array([0.1, 1.5]), ceiling=0).tolist() == [-1, 0]


@given(st.integers(0, 10**16 - 1), st.floats() | st.floats(-20, 20))
@example(10**8, 99.9999996)
@example(0, -4e-7)
@example(7, 1e12)
def test_numbers_read_back(whole, number):
    columns = [
        np.array([whole]),
        np.array([number]),
        Pieces.of([b"x", b"long enough to loop"], [1]),
    ]
    cells = bytes(join(columns, [b"", b",", b",", b"\n"])).decode().split(",")
    assert (cells[0], cells[2]) == (str(whole), "long enough to loop\n")
    expected = pytest.approx(number, abs=5.1e-7, rel=5.1e-7 * (abs(number) > 1e6), nan_ok=True)
    assert float(cells[1] or "nan") == expected
    assert cells[1] != "-0.000000"


@given(st.integers(1, 12), st.integers(2, 3000), st.integers(0, 99))
def test_the_largest_values_with_ties_to_the_first(k, distinct, seed):
    values = np.random.default_rng(seed).integers(distinct, size=2000).astype(np.uint32)
    assert largest(values, k).tolist() == sorted(range(2000), key=lambda i: -int(values[i]))[:k]


def test_followers_are_found_where_lines_of_the_index_overflow():
    rng, sizes = np.random.default_rng(0), [3, 0, 20_000, 1, 500]
    words = np.sort(rng.choice(2**31, 60_000, replace=False)).astype(np.uint32)
    followers = [np.sort(rng.choice(len(words), size, replace=False)) for size in sizes]
    starts = np.cumsum([0, *sizes], dtype=np.uint32)
    index = Index(Level(starts, words[np.concatenate(followers)]), Workspace(block=7))
    assert np.count_nonzero(index.slots[16:]) < starts[-1]
    for context, listed in enumerate(followers):
        expected = np.full(len(words), ABSENT)
        expected[listed] = np.arange(starts[context], starts[context + 1])
        assert (index.find(np.full_like(words, context), words) == expected).all()
