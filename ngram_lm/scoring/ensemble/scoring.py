"""Scores text with an ensemble, and carries its cache from one passage to the next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, U32
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.ensemble.cache import Cache, Recalled, SentenceIds, is_written_unk
from ngram_lm.scoring.ensemble.gate import mixed, odds
from ngram_lm.scoring.ensemble.parts import PartScorer, Predictions, Terms, columns
from ngram_lm.scoring.passages import Scored, Scorer, word_ids
from ngram_lm.storage.ensemble.storage import EnsembleStorage
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.spans import Spans

_Result = TypeVar("_Result")

_STEP = 4000  # Tokens whose parts stay in the processor's cache.
_MOST_THREADS = 8  # With a cache. More would only wait for it, each holding its passages.
_ensembles: "WeakKeyDictionary[EnsembleStorage, Ensemble]" = WeakKeyDictionary()


class Ensemble(PartScorer):
    """The parts with their gate."""

    def __init__(self, storage: EnsembleStorage) -> None:
        super().__init__(storage.parts)
        self.gate = storage.gate
        shape = len(self.gate.input_weights), len(self.gate.output_biases)
        if shape != (self.feature_count, len(self.names)):
            raise storage.damaged("its gate is not that of its parts")

    @classmethod
    def of(cls, storage: EnsembleStorage) -> "Ensemble":
        if storage not in _ensembles:
            _ensembles[storage] = cls(storage)
        return _ensembles[storage]

    def weigh(self, predictions: Predictions, recalled: Recalled | None) -> tuple[F32, Terms]:
        features = self.features(predictions, recalled)
        return odds(self.gate, predictions.previous[0], features), self.terms(predictions, recalled)

    def log10_probs(self, predictions: Predictions, recalled: Recalled | None) -> F64:
        probs = np.empty(len(predictions.words))
        for span in spans(len(probs), _STEP):
            own = columns(predictions, span), recalled and columns(recalled, span)
            probs[span] = mixed(*self.weigh(*own))
        with np.errstate(divide="ignore"):
            return np.log10(np.minimum(probs, 1))


class _Draft(NamedTuple):
    """A passage that has been through the n-gram models."""

    spans: Spans
    framed: Framed
    sentences: SentenceIds
    predictions: Predictions
    orders: U32


@dataclass(frozen=True)
class EnsembleScorer(Scorer):
    storage: EnsembleStorage
    inner: Scorer  # Of the word model alone.

    def score(self, spans: Spans) -> Scored:
        draft = self._draft(spans, None)
        return self._finish(draft, self._recall_by_row(draft))

    def parts(self, spans: Spans) -> list[tuple[str, F64, F64]]:
        """Each part's name, and the weight and the probability that it has for each token."""
        draft, ensemble = self._draft(spans, None), Ensemble.of(self.storage)
        odds, (masses, probs) = ensemble.weigh(draft.predictions, self._recall_by_row(draft))
        weights = odds * masses.astype(np.float64)
        probs = np.divide(probs, masses, out=np.zeros(probs.shape), where=masses > 0)
        return list(zip(ensemble.names, weights / weights.sum(axis=0), probs))

    def stream(
        self,
        task: Callable[[Passage, Scored], _Result],
        passages: Iterable[Passage],
        workspace: Workspace,
    ) -> Iterator[_Result]:
        """Only the cache sees the passages in turn. The threads do the work before and after it."""
        if not self.storage.has_cache:
            return super().stream(task, passages, workspace)

        def begin(passage: Passage) -> tuple[Passage, _Draft]:
            spans = passage.spans(self.settings.tokenizer)
            return passage, self._draft(spans, passage.document_starts)

        def finish(job: tuple[Passage, _Draft, Recalled]) -> _Result:
            return task(job[0], self._finish(*job[1:]))

        cache = Cache(self.storage.parts.classes)
        workspace = replace(workspace, threads=min(workspace.threads, _MOST_THREADS))
        drafts = workspace.stream(begin, passages)
        jobs = ((passage, draft, cache.read(draft.sentences)) for passage, draft in drafts)
        return workspace.stream(finish, jobs, "scoring")

    def _draft(self, spans: Spans, document_rows: Sequence[int] | None) -> _Draft:
        """Without `document_rows`, each row is a document."""
        with self.storage.unchanged():
            parts, settings = self.storage.parts, self.settings
            framed = Framed.of(word_ids(parts.word_model.lookups, spans), settings.keep_empty)
        starts = np.append(0, framed.row_ends)[:-1].astype(np.int64)
        starts = starts if document_rows is None else starts[list(document_rows)]
        is_unk_word = is_written_unk(spans, framed.tokens, framed.origins)
        is_unk_word &= parts.frequencies[UNK] > 0
        markers = settings.bos, self.storage.description.has_eos
        sentences = SentenceIds.of(framed.tokens, is_unk_word, starts, *markers)
        predictions, orders = Ensemble.of(self.storage).predict(sentences.tokens)
        return _Draft(spans, framed, sentences, predictions, orders)

    def _recall_by_row(self, draft: _Draft) -> Recalled | None:
        if not self.storage.has_cache:
            return None
        longest = int(np.diff(draft.framed.row_ends, prepend=0).max(initial=0))
        return Cache(self.storage.parts.classes, longest).read(draft.sentences)

    def _finish(self, draft: _Draft, recalled: Recalled | None) -> Scored:
        with self.storage.unchanged():
            log10_probs = Ensemble.of(self.storage).log10_probs(draft.predictions, recalled)
        return Scored(draft.spans, draft.framed, log10_probs, draft.orders, self.settings.eos)
