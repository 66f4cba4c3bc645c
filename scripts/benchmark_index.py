#!/usr/bin/env python3
"""Times the index beside infini-gram and tokengrams, in turn, and prints ratios of medians.

    benchmark_index.py CORPUS.txt TEST.txt --tokenizer gpt2/tokenizer.json --folder work/

The texts become documents of 25 lines. Each step is a process of its own. The peers' steps run in
`--peer-python`, which needs `pip install infini-gram tokengrams transformers`.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from collections import defaultdict, deque
from itertools import islice
from pathlib import Path

import numpy as np

END = 50256  # GPT-2's <|endoftext|>.
COPIES, PHRASES, PEER_TOKENS = 200, 20_000, 5_000
IDS = {"tokenizer": "tokenizer.json", "input_format": "uint16", "eos_token": "<|endoftext|>"}

# For each group: the work, our step, and the step that it is set against.
GROUPS = {
    "text": [("From JSON Lines to an index", "index_text", "infinigram_index")],
    "ids": [("From ids to an index", "index_ids", "tokengrams_index")],
    "calls": [
        ("`count` of a 4-gram, a call", "count", "tokengrams_count"),
        ("`followers` of a bigram, a call", "followers", "tokengrams_followers"),
    ],
    "overlap": [
        ("`overlap`, a token", "overlap", "infinigram_creativity"),
        ("`overlap --tokens`, a token", "overlap_tokens", "infinigram_prob"),
    ],
    "repeats": [
        ("`index`, 200 copies of each document", "index_copies", "index_ids"),
        ("`index`, one token repeated", "index_one", "index_ids"),
        ("`overlap`, a text that is all copied", "overlap_copied", "overlap"),
        ("`overlap --tokens`, the same", "overlap_tokens_copied", "overlap_tokens"),
        ("`overlap`, a text that the corpus has 200 times", "overlap_copies", "overlap"),
        ("`overlap`, one token repeated in both", "overlap_one", "overlap"),
    ],
}


def seconds(function, *arguments, **options) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def command(*arguments) -> float:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return seconds(
        subprocess.run, [sys.executable, "-m", *map(str, arguments)], check=True, **quiet
    )


def each_call(function, items) -> float:
    function(items[0])
    return seconds(deque, map(function, items), 0) / len(items)


def phrases(length: int, count: int = PHRASES) -> list[list[int]]:
    """From random places in the corpus, so a phrase is asked for as often as it occurs."""
    ids = np.fromfile("corpus.u16", np.uint16)
    starts = np.random.default_rng(length).integers(len(ids) - length, size=count)
    return [x for x in ids[starts[:, None] + np.arange(length)].tolist() if END not in x]


def test_documents() -> list[list[int]]:
    ids = np.fromfile("test.u16", np.uint16, PEER_TOKENS)
    return [x[x != END].tolist() for x in np.split(ids, np.flatnonzero(ids == END))]


def ours(name: str = "corpus"):
    import ngram_lm

    return ngram_lm.load_index(f"{name}.ngix")


def our_build(name: str) -> float:
    import ngram_lm

    ngram_lm.index("warm-up.u16", **IDS)
    return seconds(ngram_lm.index, f"{name}.u16", output=f"{name}.ngix", **IDS)


def our_overlap(corpus: str, text: str, tokens: bool = False) -> float:
    index, options = ours(corpus), {"input_format": "uint16", "tokens": tokens}
    index.overlap("warm-up.u16", **options)
    return seconds(index.overlap, f"{text}.u16", **options) / (os.path.getsize(f"{text}.u16") // 2)


def tokengrams():
    from tokengrams import InMemoryIndex

    return InMemoryIndex.from_disk("corpus.u16", "tokengrams.idx")


def tokengrams_index() -> float:
    """In memory, which is its quicker way. Saving is not timed, though ours is."""
    from tokengrams import InMemoryIndex

    start, index = time.perf_counter(), InMemoryIndex.from_token_file("corpus.u16")
    elapsed = time.perf_counter() - start
    index.save_index("tokengrams.idx")
    return elapsed


def infinigram():
    from infini_gram.engine import InfiniGramEngine

    return InfiniGramEngine("infinigram", END, load_to_ram=True, **NO_PREFETCH)


NO_PREFETCH = {f"{name}_prefetch_depth": 0 for name in ("ds", "sa", "od")}  # Best in memory.


def infinigram_index() -> float:
    shutil.rmtree("infinigram", ignore_errors=True)
    folders = "--data_dir", Path("jsonl").absolute(), "--save_dir", Path("infinigram").absolute()
    limits = "--mem", 8, "--ulimit", resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return command("infini_gram.indexing", *folders, "--tokenizer", "gpt2", *limits)


def infinigram_creativity() -> float:
    return seconds(deque, map(infinigram().creativity, test_documents()), 0) / PEER_TOKENS


def infinigram_prob() -> float:
    prob = infinigram().infgram_prob
    pairs = [(ids[:i], token) for ids in test_documents() for i, token in enumerate(ids)]
    return each_call(lambda pair: prob(*pair), pairs)


def infinigram_counts() -> list[int]:
    count = infinigram().count
    return [count(x)["count"] for length in (1, 2, 3, 4, 8, 30) for x in phrases(length, 500)]


def counts() -> list[int]:
    count = ours("text").count
    return [count(x) for length in (1, 2, 3, 4, 8, 30) for x in phrases(length, 500)]


STEPS = {
    "index_text": lambda: command(
        *("ngram_lm", "index", "jsonl", "--field", "text"),
        *("--tokenizer", "tokenizer.json", "-o", "text.ngix"),
    ),
    "index_ids": lambda: our_build("corpus"),
    "index_copies": lambda: our_build("copies"),
    "index_one": lambda: our_build("one"),
    "count": lambda: each_call(ours().count, phrases(4)),
    "followers": lambda: each_call(ours().followers, phrases(2, 500)),
    "overlap": lambda: our_overlap("corpus", "test"),
    "overlap_tokens": lambda: our_overlap("corpus", "test", tokens=True),
    "overlap_copied": lambda: our_overlap("corpus", "copied"),
    "overlap_tokens_copied": lambda: our_overlap("corpus", "copied", tokens=True),
    "overlap_copies": lambda: our_overlap("copies", "copied-200"),
    "overlap_one": lambda: our_overlap("one", "one-test"),
    "counts": counts,
    "tokengrams_index": tokengrams_index,
    "tokengrams_count": lambda: each_call(tokengrams().count, phrases(4)),
    "tokengrams_followers": lambda: each_call(tokengrams().count_next, phrases(2, 500)),
    "infinigram_index": infinigram_index,
    "infinigram_creativity": infinigram_creativity,
    "infinigram_prob": infinigram_prob,
    "infinigram_counts": infinigram_counts,
}


def documents(path: Path):
    with path.open(encoding="utf-8") as file:
        while lines := list(islice(file, 25)):
            yield " ".join(" ".join(lines).split())


def prepare(corpus: Path, test: Path) -> None:
    from ngram_lm.text.spans import Spans
    from ngram_lm.text.tokenizing.tokenizer import Tokenizer
    from ngram_lm.text.vocabulary import Vocabulary

    tokenizer = Tokenizer.named("tokenizer.json")
    pieces = json.loads(Path("tokenizer.json").read_bytes())["model"]["vocab"]
    listed = "".join(f"{piece}\n" for piece in ["<unk>", "<s>", "</s>", *pieces])
    vocabulary, id_of = Vocabulary.spelled(listed.encode()), [0, 0, 0, *pieces.values(), END]

    def ids_of(path: Path) -> np.ndarray:
        texts, parts = documents(path), []
        while batch := "".join(f"{text}\n" for text in islice(texts, 1000)):
            words = vocabulary.ids(Spans.of(tokenizer(batch.encode())))
            parts.append(np.array(id_of, np.uint16)[np.minimum(words, len(id_of) - 1)])
        return np.concatenate(parts)

    Path("jsonl").mkdir(exist_ok=True)
    with open("jsonl/corpus.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in documents(corpus))
    ids, tested = ids_of(corpus), ids_of(test)
    part = ids[: len(ids) // COPIES]
    for name, values in {
        "warm-up": tested[:20_000],
        "test": tested,
        "copied": ids[-len(tested) :],
        "copies": np.tile(part, COPIES),
        "copied-200": np.resize(part, len(tested)),
        "one": np.full_like(ids, 262),
        "one-test": np.full_like(tested, 262),
        "corpus": ids,
    }.items():
        values.tofile(f"{name}.u16")


def run(step: str, peer_python: str):
    python = peer_python if step.startswith(("infinigram", "tokengrams")) else sys.executable
    done = subprocess.run([python, __file__, step], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


def shown(value: float) -> str:
    return f"{value:.3g} s" if value > 0.01 else f"{value * 1e6:,.2f} µs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda x: Path(x).absolute())
    parser.add_argument("test", type=lambda x: Path(x).absolute())
    parser.add_argument("--tokenizer", required=True, help="GPT-2's tokenizer.json")
    parser.add_argument("--folder", required=True, help="keeps the inputs and indexes between runs")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument(
        "--groups", nargs="*", choices=[*GROUPS, "check"], default=[*GROUPS, "check"]
    )
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    os.makedirs(options.folder, exist_ok=True)
    shutil.copyfile(options.tokenizer, Path(options.folder, "tokenizer.json"))
    os.chdir(options.folder)
    if not os.path.exists("corpus.u16"):
        prepare(options.corpus, options.test)
    rows, times = [row for x in options.groups for row in GROUPS.get(x, [])], defaultdict(list)
    for _ in range(options.runs):
        for step in dict.fromkeys(step for row in rows for step in row[1:]):
            times[step].append(run(step, options.peer_python))
    tokens = os.path.getsize("corpus.u16") // 2
    print(
        f"| {tokens:,} tokens | Ours | Against | Its time | Times as fast |\n|---|--:|---|--:|--:|"
    )
    for work, step, other in rows:
        own, theirs = statistics.median(times[step]), statistics.median(times[other])
        print(f"| {work} | {shown(own)} | {other} | {shown(theirs)} | {theirs / own:.3g} |")
    if "check" in options.groups:
        own, theirs = (run(x, options.peer_python) for x in ("counts", "infinigram_counts"))
        print(f"{np.equal(own, theirs).sum():,} of {len(own):,} counts equal infini-gram's")
        print(f"{os.path.getsize('text.ngix') / tokens:.2f} bytes a token")


if __name__ == "__main__":
    if len(sys.argv) == 2 and sys.argv[1] in STEPS:
        warnings.filterwarnings("ignore", ".*read as one sentence")
        print(json.dumps(STEPS[sys.argv[1]]()))
    else:
        main()
