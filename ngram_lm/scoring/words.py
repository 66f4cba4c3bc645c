"""Scores by written word. A word's figures are the sums over its tokens."""

from typing import NamedTuple

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10
from ngram_lm.runtime.kernels import F64, I64, Bools
from ngram_lm.scoring.passages import Scored
from ngram_lm.text.lexicon import EOS, UNK
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.offsets import Offsets, word_offsets
from ngram_lm.text.tokenizing.tokenizer import Tokenizer


class WordScore(NamedTuple):
    word: str
    start: int  # In characters. `</s>` takes up none, and stands after its sentence's last word.
    end: int
    log10_prob: float
    surprisal: float  # In bits.
    oov: bool  # Whether any of its tokens is.


class ScoredWords(NamedTuple):
    """The words of a passage, `</s>` among them, as columns."""

    first_tokens: I64  # In `Scored.framed.tokens`.
    starts: I64  # In the bytes of the passage's padded text.
    ends: I64
    is_eos: Bools
    log10_probs: F64
    oov: Bools


def token_offsets(passage: Passage, scored: Scored, tokenizer: Tokenizer) -> Offsets:
    """Those of each predicted token's word."""
    if passage.has_token_ids:
        raise InputError("token ids have no written words to show; score their tokens, or the text")
    if passage.is_tokenized:
        spans = Spans.of(passage.text)
        ends = np.where(spans.is_break, spans.starts, spans.ends)
        offsets = Offsets(spans.starts.astype(int), ends.astype(int), np.ones(len(spans), np.bool_))
    else:
        text = passage.padded_text if passage.other_fields else passage.text_for(tokenizer)
        offsets = word_offsets(tokenizer, text, scored.spans)
    origins = scored.framed.origins[scored.predicted]
    words = np.cumsum(offsets.begins_word)[origins]  # A word's first token may be a dropped marker.
    ends, is_eos = offsets.ends[origins], scored.framed.tokens[scored.predicted] == EOS
    starts = np.where(is_eos, ends, offsets.starts[origins])
    return Offsets(starts, ends, np.diff(words, prepend=0) > 0)


def words_of(passage: Passage, scored: Scored, tokenizer: Tokenizer) -> ScoredWords:
    offsets, chosen = token_offsets(passage, scored, tokenizer), np.flatnonzero(scored.predicted)
    heads, tokens = np.flatnonzero(offsets.begins_word), scored.framed.tokens[chosen]
    return ScoredWords(
        chosen[heads],
        offsets.starts[heads],
        offsets.ends[heads],
        tokens[heads] == EOS,
        np.add.reduceat(scored.log10_probs[chosen], heads),
        np.logical_or.reduceat(tokens == UNK, heads),
    )


def in_characters(text: bytes, offsets: I64) -> I64:
    """From offsets in bytes."""
    if text.isascii():
        return offsets
    continuations = np.flatnonzero(np.frombuffer(text, np.uint8) & 0xC0 == 0x80)
    return offsets - np.searchsorted(continuations, offsets)


def word_scores(passage: Passage, scored: Scored, tokenizer: Tokenizer) -> list[WordScore]:
    """For a passage of one sentence. A list of tokens counts as joined by single spaces."""
    words, sentence = words_of(passage, scored, tokenizer), passage.rows[0]
    text = sentence if isinstance(sentence, str) else " ".join(sentence)
    starts, ends = (in_characters(passage.text, x).tolist() for x in (words.starts, words.ends))
    figures = (x.tolist() for x in (words.is_eos, words.log10_probs, words.oov))
    return [
        WordScore("</s>" if is_eos else text[start:end], start, end, p, 0 - p * BITS_PER_LOG10, oov)
        for start, end, is_eos, p, oov in zip(starts, ends, *figures)
    ]
