"""Times a newcomer's first commands, as the Python that runs this script has them installed.

python scripts/benchmark_start.py            # warm, beside importing numpy
python scripts/benchmark_start.py --cold     # the six first commands, from an empty cache
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

CORPORA = Path(__file__).resolve().parent.parent / "corpora"
EMMA, PERSUASION = CORPORA / "emma.txt", CORPORA / "persuasion.txt"
PROSE = "--tokenizer", "words", "--split-sentences", "--lowercase"
FIRST_COMMANDS = [
    ["train", EMMA, "-o", "emma.nglm", *PROSE],
    ["score", "emma.nglm", "sentence.txt"],
    ["evaluate", "emma.nglm", PERSUASION],
    ["predict", "emma.nglm", "I am"],
    ["generate", "emma.nglm"],
    ["compare", EMMA, "--test", PERSUASION, *PROSE],
]
SMALL_JOBS = {
    "importing numpy": ["-c", "import numpy"],
    "score, white space": ["-m", "ngram_lm", "score", "plain.nglm", "sentence.txt"],
    "score, prose": ["-m", "ngram_lm", *FIRST_COMMANDS[1]],
    "evaluate, prose": ["-m", "ngram_lm", *FIRST_COMMANDS[2]],
}


def run(*arguments: object) -> tuple[float, bool]:
    """The seconds that Python took, and whether it stopped to compile."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)
    return time.perf_counter() - start, b"compiling" in done.stderr


def first_commands() -> None:
    os.environ["NUMBA_CACHE_DIR"] = "cache"
    for name in ("first time", "again"):
        seconds, stops = zip(*(run("-m", "ngram_lm", *command) for command in FIRST_COMMANDS))
        each = ", ".join(f"{x:.1f}" for x in seconds)
        print(f"{name}: {sum(seconds):.1f} s ({each}), {sum(stops)} stop(s) to compile")


def small_jobs(repeats: int) -> None:
    run("-m", "ngram_lm", *FIRST_COMMANDS[0])
    run("-m", "ngram_lm", "train", EMMA, "-o", "plain.nglm")
    rounds = [[run(*job)[0] for job in SMALL_JOBS.values()] for _ in range(repeats + 1)]
    medians = list(map(median, zip(*rounds[1:])))
    for name, seconds in zip(SMALL_JOBS, medians):
        print(f"{name}: {seconds:.3f} s, {seconds / medians[0]:.2f} times numpy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--repeats", type=int, default=7)
    given, home = parser.parse_args(), os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("sentence.txt").write_text("She was very happy.\n", encoding="utf-8")
        first_commands() if given.cold else small_jobs(given.repeats)
        os.chdir(home)


if __name__ == "__main__":
    main()
