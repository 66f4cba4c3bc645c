"""The text that the gate is fitted on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import I64, U32, Bools
from ngram_lm.scoring.ensemble.cache import is_written_unk
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text, read
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.options import CountOptions
from ngram_lm.training.smoothing.learned.folds import FOLDS, split

_MOST_TOKENS = 2_000_000


class HeldOutText(NamedTuple):
    tokens: U32  # Framed. A word that the corpus lacks is `<unk>`.
    is_unk_word: Bools
    document_starts: I64


def read_dev(dev: Text, corpus: Corpus, options: TextOptions) -> HeldOutText:
    """Of a very long text, only the start is read."""
    passages, size = [], 0
    for passage in read(dev, options):
        spans = passage.spans(corpus.tokenizer)
        framed = Framed.of(corpus.vocabulary.ids(spans), options.keep_empty_lines)
        starts = np.append(0, framed.row_ends)[list(passage.document_starts)]
        is_unk = is_written_unk(spans, framed.tokens, framed.origins)
        passages.append((framed.tokens, is_unk & (corpus.occurrences[UNK] > 0), size + starts))
        if (size := size + len(framed.tokens)) > _MOST_TOKENS:
            break
    if not size:
        raise InputError("there are no words in the --dev text")
    return HeldOutText(*map(np.concatenate, zip(*passages)))


def set_aside(corpus: Corpus, counting: CountOptions) -> tuple[Corpus, HeldOutText]:
    """The corpus without some long blocks, and those blocks.

    Under a limited vocabulary, its `<unk>` stands for OOV words.
    """
    counted, tokens = split(corpus.tokens[:], FOLDS // 2)
    tokens = tokens[:_MOST_TOKENS]
    occurrences = np.bincount(counted, minlength=len(corpus.vocabulary))
    is_limited = any(
        x is not None for x in (counting.vocab, counting.min_count, counting.max_vocab)
    )
    is_unk_word = (tokens == UNK) & (occurrences[UNK] > 0) & (not is_limited)
    rest = replace(corpus, tokens=counted, occurrences=occurrences)
    known = np.where(occurrences[tokens], tokens, np.uint32(UNK))
    return rest, HeldOutText(known, is_unk_word, np.zeros(1, np.int64))
