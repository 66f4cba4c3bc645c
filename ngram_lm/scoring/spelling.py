"""Makes an unknown word pay for its spelling: P(word | h) = p(<unk> | h) S(word).

S is a modified Kneser-Ney 5-gram of bytes, trained on the model's own words, each once. With it a
model gives a probability to every string, so models with different vocabularies can be compared.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ngram_lm.runtime.kernels import F64, U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.matching import match_sentences
from ngram_lm.scoring.passages import Scored, Scorer
from ngram_lm.storage.base import Storage
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.text.lexicon import BOS, EOS, SPECIAL_WORDS, UNK
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.spans import LF, Spans, concatenate
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.counter import count_corpus
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.smoothing.estimation import estimate
from ngram_lm.training.smoothing.kneser_ney import ModifiedKneserNey

_Result = TypeVar("_Result")

_ORDER = 5
_spelling_models: "WeakKeyDictionary[Storage, Storage]" = WeakKeyDictionary()


@dataclass(frozen=True)
class SpellingScorer(Scorer):
    inner: Scorer
    spelling: Storage

    @classmethod
    def around(cls, inner: Scorer) -> "SpellingScorer":
        storage = inner.storage
        if storage not in _spelling_models:
            _spelling_models[storage] = _train(storage.vocabulary)
        return cls(
            storage, inner.settings._replace(spell_oov=True), inner, _spelling_models[storage]
        )

    def score(self, spans: Spans) -> Scored:
        return self._spelled(self.inner.score(spans))

    def stream(
        self,
        task: Callable[[Passage, Scored], _Result],
        passages: Iterable[Passage],
        workspace: Workspace,
    ) -> Iterator[_Result]:
        return self.inner.stream(
            lambda passage, scored: task(passage, self._spelled(scored)), passages, workspace
        )

    def _spelled(self, scored: Scored) -> Scored:
        unknown = scored.spans[scored.framed.origins[scored.framed.tokens == UNK]]
        return scored.with_oov_costs(self.log10_probs(unknown)) if len(unknown) else scored

    def log10_probs(self, words: Spans) -> F64:
        """log10 S(word) for each word."""
        lines = bytearray(concatenate(words.text, words.starts, words.ends + 1))
        np.frombuffer(lines, np.uint8)[np.cumsum(words.ends - words.starts + 1) - 1] = LF
        tokens, log10_probs, _ = match_sentences(self.spelling.lookups, _as_sentences(lines))
        starts = np.flatnonzero(tokens == BOS)
        log10_probs[starts] = 0
        return np.add.reduceat(log10_probs, starts)


def spelling_model(storage: Storage) -> LanguageModel:
    """The model of bytes. A byte's id is its value plus `EOS + 1`."""
    if storage not in _spelling_models:
        _spelling_models[storage] = _train(storage.vocabulary)
    return LanguageModel(_spelling_models[storage])


def _as_sentences(lines: bytes | bytearray) -> U32:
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


def _train(words: Vocabulary) -> Storage:
    workspace, tokens = Workspace.local(), _as_sentences(words.lines[len(SPECIAL_WORDS) :] or b"\n")
    alphabet = Vocabulary.spelled(SPECIAL_WORDS + b"".join(b"%02x\n" % byte for byte in range(256)))
    occurrences = np.bincount(tokens, minlength=len(alphabet))
    corpus = Corpus(alphabet, Tokenizer(), tokens, occurrences)
    statistics = Statistics(corpus, count_corpus(corpus, _ORDER, workspace), _ORDER, workspace)
    return in_memory(pack(estimate(_Quiet("spelling"), statistics), workspace), workspace)
