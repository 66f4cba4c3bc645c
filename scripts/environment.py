"""Gives the other scripts a virtual environment, `.venv`, with this checkout installed in it."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def python_with(extra: str = "", folder: Path = ROOT / ".venv") -> str:
    """The environment's interpreter. Installing is skipped while `setup.cfg` is unchanged."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, clear=True, with_pip=True)
    stamp, wanted = folder / f"installed-{extra or 'base'}", (ROOT / "setup.cfg").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != wanted:
        print(f"Installing ngram-lm and its dependencies in {folder}", file=sys.stderr)
        install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable"]
        if subprocess.call([python, *install, f".[{extra}]" if extra else "."], cwd=ROOT):
            sys.exit("pip failed; ngram-lm needs Python 3.10 or later")
        stamp.write_bytes(wanted)
    subprocess.check_call([python, "-m", "compileall", "-q", ROOT / "ngram_lm"])
    return str(python)


if __name__ == "__main__":
    print(python_with(*sys.argv[1:]))
