"""The markers and the part-of-speech tags of Google Books n-grams.

Each n-gram is listed as it is, and again with tags, as in `the_DET ferry` and `the _NOUN_`.
"""

import re

import numpy as np

from ngram_lm.training.counting.count_lines import CountRows, Parsed

_TAG = rb"(?:NOUN|VERB|ADJ|ADV|PRON|DET|ADP|NUM|CONJ|PRT|ROOT)"
_TAGGED = re.compile(rb".+_(?:%s|X|\.)|_(?:%s|X|\.)_|.+=>.+" % (_TAG, _TAG))
_MARKERS = {b"_START_": b"<s>", b"_END_": b"</s>"}


def is_from_google_books(spelling: bytes) -> bool:
    """For counts whose years were cut away. A tagged text does not also have its words untagged."""
    if re.search(rb"\n_(?:START|%s)_\n" % _TAG, spelling):
        return True
    if not re.search(rb"_%s\n" % _TAG, spelling):
        return False
    stems = set(re.findall(rb"(?m)^(.+)_%s$" % _TAG, spelling))
    return 2 * len(stems.intersection(spelling.split(b"\n"))) > len(stems)


def untagged(parsed: Parsed) -> Parsed:
    """With our markers, and without the rows that have a tag or a marker in their middle."""
    words = [_MARKERS.get(word, word) for word in parsed.spelling.split(b"\n")[:-1]]
    is_tagged = np.array([_TAGGED.fullmatch(word) is not None for word in words], np.bool_)
    is_bos, is_eos = (
        np.array([x == marker for x in words], np.bool_) for marker in _MARKERS.values()
    )
    rows, tables, counts = parsed.rows, [], []
    is_used, misplaced, tagged = np.zeros(len(words), np.bool_), parsed.misplaced, 0
    for order in range(1, len(rows.sizes) + 1):
        table = rows.table(order)
        has_tag = is_tagged[table[:, :-1]].any(axis=1)
        is_misplaced = (is_bos[table[:, 1:-1]] | is_eos[table[:, :-2]]).any(axis=1) & ~has_tag
        is_kept = ~(has_tag | is_misplaced)
        tables.append(table[is_kept])
        counts.append(rows.counts[rows.of_order(order)[1]][is_kept])
        is_used[tables[-1][:, :-1]] = True
        misplaced, tagged = misplaced + int(is_misplaced.sum()), tagged + int(has_tag.sum())
    sizes = [len(table) for table in tables]
    while sizes and not sizes[-1]:
        sizes.pop()
    if tables:
        rows = CountRows(np.concatenate(tables, axis=None), np.concatenate(counts), sizes)
    # The other words keep their ids, but must not reach the vocabulary.
    spelling = b"".join(
        [word + b"\n" if used else b"<unk>\n" for word, used in zip(words, is_used)]
    )
    return Parsed(rows, spelling, misplaced, tagged)
