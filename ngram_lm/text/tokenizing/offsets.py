"""Finds the written word that each token came from, in the text as it was given.

Normalising changes the text, and not every library says where its pieces came from. But each token
stands for a certain length of normalised text, and so does each written word, which is found by
tokenising it alone. Laying the two series of lengths side by side places every token. A word that
has to be cut further, as in Chinese, is then treated in the same way, character by character.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.kernels import I64, Bools, Out, kernel
from ngram_lm.text.lexicon import distinct
from ngram_lm.text.spans import SEPARATORS, Spans
from ngram_lm.text.tokenizing.rewriting import rewrite_unusual
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.tokenizing.unicode import UNSPACED, blank_spaces, table_of

_COMPOSING = r"[\p{M}\p{Hangul_Syllable_Type=V}\p{Hangul_Syllable_Type=T}]"


class Offsets(NamedTuple):
    """For each token, the bytes of its word. A break is an empty word where its sentence ends."""

    starts: I64
    ends: I64
    begins_word: Bools


def word_offsets(tokenizer: Tokenizer, text: bytes, tokens: Spans) -> Offsets:
    """`tokens` is what the tokenizer made of the text."""
    if tokenizer.eos_token:  # Each one has become a marker or a break, so the tokens match up.
        plain = replace(tokenizer, eos_token=None)
        offsets = word_offsets(plain, text, Spans.of(plain(text)))
        offsets.begins_word[tokens.is_break | np.roll(tokens.is_break, 1)] = True
        return offsets
    text = tokenizer.without_markers(text)
    sentences = np.cumsum(tokens.is_break, dtype=np.int32) - tokens.is_break
    placed, offsets, row_starts = _place(tokenizer, text, tokens, sentences)
    return _for_all_tokens(tokenizer, tokens, placed, sentences, row_starts, offsets)


def _place(
    tokenizer: Tokenizer, text: bytes, tokens: Spans, sentences: NDArray[np.int32]
) -> tuple[I64, Offsets, I64]:
    """The tokens that stand for some text, the offsets of their words, and where rows start."""
    lengths = _token_lengths(tokenizer, tokens)
    placed, reach, offsets, row_starts = _among_runs(tokenizer, text, lengths, tokens.row_ends)
    begins_sentence = np.diff(sentences[placed], prepend=-1) > 0
    if len(placed):
        _cut_further(tokenizer, text, reach, lengths[placed], begins_sentence, offsets)
    offsets.begins_word[begins_sentence] = True
    return placed, _whole_words(offsets), row_starts


def _among_runs(
    tokenizer: Tokenizer, text: bytes, lengths: I64, row_ends: I64
) -> tuple[I64, I64, Offsets, I64]:
    """Places tokens in the runs between white space. Also says how far back each run reaches."""
    runs = Spans.of(rewrite_unusual(text, blank_spaces))
    run_starts, run_ends = runs.starts, runs.ends - runs.is_break
    # Unusual white space may give tokens, which count as part of the word after it.
    reach = np.append(0, runs.ends)[:-1].astype(np.int64)
    reach += (reach < run_starts) & np.isin(np.frombuffer(text, np.uint8)[reach], list(SEPARATORS))
    # A row's last run takes all the tokens that are left. In Chinese it is often the only one.
    is_last = np.zeros(len(runs), np.bool_)
    is_last[runs.row_ends[runs.row_ends > 1] - 2] = True
    is_last &= ~runs.is_break
    run_lengths = _lengths(tokenizer, text, reach, np.where(is_last, reach, run_ends))
    run_lengths[is_last] = lengths.sum() + 1
    first, last = _align(run_lengths, runs.row_ends, lengths, row_ends)
    del run_lengths

    placed = np.flatnonzero((lengths > 0) & ~runs.is_break[first])
    first, last = first[placed], last[placed]
    starts, ends = run_starts[first].astype(np.int64), run_ends[last].astype(np.int64)
    offsets = Offsets(starts, ends, first > np.append(-1, last)[:-1])
    return placed, reach[first], offsets, np.append(0, runs.ends[runs.row_ends - 1])[:-1]


def _token_lengths(tokenizer: Tokenizer, tokens: Spans) -> I64:
    return tokenizer.segmenter.lengths(tokens) * ~tokens.is_break


def _lengths(tokenizer: Tokenizer, text: bytes, starts: I64, ends: I64) -> I64:
    """The total length of the tokens that each part of the text gives, between two other words."""
    chosen = np.flatnonzero(starts < ends)
    parts, ids = distinct(Spans.of_parts(text, starts[chosen], ends[chosen]))
    lines = b"a " + parts.replace(b"\n", b" a\na ") + b"a\n"  # The last has no part.
    tokens = Spans.of(replace(tokenizer, split_sentences=False).split(lines))
    totals = np.diff(np.cumsum(_token_lengths(tokenizer, tokens))[tokens.row_ends - 1], prepend=0)
    lengths = np.zeros(len(starts), np.int64)
    lengths[chosen] = np.maximum(totals - totals[-1], 0).take(ids)
    return lengths


def _cut_further(
    tokenizer: Tokenizer,
    text: bytes,
    reach: I64,
    lengths: I64,
    begins_sentence: Bools,
    offsets: Offsets,
) -> None:
    """Changes the offsets in words that hold a sentence's end, or a script without spaces."""
    starts, ends, begins_word = offsets
    cuts_all, is_inside = tokenizer.segmenter.tokens_are_words, ~begins_word
    if not (is_inside & (cuts_all or not text.isascii() or begins_sentence)).any():
        return
    codes = np.frombuffer(text.decode().encode("utf-32-le"), "<u4")
    bounds = np.flatnonzero(np.frombuffer(text + b" ", np.uint8) & 0xC0 != 0x80)
    stands_alone = table_of(UNSPACED).take(codes, mode="clip") | cuts_all

    heads = np.flatnonzero(begins_word)
    sizes = np.diff(heads, append=len(starts))
    lefts, rights = np.searchsorted(bounds, [reach[heads], ends[heads + sizes - 1]])
    alone_before = np.append(0, np.cumsum(stands_alone))
    is_cut = (sizes > 1) & (alone_before[rights] > alone_before[lefts])
    is_cut |= np.logical_or.reduceat(begins_sentence & is_inside, heads)
    chosen = np.flatnonzero(np.repeat(is_cut, sizes))
    lefts, widths, sizes = lefts[is_cut], (rights - lefts)[is_cut], sizes[is_cut]
    places = np.arange(widths.sum()) - np.repeat(np.cumsum(widths) - widths, widths)
    characters = np.repeat(lefts, widths) + places

    # A character may combine with those before it; and a library may fuse unknown ones.
    is_composing = table_of(_COMPOSING).take(codes[characters], mode="clip")
    context = bounds[
        characters - np.minimum(np.where(is_composing, 2, bool(tokenizer.file)), places)
    ]
    with_it = _lengths(tokenizer, text, context, bounds[characters + 1])
    own = np.maximum(with_it - _lengths(tokenizer, text, context, bounds[characters]), 0)
    first, last = _align(own, np.cumsum(widths), lengths[chosen], np.cumsum(sizes))

    first, last = characters[first], characters[last]
    is_apart = np.append(False, first[1:] > last[:-1]) & is_inside[chosen]
    begins_word[chosen] |= is_apart & (stands_alone[first] | stands_alone[np.roll(last, 1)])
    starts[chosen] = np.where(
        is_inside[chosen], np.maximum(bounds[first], starts[chosen]), starts[chosen]
    )
    # A token ends where the next one starts, so it keeps the marks that went into it.
    followed = np.flatnonzero(is_inside[chosen][1:])
    ends[chosen[followed]] = np.maximum(bounds[last[followed] + 1], starts[chosen[followed + 1]])


def _whole_words(offsets: Offsets) -> Offsets:
    """From each token's own offsets to those of its word."""
    starts, ends, begins_word = offsets
    words = np.cumsum(begins_word) - 1
    return Offsets(starts[begins_word][words], ends[np.roll(begins_word, -1)][words], begins_word)


def _for_all_tokens(
    tokenizer: Tokenizer,
    tokens: Spans,
    placed: I64,
    sentences: NDArray[np.int32],
    row_starts: I64,
    known: Offsets,
) -> Offsets:
    """A token of white space goes with the next word of its sentence, or else with the last."""
    is_placed = np.zeros(len(tokens), np.bool_)
    is_placed[placed] = True
    following = np.cumsum(is_placed, dtype=np.int32) - is_placed
    # An extra entry at the end stands for no word, both before the first and after the last.
    starts, ends = np.append(known.starts, 0), np.append(known.ends, 0)
    words, theirs = np.append(np.cumsum(known.begins_word), 0), np.append(sentences[placed], -1)
    host = np.where(theirs[following] == sentences, following, following - 1)
    has_host = (theirs[host] == sentences) & ~tokens.is_break

    row_starts = np.repeat(row_starts, np.diff(tokens.row_ends, prepend=0))
    so_far = np.maximum(ends[following - 1], row_starts)
    starts, ends = (np.where(has_host, x[host], so_far) for x in (starts, ends))
    begins_word = np.diff(np.where(has_host, words[host], 0), prepend=-1) != 0
    if tokenizer.segmenter.tokens_are_words:  # Then the white space is a word.
        ends = np.where(is_placed, ends, np.maximum(starts, so_far))
        starts = np.where(is_placed, starts, so_far)
        begins_word |= is_placed != np.roll(is_placed, 1)
    return Offsets(starts, ends, begins_word | tokens.is_break | np.roll(tokens.is_break, 1))


def _align(parts: I64, part_ends: I64, tokens: I64, token_ends: I64) -> tuple[I64, I64]:
    """The first and the last part that each token covers. Both are lengths, in matching groups."""
    first, last = np.empty((2, len(tokens)), np.int64)
    _align_groups(parts, part_ends, tokens, token_ends, first, last)
    return first, last


@kernel
def _align_groups(
    parts: I64, part_ends: I64, tokens: I64, token_ends: I64, first: Out[I64], last: Out[I64]
) -> None:
    """If the lengths disagree, the error stays within the group."""
    part = start = 0
    for group in range(len(part_ends)):
        final, used = part_ends[group] - 1, 0
        for i in range(start, token_ends[group]):
            while part < final and used >= parts[part]:
                used, part = used - parts[part], part + 1
            first[i], used = part, used + tokens[i]
            while part < final and used > parts[part]:
                used, part = used - parts[part], part + 1
            last[i] = part
        part, start = final + 1, token_ends[group]
