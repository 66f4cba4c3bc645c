"""The steps of `benchmark.py` that are Python calls. Runs one, and prints its seconds."""

import heapq
import json
import sys
import time
import warnings
from collections import deque
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import ngram_lm

SAMPLE = 20_000  # Sentences, for the calls that return an object for each word.


@cache
def lines(name: str) -> list[str]:
    with open(name, encoding="utf-8") as file:
        return [line.strip() for line in file]


@cache
def contexts() -> list[list[str]]:
    return [words[1:6] for words in map(str.split, lines("test.txt")[:SAMPLE]) if len(words) > 1]


@cache
def model(owner: str):
    if owner in ("ours", "compact"):
        return ngram_lm.load(f"{owner}.nglm")
    if owner == "trie":
        return package("kenlm").Model("trie.bin")
    return package(owner).Model("kenlm.bin" if owner == "kenlm" else "ours.nglm")


def package(owner: str):
    if owner == "kenlm":
        import kenlm
    else:
        from ngram_lm.compat import kenlm
    return kenlm


def timed(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def looped(function, items) -> float:
    function(items[0])
    return timed(deque, map(function, items), 0)


def word_by_word(owner: str) -> float:
    scorer, states = model(owner), [package(owner).State() for _ in range(2)]

    def score(words: list[str]) -> None:
        state, after = states
        scorer.BeginSentenceWrite(state)
        for word in words:
            scorer.BaseScore(state, word, after)
            state, after = after, state

    return looped(score, [line.split() for line in lines("test.txt")[:SAMPLE]])


def with_new_states(owner: str) -> float:
    scorer, new_state = model(owner), package(owner).State

    def score(words: list[str]) -> None:
        scorer.BeginSentenceWrite(state := new_state())
        for word in words:
            scorer.BaseScore(state, word, state := new_state())

    return looped(score, [line.split() for line in lines("test.txt")[:SAMPLE]])


def hypotheses() -> list[list[str]]:
    """Sentences cut to ten words, in a number that beams of 16 and of 1,000 both divide."""
    words = " ".join(lines("test.txt")[:SAMPLE]).split()
    return [[words[(10 * row + i) % len(words)] for i in range(10)] for row in range(16_000)]


def advancing(beam: int) -> float:
    import numpy as np

    ours, id_of = model("ours"), model("ours").vocabulary.id_of
    ids = np.array([[id_of.get(word, 0) for word in words] for words in hypotheses()])
    start = ours.start(beam)

    def search(steps: list) -> None:
        states = start
        for words in steps:
            _, states = ours.advance(states, words)

    return looped(search, [list(rows.T.copy()) for rows in np.split(ids, len(ids) // beam)])


def advancing_in_kenlm() -> float:
    scorer, new_state = model("kenlm"), package("kenlm").State
    states, after = ([new_state() for _ in range(1000)] for _ in range(2))

    def search(steps: list) -> None:
        old, new = states, after
        deque(map(scorer.BeginSentenceWrite, old), 0)
        for words in steps:
            list(map(scorer.BaseScore, old, words, new))
            old, new = new, old

    rows = hypotheses()
    return looped(search, [list(zip(*rows[i : i + 1000])) for i in range(0, len(rows), 1000)])


def two_words_at_a_time(owner: str) -> float:
    return looped(model(owner).score, [" ".join(words[:2]) for words in contexts()])


def full_scores(owner: str) -> float:
    return looped(lambda line: list(model(owner).full_scores(line)), lines("test.txt")[:SAMPLE])


def over_the_vocabulary() -> float:
    scorer, (state, after) = model("kenlm"), (package("kenlm").State() for _ in range(2))
    words = list(set(" ".join(lines("train.txt")).split()))

    def score_all(context: list[str]) -> list[float]:
        scorer.NullContextWrite(after)
        for word in context[:-1]:
            scorer.BaseScore(after.__copy__(), word, after)
        return [scorer.BaseScore(after, word, state) for word in words]

    return looped(score_all, contexts()[:10]) / len(contexts()[:10])


def generating(**options) -> float:
    generate = partial(model("ours").generate, **options)
    generate(seed=0)
    start = time.perf_counter()
    words = sum(len(generate(seed=seed).split()) + 1 for seed in range(1000))
    return (time.perf_counter() - start) / words


def each_context(function, count: int) -> float:
    chosen = [(words[-1], " ".join(words[:-1])) for words in contexts()[:count]]
    return looped(lambda pair: function(*pair), chosen) / len(chosen)


def warmed(function, text=None) -> float:
    """After the same call on a small model has imported and loaded what it needs."""
    small = ngram_lm.train(lines("test.txt")[:100])
    function(small, lines("test.txt")[:100])
    return timed(function, model("ours"), text)


def on_the_test_text(function) -> float:
    return warmed(function, lines("test.txt"))


def loading(name: str, **options) -> float:
    ngram_lm.train(["a b"], output=f"scratch{Path(name).suffix}")
    ngram_lm.load(f"scratch{Path(name).suffix}")
    return timed(lambda: ngram_lm.load(name, **options))


def reading_a_corpus(function, corpus, order: int) -> float:
    function(lines("train.txt")[:1000], order)
    return timed(function, corpus, order)


def with_counts(function, order: int) -> float:
    function(ngram_lm.count(lines("train.txt")[:1000], order))
    return timed(function, ngram_lm.count("train.txt", order))


def looking_up_counts(owner: str) -> float:
    """Bigrams, in a sample of the corpus that is small enough for NLTK."""
    sample = [line.split()[:1000] for line in lines("train.txt")[:SAMPLE]]
    pairs = [words[:2] for words in sample if len(words) > 1]
    if owner == "ours":
        return looped(ngram_lm.count(sample, 2).__getitem__, pairs) / len(pairs)
    from nltk.lm import NgramCounter

    counts = NgramCounter(map(pairwise, sample))
    return looped(lambda pair: counts[pair[:1]][pair[1]], pairs) / len(pairs)


def on_a_cluster(workers: int, order: int) -> float:
    """Also prints how long the workers sat idle, which is the part that does not scale."""
    from distributed import Client, LocalCluster, get_task_stream

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
        options = {"scheduler": client, "temp_dir": ".", "output": "scratch.nglm", "memory": "2G"}
        ngram_lm.train(lines("test.txt")[:SAMPLE], order, **options)
        with get_task_stream() as stream:
            seconds = timed(lambda: ngram_lm.train("train.txt", order, **options))
    busy = sum(x["stop"] - x["start"] for task in stream.data for x in task["startstops"])
    with open("cluster.out", "a") as file:
        print(
            f"{workers} worker(s): idle for {1 - busy / workers / seconds:.0%} of {seconds:.1f} s",
            file=file,
        )
    return seconds


def kenlm_filter() -> None:
    scorer = model("kenlm")
    with open("test.jsonl", encoding="utf-8") as file:
        for line in file:
            text = json.loads(line)["text"]
            if 10 ** (-scorer.score(text) / (text.count(" ") + 2)) <= 200:
                sys.stdout.write(line)


def kenlm_predict(words: list[str]) -> None:
    scorer, (state, after) = model("kenlm"), (package("kenlm").State() for _ in range(2))
    scorer.BeginSentenceWrite(state)
    print(heapq.nlargest(10, words, lambda word: scorer.BaseScore(state, word, after)))


def steps(order: int) -> dict:
    return {
        "score_batch": lambda: on_the_test_text(lambda ours, text: ours.score_batch(text)),
        "evaluate call": lambda: on_the_test_text(lambda ours, text: ours.evaluate(text)),
        "filter call": lambda: on_the_test_text(lambda ours, x: list(ours.filter(x, keep=0.5))),
        "prune call": lambda: warmed(lambda ours, _: ours.prune(1e-8)),
        "mix call": lambda: warmed(
            lambda ours, _: ngram_lm.mix([ours, "second.nglm"], [0.7, 0.3], merge=True)
        ),
        "save": lambda: warmed(lambda ours, _: ours.save("scratch.nglm")),
        "score loop": lambda: looped(model("ours").score, lines("test.txt")),
        "kenlm score loop": lambda: looped(model("kenlm").score, lines("test.txt")),
        "compat score loop": lambda: looped(model("compat").score, lines("test.txt")),
        "kenlm BaseScore loop": lambda: word_by_word("kenlm"),
        "compat BaseScore loop": lambda: word_by_word("compat"),
        "token_scores loop": lambda: looped(model("ours").token_scores, lines("test.txt")[:SAMPLE]),
        "kenlm full_scores loop": lambda: full_scores("kenlm"),
        "compat full_scores loop": lambda: full_scores("compat"),
        "kenlm new State loop": lambda: with_new_states("kenlm"),
        "compat new State loop": lambda: with_new_states("compat"),
        "short score loop": lambda: two_words_at_a_time("ours"),
        "kenlm short score loop": lambda: two_words_at_a_time("kenlm"),
        "compact score loop": lambda: looped(model("compact").score, lines("test.txt")),
        "kenlm trie score loop": lambda: looped(model("trie").score, lines("test.txt")),
        "advance 1000": lambda: advancing(1000),
        "advance 16": lambda: advancing(16),
        "kenlm BaseScore of states": advancing_in_kenlm,
        "generate top-p": lambda: generating(top_p=0.9),
        "prob": lambda: each_context(model("ours").prob, SAMPLE),
        "kenlm score of an n-gram": lambda: each_context(
            lambda word, context: list(
                model("kenlm").full_scores(f"{context} {word}", False, False)
            ),
            SAMPLE,
        ),
        "distribution": lambda: each_context(lambda _, x: model("ours").distribution(x), 500),
        "predict": lambda: each_context(lambda _, x: model("ours").predict(x), 500),
        "generate": generating,
        "kenlm BaseScore over the vocabulary": over_the_vocabulary,
        "load": lambda: loading("ours.nglm"),
        "load unverified": lambda: loading("ours.nglm", verify=False),
        "load arpa": lambda: loading("ours.arpa"),
        "kenlm load": lambda: timed(package("kenlm").Model, "kenlm.bin"),
        "train call": lambda: reading_a_corpus(ngram_lm.train, "train.txt", order),
        "train lists": lambda: reading_a_corpus(
            ngram_lm.train, [line.split() for line in lines("train.txt")], order
        ),
        "count call": lambda: reading_a_corpus(ngram_lm.count, "train.txt", order),
        "most_common": lambda: with_counts(lambda counts: counts.most_common(k=10), order),
        "estimate": lambda: with_counts(lambda counts: counts.estimate(), order),
        "look up a count": lambda: looking_up_counts("ours"),
        "nltk.lm counts": lambda: looking_up_counts("nltk"),
        "one worker": lambda: on_a_cluster(1, order),
        "two workers": lambda: on_a_cluster(2, order),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "kenlm-filter":
        kenlm_filter()
    elif sys.argv[1] == "kenlm-predict":
        kenlm_predict(lines(sys.argv[2]))
    else:
        print(steps(int(sys.argv[1]))[sys.argv[2]]())
