#!/usr/bin/env python3
"""Times ngram-lm beside the peers that it finds, in turn, and prints ratios of medians.

KenLM's programs are looked for on the PATH and in $NGRAM_PEERS/bin, and its Python module is used
if it can be imported. Runs on Linux and macOS.
"""

import argparse
import gzip
import importlib.util
import json
import mmap
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

from ngram_lm.training.smoothing import DEFAULT, METHODS

PYTHON = shlex.quote(sys.executable)
OURS = f"{PYTHON} -m ngram_lm"
CALLS = f"{PYTHON} {shlex.quote(str(Path(__file__).resolve().with_name('benchmark_calls.py')))}"
OTHER_METHODS = [name for name in METHODS if name not in (DEFAULT, "learned")]
TEXT_FORMS = {
    "--lowercase": "train.txt --lowercase",
    "gzip": "train.txt.gz",
    "--field": "train.jsonl --field text",
    "combining marks": "accents.txt",
    "chars (several times the tokens)": "train.txt --tokenizer chars",
    "words, --split-sentences": "train.txt --tokenizer words --split-sentences",
}

# For each group: the work, our step, and the peer's steps.
GROUPS = {
    "main": [
        ("`train` to `.nglm`", "train", "lmplz + build_binary"),
        ("`train` to `.arpa`", "train arpa", "lmplz"),
        ("`evaluate`", "evaluate", "query -v summary"),
        ("`convert` from ARPA", "convert", "build_binary"),
        ("`score_batch`", "score_batch", "kenlm score loop"),
        ("loop over `score`", "score loop", "kenlm score loop"),
    ],
    "vocabulary": [
        ("`train`, many words", "train varied", "lmplz varied + build_binary varied"),
        ("the same to `.arpa`", "train varied arpa", "lmplz varied"),
    ],
    "commands": [
        ("`score`", "score", "query -v sentence"),
        ("`score --tokens`", "score tokens", "query -v word"),
        ("`score`, one sentence", "score one", "query, one sentence"),
        ("the same", "score one", "import numpy"),
        ("`score --field`", "score field", "json and kenlm loop"),
        ("`filter --field`", "filter", "json and kenlm loop"),
        ("`filter --field --keep`", "filter keep", "json and kenlm loop"),
        ("`prune`", "prune", "build_binary"),
        ("`mix --merge`", "mix", "build_binary"),
        ("`info --check`", "check", "build_binary"),
        ("`convert` to ARPA", "convert arpa", "lmplz"),
        ("`count`", "count", "lmplz"),
        ("`predict`", "predict command", "kenlm script, one distribution"),
        ("`generate`, five sentences", "generate command", "kenlm script, one distribution"),
        ("`info`", "info", "query, one sentence"),
    ],
    "calls": [
        ("`train` in Python", "train call", "lmplz + build_binary"),
        ("`evaluate` in Python", "evaluate call", "kenlm score loop"),
        ("`filter` in Python", "filter call", "kenlm score loop"),
        ("`prune` in Python", "prune call", "build_binary"),
        ("`mix` in Python", "mix call", "build_binary"),
        ("`count` in Python", "count call", "lmplz"),
        ("`most_common`, ten", "most_common", "count call"),
        ("`estimate`", "estimate", "train call"),
        ("`save`", "save", "build_binary"),
        ("`load` of ARPA", "load arpa", "build_binary"),
        ("`load`", "load", "kenlm load"),
        ("`load`, `verify=False`", "load unverified", "kenlm load"),
        ("`counts[ngram]`, a call", "look up a count", "nltk.lm counts"),
        ("loop over `token_scores`", "token_scores loop", "kenlm full_scores loop"),
        ("`prob`, a call", "prob", "kenlm score of an n-gram"),
        ("`distribution`, a call", "distribution", "kenlm BaseScore over the vocabulary"),
        ("`predict`, a call", "predict", "kenlm BaseScore over the vocabulary"),
        ("`generate`, a word", "generate", "kenlm BaseScore over the vocabulary"),
        ("`compat` `BaseScore` loop", "compat BaseScore loop", "kenlm BaseScore loop"),
        ("the same with new states", "compat new State loop", "kenlm new State loop"),
        ("`compat` `full_scores` loop", "compat full_scores loop", "kenlm full_scores loop"),
        ("`compat` `score` loop", "compat score loop", "kenlm score loop"),
        ("loop over `score`, two words", "short score loop", "kenlm short score loop"),
        ("`generate` with `top_p`, a word", "generate top-p", "generate"),
    ],
    "compact": [
        ("`train --compact`", "train compact", "lmplz + build_binary -q 8"),
        ("`evaluate`, compact", "evaluate compact", "query, quantised trie"),
        ("loop over `score`, compact", "compact score loop", "kenlm trie score loop"),
    ],
    "binaries": [
        ("`train` to KenLM's probing file", "train probing", "lmplz + build_binary"),
        ("`evaluate` of KenLM's probing file", "evaluate kenlm probing", "query -v summary"),
        ("`evaluate` of its quantised trie", "evaluate kenlm trie", "query, quantised trie"),
    ],
    "speech": [
        ("`count -o`", "write counts", "train arpa"),
        ("`train --counts`", "train from counts", "convert + train"),
        ("`prune --vocab`", "prune vocab", "prune"),
        ("`advance`, 1,000 states", "advance 1000", "kenlm BaseScore of states"),
        ("`advance`, 16 states", "advance 16", "kenlm BaseScore of states"),
    ],
    "words": [
        ("`score --words`", "score words", "score tokens"),
        ("`score --tokens --entropy`", "score entropy", "score tokens"),
        ("`evaluate --spell-oov`", "evaluate spelled", "query -v summary"),
    ],
    "ensemble": [
        ("`train --classes --cache`", "train ensemble", "lmplz + build_binary"),
        ("`evaluate` of that ensemble", "evaluate ensemble", "query -v summary"),
    ],
    "methods": [(f"`train`, `{name}`", name, "train") for name in OTHER_METHODS],
    "learned": [("`train`, `learned`", "learned", "lmplz + build_binary")],
    "text": [
        *((f"`train`, {name}", name, "train") for name in TEXT_FORMS),
        ("`train`, token lists", "train lists", "train call"),
    ],
    "compare": [("`compare`, 55 models", "compare", "lmplz and query, orders 2 to 5")],
    "memory": [("`train --memory 1G`", "train 1G", "lmplz -S 1G + build_binary")],
    "cluster": [("`train`, two workers", "two workers", "one worker")],
}


def commands(order: int, memory: str) -> dict[str, str]:
    """Each step as a shell command. A step comes after those whose files it reads."""
    train, lmplz = f"{OURS} train -n {order}", "lmplz --discount_fallback --text train.txt -T ."
    orders = f"{lmplz} -S {memory} -o $n --arpa n.arpa && query -v summary n.arpa < test.txt"
    arpa = "kenlm.arpa" if shutil.which("lmplz") else "ours.arpa"
    filtering = f"{OURS} filter ours.nglm test.jsonl --field text"
    return {
        "lmplz": f"{lmplz} -o {order} -S {memory} --arpa kenlm.arpa",
        "train": f"{train} train.txt -o ours.nglm",
        "train arpa": f"{train} train.txt -o ours.arpa",
        "train probing": f"{train} train.txt -o scratch.bin",
        "build_binary": "build_binary kenlm.arpa kenlm.bin",
        "lmplz varied": f"{lmplz.replace('train', 'varied')} -o {order} -S {memory} --arpa v.arpa",
        "train varied": f"{train} varied.txt -o scratch.nglm",
        "train varied arpa": f"{train} varied.txt -o scratch.arpa",
        "build_binary varied": "build_binary v.arpa v.bin",
        "build_binary -q 8": "build_binary -S 2G -T . -q 8 -b 8 -a 22 trie kenlm.arpa trie.bin",
        "train compact": f"{train} train.txt --compact -o compact.nglm",
        "train ensemble": f"{train} train.txt --classes --cache -o ensemble.nglm",
        "write counts": f"{OURS} count train.txt -n {order} -o train.counts",
        "train from counts": f"{train} train.counts --counts -o scratch.nglm",
        "convert": f"{OURS} convert {arpa} -o scratch.nglm",
        "lmplz -S 1G": f"{lmplz} -o {order} -S 1G --arpa scratch.arpa",
        "train 1G": f"{train} train.txt --memory 1G --temp-dir . -o scratch.nglm",
        "query -v summary": "query -v summary kenlm.bin < test.txt > kenlm.out",
        "evaluate": f"{OURS} evaluate ours.nglm test.txt --json > ours.out",
        "query, quantised trie": "query -v summary trie.bin < test.txt > trie.out",
        "evaluate compact": f"{OURS} evaluate compact.nglm test.txt --json > compact.out",
        "evaluate ensemble": f"{OURS} evaluate ensemble.nglm test.txt --json > ensemble.out",
        "evaluate kenlm probing": f"{OURS} evaluate kenlm.bin test.txt",
        "evaluate kenlm trie": f"{OURS} evaluate trie.bin test.txt",
        "evaluate spelled": f"{OURS} evaluate ours.nglm test.txt --spell-oov",
        **{
            f"query -v {unit}": f"query -v {unit} kenlm.bin < test.txt"
            for unit in ("sentence", "word")
        },
        "score": f"{OURS} score ours.nglm test.txt",
        "score tokens": f"{OURS} score ours.nglm test.txt --tokens",
        "score words": f"{OURS} score ours.nglm test.txt --words",
        "score entropy": f"{OURS} score ours.nglm test.txt --tokens --entropy",
        "import numpy": f"{PYTHON} -c 'import numpy'",
        "query, one sentence": "head -n 1 test.txt | query kenlm.bin",
        "score one": f"head -n 1 test.txt | {OURS} score ours.nglm",
        "json and kenlm loop": f"{CALLS} kenlm-filter",
        "score field": f"{OURS} score ours.nglm test.jsonl --field text",
        "filter": f"{filtering} --max-perplexity 200",
        "filter keep": f"{filtering} --keep 0.5",
        "prune": f"{OURS} prune ours.nglm --threshold 1e-8 -o scratch.nglm",
        "second model": f"head -n 40000 test.txt | {train} - -o second.nglm",
        "mix": f"{OURS} mix ours.nglm second.nglm --weights 0.7,0.3 --merge -o scratch.nglm",
        "check": f"{OURS} info ours.nglm --check",
        "convert arpa": f"{OURS} convert ours.nglm -o scratch.arpa",
        "count": f"{OURS} count train.txt -n {order}",
        "word list": f"{OURS} info ours.nglm --vocabulary > words.txt",
        "prune vocab": f"sed -n 'n;p' words.txt > half.txt; {OURS} prune ours.nglm --vocab half.txt"
        " -o scratch.nglm",
        "kenlm script, one distribution": f"{CALLS} kenlm-predict words.txt",
        "predict command": f"{OURS} predict ours.nglm '<s>'",
        "generate command": f"{OURS} generate ours.nglm --seed 1",
        "info": f"{OURS} info ours.nglm",
        **{
            name: f"{train} train.txt --smoothing {name} -o scratch.nglm"
            for name in [*OTHER_METHODS, "learned"]
        },
        **{name: f"{train} {form} -o scratch.nglm" for name, form in TEXT_FORMS.items()},
        "lmplz and query, orders 2 to 5": f"for n in 2 3 4 5; do {orders} || exit; done",
        "compare": f"{OURS} compare train.txt --test test.txt",
    }


def needs(step: str, command: str | None) -> list[str]:
    """The steps that make the files which a step reads."""
    reads = re.sub(r"(-o|--arpa) \S+", "", command or "")
    if command is None and not step.startswith("train") and "worker" not in step:
        own = {"kenlm trie": "trie.bin", "kenlm": "kenlm.bin", "compact": "compact.nglm"}
        usual = "ours.nglm ours.arpa second.nglm"
        reads = next((file for owner, file in own.items() if step.startswith(owner)), usual)
    makers = {
        "kenlm.arpa": ["lmplz"],
        "kenlm.bin": ["lmplz", "build_binary"],
        "trie.bin": ["lmplz", "build_binary -q 8"],
        "compact.nglm": ["train compact"],
        "ensemble.nglm": ["train ensemble"],
        "train.counts": ["write counts"],
        "words.txt": ["train", "word list"],
        "kenlm-filter": ["lmplz", "build_binary"],
        "kenlm-predict": ["lmplz", "build_binary", "train", "word list"],
        "ours.nglm": ["train"],
        "ours.arpa": ["train arpa"],
        "second.nglm": ["second model"],
    }
    return [maker for file, steps in makers.items() if file in reads for maker in steps]


def is_possible(step: str) -> bool:
    if "kenlm" in step and not importlib.util.find_spec("kenlm"):
        return False
    return bool(shutil.which("lmplz")) or not re.search("kenlm|lmplz|query|build_binary", step)


def bring_into_memory(names: list[str]) -> None:
    """Both sides start with their files cached, and on huge pages where the system allows.

    A child does it, since this process's peak memory would count toward the commands' peaks.
    """
    if child := os.fork():
        os.waitpid(child, 0)
        return
    for name in names:
        with suppress(OSError, ValueError), open(name, "rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            with suppress(AttributeError, OSError):
                mapped.madvise(mmap.MADV_HUGEPAGE)
            mapped[:: mmap.PAGESIZE]
    os._exit(0)


def run(command: str) -> tuple[float, int]:
    """Seconds, and peak resident bytes."""
    if output := re.search(r"(?:-o|arpa) (\w+\.(?:nglm|arpa|bin|counts))$", command):
        Path(output[1]).unlink(missing_ok=True)  # Deleting the last run's model is not timed.
    os.sync()
    bring_into_memory(re.findall(r"\w+\.(?:nglm|arpa|bin|txt|jsonl|counts)", command))
    with open("errors.txt", "w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, shell=True, stdout=subprocess.DEVNULL, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{command} failed:\n{Path('errors.txt').read_text()[-2000:]}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def write_inputs(train: Path, test: Path, groups: list[str]) -> None:
    """KenLM refuses a literal <unk>, so both sides get the text with that word renamed."""

    def rewrite(source: Path, target: str, change=str, opener=open) -> None:
        with open(source, encoding="utf-8") as old, opener(target, "wt", encoding="utf-8") as new:
            new.writelines(change(line.replace("<unk>", "_unk_")) for line in old if line.strip())

    def record(line: str) -> str:
        return json.dumps({"id": len(line), "text": line.strip()}, ensure_ascii=False) + "\n"

    def varied(line: str) -> str:
        """Every fourth word takes on the one before: in 10M tokens of books, 755,000 differ."""
        words = line.split()
        words[3::4] = map("_".join, zip(words[2::4], words[3::4]))
        return " ".join(words) + "\n"

    rewrite(train, "train.txt")
    rewrite(test, "test.txt")
    rewrite(test, "test.jsonl", record)
    if "vocabulary" in groups:
        rewrite(train, "varied.txt", varied)
    if "text" in groups:
        rewrite(train, "train.jsonl", record)
        rewrite(train, "train.txt.gz", opener=partial(gzip.open, compresslevel=4))
        rewrite(train, "accents.txt", lambda line: line.replace("e", "e\u0301"))


def measure(steps: set[str], options: argparse.Namespace) -> dict[str, tuple[float, float]]:
    known = commands(options.order, options.sort_memory)
    makers = {maker for step in steps for maker in needs(step, known.get(step))}
    calls = sorted(steps - set(known))
    samples = defaultdict(list)
    for round_number in range(options.runs):
        for step, command in known.items():
            if step in steps or (step in makers and not round_number):
                samples[step].append(run(command))
        for step in calls:  # A process each, so that none inherits another's caches or heap.
            models = ["ours.nglm", "compact.nglm", "kenlm.bin", "trie.bin"]
            bring_into_memory([*models, *["ours.arpa"] * ("arpa" in step)])
            run(f"{CALLS} {options.order} {shlex.quote(step)} > seconds.out")
            samples[step].append((float(Path("seconds.out").read_text()), 0))
    return {step: tuple(map(statistics.median, zip(*each))) for step, each in samples.items()}


def duration(seconds: float) -> str:
    unit, scale = next(x for x in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * x[1] >= 0.1)
    return f"{seconds * scale:.3g} {unit}"


def report(rows: list[tuple[str, str, str]], results: dict[str, tuple[float, float]]) -> None:
    print("| Work | Time | Peak | Against | Its time | Its peak | Speed-up |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for work, ours, peer in rows:
        cells, times = [work], []
        for steps in ([ours], peer.split(" + ")):
            cells += [peer] * len(times)
            if all(step in results for step in steps):
                seconds, peaks = zip(*(results[step] for step in steps))
                times.append(sum(seconds))
                cells += [duration(times[-1]), f"{max(peaks) / 1e6:,.0f} MB" * bool(max(peaks))]
        cells += [f"{times[1] / times[0]:,.3f}x"] if times[1:] else ["not found", "", ""]
        print("|", " | ".join(cells), "|")
    print()
    if Path("cluster.out").exists():
        print(Path("cluster.out").read_text())
    for name, model, output, pattern in (
        ("ngram-lm", "ours.nglm", "ours.out", r'"perplexity":([\d.]+)'),
        ("compact", "compact.nglm", "compact.out", r'"perplexity":([\d.]+)'),
        ("ensemble", "ensemble.nglm", "ensemble.out", r'"perplexity":([\d.]+)'),
        ("KenLM", "kenlm.bin", "kenlm.out", r"including OOVs:\s*(\S+)"),
        ("KenLM's quantised trie", "trie.bin", "trie.out", r"including OOVs:\s*(\S+)"),
    ):
        if Path(output).exists():
            perplexity = float(re.findall(pattern, Path(output).read_text())[0])
            megabytes = Path(model).stat().st_size / 1e6
            print(f"{name}: model {megabytes:,.1f} MB, perplexity {perplexity:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=lambda name: Path(name).resolve(strict=True))
    parser.add_argument("test", type=lambda name: Path(name).resolve(strict=True))
    parser.add_argument("--order", type=int, default=5)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=["main"])
    parser.add_argument("--sort-memory", default="1G", help="lmplz's -S; try a few")
    options = parser.parse_args()
    if peers := os.environ.get("NGRAM_PEERS"):
        os.environ["PATH"] += os.pathsep + os.path.abspath(os.path.join(peers, "bin"))
    rows = [row for group in options.groups for row in GROUPS[group]]
    steps = {step for _, ours, peer in rows for step in (ours, *peer.split(" + "))}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs(options.train, options.test, options.groups)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        run(f"{OURS} compile")
        report(rows, measure(set(filter(is_possible, steps)), options))


if __name__ == "__main__":
    main()
