from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import Level
from ngram_lm.storage.trie.merge import Source, merge_level

CONTEXTS = 40
words = st.one_of(st.integers(0, 5), st.just(2**31 - 1))
levels = st.dictionaries(st.integers(0, CONTEXTS - 1), st.sets(words), max_size=8)


def ngrams_of(level):
    return sorted((context, word) for context, followers in level.items() for word in followers)


def source_of(level):
    ngrams = np.array(ngrams_of(level), np.uint32).reshape(-1, 2)
    starts = np.cumsum([0, *(len(level[context]) for context in sorted(level))], dtype=np.uint32)
    contexts, counts = np.array(sorted(level), np.uint32), np.full(len(ngrams), 2**33)
    return Source(Level(starts, ngrams[:, 1].copy()), contexts, counts, ngrams[:, 0].copy())


@given(st.lists(levels, min_size=1, max_size=5), st.integers(1, 4), st.integers(1, 50))
def test_the_union_is_that_of_sets(sources, block, part):
    workspace = Workspace(2, block=block, part=part)
    union = merge_level(list(map(source_of, sources)), CONTEXTS, workspace)
    expected = sorted(Counter(ngram for level in sources for ngram in ngrams_of(level)).items())
    contexts = np.repeat(np.arange(CONTEXTS), np.diff(union.level.starts)).tolist()
    found = list(zip(contexts, union.level.words.tolist()))
    assert list(zip(found, (union.summed >> 33).tolist())) == expected
    assert union.copied.tolist() == contexts
    for level, places in zip(sources, union.places, strict=True):
        assert [found[place] for place in places] == ngrams_of(level)
