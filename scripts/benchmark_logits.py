"""Times `model.logits` beside `numpy.full` of the same shape, in turn.

Usage: python scripts/benchmark_logits.py MODEL IDS.npy
"""

import statistics
import sys
import timeit

import numpy as np

import ngram_lm

SHAPES = [(1, 1024, False), (8, 128, False), (64, 128, True), (4, 128, True)]


def medians(model: ngram_lm.Model, ids: np.ndarray, last: bool) -> list[float]:
    shape = model.logits(ids, last=last).shape
    calls = lambda: model.logits(ids, last=last), lambda: np.full(shape, -1, np.float32)
    rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(101 if last else 9)]
    return [statistics.median(seconds) for seconds in zip(*rounds)]


def main(model_path: str, ids_path: str) -> None:
    model, stream = ngram_lm.load(model_path), np.load(ids_path, mmap_mode="r")
    for batch, length, last in SHAPES:
        ours, full = medians(model, stream[-batch * length :].reshape(batch, length), last)
        print(f"({batch}, {length}), last={last}: {ours * 1e3:.2f} ms, {ours / full:.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
