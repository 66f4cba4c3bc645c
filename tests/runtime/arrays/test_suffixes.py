import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ngram_lm.runtime.arrays.suffixes import sort_suffixes


def fibonacci_word(size):
    """It makes the sort recurse as deeply as any text can."""
    word, before = [0, 1], [0]
    while len(word) < size:
        word, before = word + before, word
    return word


@settings(max_examples=5 * settings().max_examples)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.integers(1, 5))
@example(fibonacci_word(900), 1)
@example([2], 300)
def test_suffixes_are_in_order(tokens, copies):
    tokens = tokens * copies
    order = np.empty(len(tokens), np.uint32)
    firsts = sort_suffixes(np.array(tokens, np.uint32), 4, order)
    assert order.tolist() == sorted(range(len(tokens)), key=lambda i: tokens[i:])
    assert firsts.tolist() == [sum(token < word for token in tokens) for word in range(5)]
