"""Keeps the kernels' object code between runs. A wheel brings that code with it."""

import os
import re
import shutil
import time
from contextlib import suppress
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np
import xxhash

from ngram_lm.errors import notice
from ngram_lm.runtime.kernels.fingerprint import fingerprint

_CHECKSUM_BYTES = 8
_NUMBA_SETTINGS = "BOUNDSCHECK", "DEBUGINFO", "ENABLE_AVX", "OPT"
_GENERATORS = "calling", "compiler", "entry", "intrinsics", "layout"
_X86_64_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse4.2 ssse3 xsave"
_FOLDER_NAME = re.compile(r"(?:kernels-)?[0-9a-f]{16}")
_SECONDS_UNUSED = 30 * 24 * 3600


def toolchain() -> str:
    """A digest of all that this machine's object code depends on, besides the kernel itself."""
    numba: Any = find_spec("numba")
    numba_version = Path(numba.origin).with_name("_version.py").read_bytes()  # Not imported.
    return fingerprint(
        _processor(), _generator(), numba_version, llvmlite.__version__, np.__version__
    )


def _generator() -> str:
    """The part of that which decides whether code can run here, whichever numba has made it."""
    specs: list[Any] = [find_spec(f"{__package__}.{name}") for name in _GENERATORS]
    sources = [xxhash.xxh3_64_hexdigest(spec.loader.get_data(spec.origin)) for spec in specs]
    settings = [os.environ.get(f"NUMBA_{name}") for name in _NUMBA_SETTINGS]
    return fingerprint(EXTENSION_SUFFIXES[0], settings, sources)


def _processor() -> tuple[str, str]:
    """The one that numba compiles for: this machine's, unless its settings name another."""
    name = os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name())
    features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
    return name, os.environ.get("NUMBA_CPU_FEATURES", features)


@cache
def folder() -> Path | None:
    """None for a user who has no home."""
    import platformdirs

    try:
        root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("ngram-lm")
    except (RuntimeError, KeyError):
        return None
    if root.startswith("~"):
        return None
    path = Path(root, f"kernels-{toolchain()}").absolute()
    with suppress(OSError):
        os.utime(path)  # Marks it as in use.
    return path


def shipped_folder(processor: str) -> Path:
    """Where a wheel has its code for a kind of processor."""
    return Path(__file__).with_name("shipped") / f"{processor}-{_generator()}"


@cache
def shipped() -> Path:
    """The best of those that can run here. An install from source has none of them."""
    is_v3 = {f"+{name}" for name in _X86_64_V3.split()} <= set(_processor()[1].split(","))
    return shipped_folder("x86-64-v3" if is_v3 else "generic")


def read(name: str) -> bytes | None:
    return _read(shipped(), name) or _read(folder(), name)


def _read(path: Path | None, name: str) -> bytes | None:
    if path:
        with suppress(OSError):
            stored = (path / name).read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == xxhash.xxh3_64_digest(code):  # A crash or a race may have left a part.
                return code
    return None


def write(name: str, code: bytes) -> None:
    """A failure costs the next run time, but this one can go on."""
    if (path := folder()) and _is_compiler_current():
        with suppress(OSError):
            (path / name).write_bytes(xxhash.xxh3_64_digest(code) + code)


@cache
def _is_compiler_current() -> bool:
    """The compiler is imported late, so an upgrade may have come after the folder was named."""
    return str(folder()).endswith(toolchain())


@cache
def prepare() -> bool:
    """Make the folder, and tell the user of the wait. Returns whether it can be written."""
    if path := folder():
        with suppress(OSError):
            path.mkdir(parents=True, exist_ok=True)
            _remove_unused(path.parent)
    is_writable = path is not None and os.access(path, os.W_OK)
    remark = (
        "a few seconds, on first use only"
        if is_writable
        else "no cache folder can be written, so every run does this; set NUMBA_CACHE_DIR"
    )
    notice(f"compiling this step for your machine ({remark})", is_urgent=True)
    return is_writable


def _remove_unused(root: Path) -> None:
    """Other versions' folders go after a month without use, since one may still be installed."""
    for path in root.iterdir():
        if (
            _FOLDER_NAME.fullmatch(path.name)
            and time.time() - path.stat().st_mtime > _SECONDS_UNUSED
            and all(name.startswith("ngram_lm.") for name in os.listdir(path))
        ):
            shutil.rmtree(path, ignore_errors=True)
