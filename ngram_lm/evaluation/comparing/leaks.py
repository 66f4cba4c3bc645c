"""Finds the test sentences that the training text has too."""

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.evaluation.comparing.texts import Texts
from ngram_lm.evaluation.tally import hash_sentences
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import EOS
from ngram_lm.text.spans import MIXER

_MUCH_OF_THE_TEXT = 0.2
_FEW_SENTENCES = 5
# A shorter sentence may well recur by chance. The bytes decide where the tokens are letters.
_LONG_TOKENS, _LONG_BYTES = 10, 30


def describe_leak(texts: Texts) -> str | None:
    """If they are much of the test text, or if more than a few of them are long."""
    vocabulary = texts.corpus.vocabulary
    framed = (Framed.of(vocabulary.ids(spans), False).tokens for _, spans in texts.test)
    tokens = np.concatenate([np.empty(0, np.uint32), *framed])
    if not len(tokens):
        raise InputError(f"there are no words in the {option('test')} text")
    keys = np.arange(1, len(vocabulary) + 1, dtype=np.uint64) * MIXER
    (_, known), (ends, tested) = (
        hash_sentences(x, x, keys) for x in (texts.corpus.tokens[:], tokens)
    )
    known.sort()
    is_known = known.take(np.searchsorted(known, tested), mode="clip") == tested

    sizes, word_bytes = np.diff(ends, prepend=0), np.diff(vocabulary.bounds) - 1
    word_bytes[: EOS + 1] = 0
    sentence_bytes = np.add.reduceat(word_bytes[tokens], ends - sizes)
    is_long = (sizes - 2 >= _LONG_TOKENS) & (sentence_bytes >= _LONG_BYTES)
    if (share := sizes[is_known].sum() / len(tokens)) > _MUCH_OF_THE_TEXT:
        leaked = f"{share:.0%} of the test text also occurs"
    elif (count := (is_known & is_long).sum()) > _FEW_SENTENCES:
        leaked = f"{count:,} of the {is_long.sum():,} longer test sentences also occur"
    else:
        return None
    return (
        f"{leaked} in the training text, which makes high orders and light smoothing look better"
        " than they are; `ngram-lm index` and `ngram-lm overlap` show where"
    )
