import numpy as np
import pytest

from ngram_lm.runtime.arrays import exchange
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.workspace import Workspace


@pytest.mark.parametrize(("size", "count"), [(1, 0), (1, 9), (7, 100), (1000, 300)])
def test_look_ups_and_histograms_on_disk(size, count, monkeypatch):
    """With three windows at a time, the largest target is cut again and again."""
    monkeypatch.setattr(exchange, "FAN_IN", 3)
    random, workspace = np.random.default_rng(0), Workspace(2, False, Allocator("."), 2, 16)
    keep, values = workspace.allocator.keep, random.random(size)
    links, weights = random.integers(0, size, count, np.uint32), random.integers(0, 2**40, count)
    assert np.array_equal(exchange.gather(keep(values), keep(links), workspace)[:], values[links])
    counts = exchange.histogram(keep(links), size, workspace)
    assert np.array_equal(counts[:], np.bincount(links, minlength=size))
    sums = exchange.histogram(keep(links), size, workspace, keep(weights))
    assert np.array_equal(sums[:], np.bincount(links, weights, size))
