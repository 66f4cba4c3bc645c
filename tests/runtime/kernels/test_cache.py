"""The cache must never hand out code that was compiled from something else."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import ngram_lm
from ngram_lm.runtime.kernels import U32, U64, Out, cache
from ngram_lm.runtime.kernels.fingerprint import fingerprint

PACKAGE = Path(ngram_lm.__file__).parent
PROBE = """
from ngram_lm.runtime.kernels import kernel, routine

STEP = {step}

@routine
def _add(value):
    return value {sign} STEP

@kernel
def change(value: int) -> int:
    return _add(value)
"""
CALL = "from ngram_lm.probe import change; print(change(10))"


def install(step, sign="+"):
    if not Path("site").exists():
        shutil.copytree(PACKAGE, "site/ngram_lm", ignore=shutil.ignore_patterns("__pycache__"))
    Path("site/ngram_lm/probe.py").write_text(PROBE.format(step=step, sign=sign))


def run(script, path="site", **variables):
    env = os.environ | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": "cache"} | variables
    env = {name: value for name, value in env.items() if value is not None}
    done = subprocess.run(
        [sys.executable, "-B", "-c", script], env=env, capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


def test_a_changed_constant_or_routine_is_compiled_again():
    install(1)
    assert run(CALL) == ["11"]
    assert run(f"{CALL}; import sys; print('numba' in sys.modules)") == ["11", "False"]
    install(2)
    assert run(CALL) == ["12"]
    install(2, "-")
    assert run(CALL) == ["8"]


INDIRECT_PROBE = """
import enum
import ngram_lm.steps
from ngram_lm import steps
from ngram_lm.runtime.kernels import kernel, routine
from ngram_lm.steps import STEP

class Steps(enum.IntEnum):
    ONE = STEP

def adding(step):
    return routine(lambda value: value + step)

enclosing = adding(STEP)

@kernel
def change(value: int) -> int:
    {body}
"""


@pytest.mark.parametrize(
    "body",
    [
        "return value + steps.STEP",
        "return value + ngram_lm.steps.STEP",
        "return steps.add(value)",
        "return value + Steps.ONE.value",
        "return enclosing(value)",
        "add = lambda x: x + STEP; return add(value)",
    ],
)
def test_a_constant_that_is_reached_in_another_way(body):
    install(1)
    Path("site/ngram_lm/probe.py").write_text(INDIRECT_PROBE.format(body=body))
    for step in (1, 2):
        steps = PROBE.format(step=step, sign="+").replace("_add", "add")
        Path("site/ngram_lm/steps.py").write_text(steps)
        assert run(CALL) == [str(10 + step)]


def test_an_upgrade_between_the_import_and_the_first_call():
    install(1)
    upgrade = f"open('site/ngram_lm/probe.py', 'w').write({PROBE.format(step=5, sign='+')!r})"
    assert run(f"import ngram_lm.probe; {upgrade}; {CALL}") == ["11"]
    assert run(CALL) == ["15"]


def test_an_install_in_a_zip_file():
    for step in (1, 2):
        install(step)
        assert run(CALL, shutil.make_archive("site", "zip", "site")) == [str(10 + step)]


@pytest.mark.parametrize("library", ["numpy", "llvmlite"])
def test_the_libraries_versions_are_in_the_key(library, monkeypatch):
    before = cache.toolchain()
    monkeypatch.setattr(f"{library}.__version__", "0.0")
    assert cache.toolchain() != before


def test_numbas_version_is_in_the_key():
    script = "from ngram_lm.runtime.kernels import cache; print(cache.toolchain())"
    install(1)
    before = run(script)
    Path("site/numba").mkdir()
    Path("site/numba/__init__.py").touch()
    Path("site/numba/_version.py").write_text("version = '9'")
    assert run(script) != before


@pytest.mark.skipif(os.name == "nt", reason="users have no passwd entries")
def test_a_user_without_a_home():
    install(1)
    nobody = "import pwd; pwd.getpwuid = {}.__getitem__"
    unset = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"])
    assert run(f"{nobody}; {CALL}", **unset) == ["11"]
    assert os.listdir() == ["site"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_while_another_thread_compiles():
    install(1)
    script = """
import os, signal, sys, threading, time
from ngram_lm.probe import change

threading.Thread(target=change, args=[0]).start()
while "numba" not in sys.modules:
    time.sleep(0.001)
if not os.fork():
    signal.alarm(60)
    os._exit(change(10))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(script) == ["11"]


def test_only_our_own_unused_folders_are_removed():
    install(1)
    files = {"a" * 16: "ngram_lm.x", "b" * 16: "ngram_lm.x", "c" * 16: "other.nbi"}
    for name, file in files.items():
        Path("cache", name).mkdir(parents=True)
        Path("cache", name, file).touch()
    for name in ("a" * 16, "c" * 16):
        os.utime(Path("cache", name), (0, time.time() - 40 * 24 * 3600))
    run(CALL)
    assert [name for name in files if Path("cache", name).exists()] == ["b" * 16, "c" * 16]


SHIP = """
import shutil
from ngram_lm.runtime.kernels import cache
shutil.move(cache.folder(), cache.shipped())
"""


def test_shipped_code_serves_any_versions_of_the_libraries_but_only_its_own_source():
    install(1)
    run(f"{CALL}\n{SHIP}")
    newer = "import numpy, llvmlite; numpy.__version__ += '1'; llvmlite.__version__ += '1'"
    check = f"{newer}; {CALL}; import sys; print('numba' in sys.modules)"
    assert run(check) == ["11", "False"]
    install(2)
    assert run(check) == ["12", "True"]


@pytest.mark.parametrize(("missing", "processor"), [("", "x86-64-v3"), ("+bmi2", "generic")])
def test_shipped_code_needs_every_feature_of_its_processor(missing, processor, monkeypatch):
    features = {f"+{name}" for name in cache._X86_64_V3.split()} - {missing}
    monkeypatch.setenv("NUMBA_CPU_FEATURES", ",".join(features))
    assert cache.shipped.__wrapped__() == cache.shipped_folder(processor)


def test_numpys_spelling_of_an_annotation_is_not_in_the_fingerprint():
    spellings = (np.ndarray[shape, np.dtype[np.uint32]] for shape in (Any, tuple[int, ...]))
    assert {*map(fingerprint, spellings)} == {fingerprint(U32)}
    assert len({*map(fingerprint, (U32, U64, Out[U32]))}) == 3


def test_cached_code_raises_its_errors_without_numba():
    install(1)
    script = f"{CALL}\ntry: change(None)\nexcept TypeError as error: print(str(error).split()[-1])"
    assert run(script) == run(script) == ["11", "`value`"]


def test_a_program_is_told_why_it_waits():
    install(1)
    script = f"import sys; sys.stderr = sys.stdout; {CALL}"
    assert run(script)[0] == "compiling"
    assert run(script) == ["11"]


def test_one_stop_compiles_a_modules_other_kernels_too():
    install(1)
    with open("site/ngram_lm/probe.py", "a") as probe:
        probe.write("@kernel\ndef double(value: int) -> int:\n    return 2 * value\n")
    run(CALL)
    other = CALL.replace("change", "double")
    assert run(f"{other}; import sys; print('numba' in sys.modules)") == ["20", "False"]
