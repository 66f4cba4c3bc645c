from itertools import pairwise, takewhile
from operator import eq

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ngram_lm.runtime.arrays.windows import sort_windows
from ngram_lm.runtime.tasks.columns import Ramp
from ngram_lm.runtime.tasks.workspace import Workspace


@settings(max_examples=80)
@given(
    st.sampled_from([2, 3, 7, 255, 70_000]),
    st.integers(0, 400),
    st.integers(1, 30),
    st.sampled_from([1, 4, 1000]),
    st.integers(0, 9),
)
def test_windows_sort_as_tuples_do(alphabet, size, depth, block, seed):
    """The smallest blocks make nearly every bucket one that is too large."""
    random, stop = np.random.default_rng(seed), 1
    symbols = [0, 0, 0, stop, alphabet - 1, alphabet - 1, *random.integers(0, alphabet, seed)]
    tokens = random.choice(symbols, size).astype(np.uint32)
    starts = Ramp(size) if seed % 2 else np.flatnonzero(tokens != stop).astype(np.uint32)

    def window(start):
        first, *rest = tokens[start : start + depth].tolist()
        return first, *takewhile(lambda token: token != stop, rest)

    windows = sort_windows(tokens, starts, depth, alphabet, stop, Workspace(2, block=block))
    assert sorted(windows.positions) == starts[:].tolist()
    found = list(map(window, windows.positions))
    assert found == sorted(found)
    for (before, own), shared in zip(pairwise([(), *found]), windows.shared.tolist()):
        common = len(list(takewhile(bool, map(eq, before, own))))
        assert shared == common or (before == own and shared > common)
