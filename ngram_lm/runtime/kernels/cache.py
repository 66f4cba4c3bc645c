"""Keeps the kernels' object code between runs."""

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
import platformdirs
import xxhash

from ngram_lm.errors import notice
from ngram_lm.runtime.kernels.fingerprint import fingerprint

_CHECKSUM_BYTES = 8
_NUMBA_SETTINGS = "BOUNDSCHECK", "DEBUGINFO", "ENABLE_AVX", "OPT"
_GENERATORS = "calling", "compiler", "entry", "intrinsics"
_FOLDER_NAME = re.compile(r"(?:kernels-)?[0-9a-f]{16}")
_SECONDS_UNUSED = 30 * 24 * 3600


def toolchain() -> str:
    """A digest of all that object code depends on, besides the kernel itself."""
    specs: Any = [
        find_spec(name) for name in ("numba", *(f"{__package__}.{x}" for x in _GENERATORS))
    ]
    numba_version = Path(specs[0].origin).with_name("_version.py").read_bytes()  # Not imported.
    return fingerprint(
        _processor(),
        EXTENSION_SUFFIXES,
        [os.environ.get(f"NUMBA_{name}") for name in _NUMBA_SETTINGS],
        [numba_version, llvmlite.__version__, np.__version__],
        [spec.loader.get_code(spec.name) for spec in specs[1:]],
    )


def _processor() -> tuple[str, str]:
    """The one that numba compiles for: this machine's, unless its settings name another."""
    name = os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name())
    features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
    return name, os.environ.get("NUMBA_CPU_FEATURES", features)


@cache
def folder() -> Path | None:
    """None for a user who has no home."""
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


def read(name: str) -> bytes | None:
    if path := folder():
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
    notice(f"compiling this step for your machine ({remark})")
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
