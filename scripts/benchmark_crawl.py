#!/usr/bin/env python3
"""Times buckets and `classify` against the commands that they replace, and resumes killed runs.

    benchmark_crawl.py prepare work/ --train TRAIN.txt --test TEST.txt
    benchmark_crawl.py buckets work/ --formats jsonl,parquet
    benchmark_crawl.py classify work/
    benchmark_crawl.py resume work/

The test text becomes eight shards of documents of 25 lines. Times are of whole processes, taken in
turn, and ratios are of medians.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

import ngram_lm

COMMAND = [sys.executable, "-m", "ngram_lm"]
FORMATS, SHARDS, LINES, KILLS = "jsonl,parquet,jsonl.gz", 8, 25, 10
CLASSES = {"a": str, "b": str, "c": lambda line: line[::-1]}  # The last is another language.


def prepare(options):
    training = options.train.read_text("utf-8").splitlines()
    ngram_lm.train(options.train, 5, output=options.folder / "m.nglm")
    for number, (name, change) in enumerate(CLASSES.items()):
        own = training[number * len(training) // 3 : (number + 1) * len(training) // 3]
        ngram_lm.train(map(change, own), 3, output=options.folder / f"{name}.nglm")
    lines = options.test.read_text("utf-8").splitlines()
    shutil.copy(options.test, options.folder / "lines.txt")
    texts = ["\n".join(lines[at : at + LINES]) for at in range(0, len(lines), LINES)]
    crawl = pd.DataFrame({"url": [f"page/{at}" for at in range(len(texts))], "text": texts})
    for form in FORMATS.split(","):
        (options.folder / form).mkdir(exist_ok=True)
        for shard in range(SHARDS):
            path, part = options.folder / form / f"{shard}.{form}", crawl[shard::SHARDS]
            if form == "parquet":
                part.to_parquet(path, index=False)
            else:
                part.to_json(path, orient="records", lines=True)


def run(command, folder, seconds=None):
    """How long it took, or None if it was killed after so many seconds."""
    start, arguments = time.perf_counter(), [*COMMAND, *command.split()]
    try:
        subprocess.run(arguments, cwd=folder, check=True, timeout=seconds, capture_output=True)
    except subprocess.TimeoutExpired:
        return None
    return time.perf_counter() - start


def medians(commands, options):
    rounds = [[run(each, options.folder) for each in commands] for _ in range(options.rounds)]
    return list(map(statistics.median, zip(*rounds)))


def buckets(options):
    for form in options.formats.split(","):
        rules = "--buckets 0.3,0.6 -o sorted/", "--keep 0.3 -o head/"
        ours, one = medians([f"filter m.nglm {form} --field text {x}" for x in rules], options)
        print(f"{form}: three buckets {ours:.2f} s, --keep 0.3 {one:.2f} s, {ours / one:.2f}x")


def classify(options):
    models = [f"{name}.nglm" for name in CLASSES]
    commands = [f"classify lines.txt --models {' '.join(models)}"]
    commands += [f"score {x} lines.txt {flag}" for flag in ("--spell-oov", "") for x in models]
    ours, *others = medians([f"{each} -o rows.tsv" for each in commands], options)
    for name, total in {"score --spell-oov": sum(others[:3]), "score": sum(others[3:])}.items():
        print(f"classify {ours:.2f} s, three times {name} {total:.2f} s, {ours / total:.2f}x")


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def resume(options):
    """Each run is killed ten times in all. One that finishes sooner is checked, and begun again."""
    rng, out = random.Random(0), options.folder / "out"
    rules = "filter --max-perplexity 300", "filter --keep 0.3", "filter --buckets 0.3,0.6", "score"
    for form in options.formats.split(","):
        for rule in rules:
            command = f"{rule} m.nglm {form} --field text -o out/"
            shutil.rmtree(out, ignore_errors=True)
            seconds, expected, kills, finishes = run(command, options.folder), contents(out), 0, []
            while kills < KILLS:
                shutil.rmtree(out)
                while kills < KILLS and not run(
                    f"{command} --resume", options.folder, rng.uniform(0.2, 0.8) * seconds
                ):
                    kills += 1
                if kills == KILLS:
                    run(f"{command} --resume", options.folder)
                finishes.append(contents(out) == expected)
            print(
                f"{rule} on {form}: {kills} kills; the same bytes: {json.dumps(finishes)}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("step", choices=["prepare", "buckets", "classify", "resume"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", type=Path)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--formats", default=FORMATS)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    globals()[arguments.step](arguments)
