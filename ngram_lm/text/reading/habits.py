"""Refuses two things that nltk.lm takes in place of sentences: a flat list, and n-grams."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from ngram_lm.errors import InputError, option
from ngram_lm.text.reading.passage import Passage

_SAMPLE_ROWS = 200
_MANY = 8


def checked_for_habits(first: Passage) -> Passage:
    """Only its tokenizer will show whether a list of single words is one of names."""
    rows: Any = first.original
    if first.lines or first.other_fields or first.ids or first.source != Passage.source:
        return first
    if first.has_token_ids:
        return first
    if first.is_tokenized:
        _refuse_ngrams(rows[:_SAMPLE_ROWS])
        return first
    words = list(filter(str.strip, rows))
    is_flat = all(word.split() == [word] for word in words)
    return replace(first, is_word_list=is_flat and len(words) >= _MANY and len(set(words)) > 2)


def _refuse_ngrams(rows: list[Any]) -> None:
    """Among n-grams of several orders, the longest ones overlap."""
    order = max(map(len, rows))
    longest = [tuple(row) for row in rows if len(row) == order]
    pairs = [(a, b) for a, b in pairwise(longest) if a[-1:] != ("</s>",) or a[1:] == b[:-1]]
    overlapping = sum(a[1:] == b[:-1] for a, b in pairs)
    is_enough = len(set(longest)) >= (3 if isinstance(rows[0], tuple) else _MANY)
    if order > 1 and is_enough and overlapping > 0.6 * len(pairs):
        raise InputError(
            f"these are overlapping n-grams, such as {longest[0]!r:.60}, but each would be taken"
            " for a sentence. Give whole sentences, as in `evaluate([['the', 'ferry',"
            " 'leaves']])`; their n-grams and markers are made for you. If they are sentences,"
            f" give {option(input_format='text')}"
        )
