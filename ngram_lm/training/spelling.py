"""A model of how words are spelled: a modified Kneser-Ney 5-gram of their bytes."""

from collections import Counter

import numpy as np

from ngram_lm.runtime.kernels import U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import Storage
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.text.lexicon import BOS, EOS, SPECIAL_WORDS
from ngram_lm.text.spans import LF
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.counter import count_corpus
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.estimation import estimate
from ngram_lm.training.smoothing.kneser_ney import ModifiedKneserNey

_ORDER = 5


def train_spelling(words: Vocabulary) -> Storage:
    workspace, tokens = Workspace.local(), _as_sentences(words.lines[len(SPECIAL_WORDS) :] or b"\n")
    alphabet = Vocabulary.spelled(SPECIAL_WORDS + b"".join(b"%02x\n" % byte for byte in range(256)))
    occurrences = np.bincount(tokens, minlength=len(alphabet))
    corpus = Corpus(alphabet, Tokenizer(), tokens, occurrences)
    statistics = Statistics(corpus, count_corpus(corpus, _ORDER, workspace), _ORDER, workspace)
    return in_memory(pack(estimate(_Quiet("spelling"), statistics), workspace), workspace)


def _as_sentences(lines: bytes) -> U32:
    """Each line as `<s>`, an id for each of its bytes, and `</s>`."""
    letters = np.frombuffer(lines, np.uint8)
    ends = np.flatnonzero(letters == LF)
    tokens = letters + np.uint32(EOS + 1)
    tokens[ends] = EOS
    return np.insert(tokens, np.append(0, ends[:-1] + 1), BOS)


class _Quiet(ModifiedKneserNey):
    """A short word list has too few counts for discounts, which the user can do nothing about."""

    def fitted(self, n: Counter[int]) -> tuple[float, ...]:
        return super().fitted(n) or self.fallback
