"""Scores text by the chain rule in log space: a probability for each token, and their sums."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.errors import warn
from ngram_lm.kernels import F64
from ngram_lm.querying.characters import row_reader
from ngram_lm.querying.scoring import BackoffScorer, Scorer, Settings, Totals
from ngram_lm.querying.sentence import Conventions, SentenceKernels, TokenScore
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.passage import Passage
from ngram_lm.reading.reader import Sentence, batches, documents, one_sentence
from ngram_lm.storage.base import Storage
from ngram_lm.storage.ensemble.storage import EnsembleStorage
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import EOS, UNK

if TYPE_CHECKING:
    from ngram_lm.querying.generator import Generator
    from ngram_lm.querying.predictor import Predictor
    from ngram_lm.querying.words import WordScore

_CLEARLY_LIKELIER = 2


def scorer_for(
    storage: Storage,
    options: TextOptions = TextOptions(),  # noqa: B008
    bos: bool = True,
    eos: bool = True,
    spell_oov: bool = False,
) -> Scorer:
    """The text options replace the model's own. A marker that the model lacks is never used."""
    description = storage.description
    markers = bool(bos) and description.has_bos, bool(eos) and description.has_eos
    tokenizer = options.for_model(storage)
    settings = Settings(tokenizer, bool(options.keep_empty_lines), *markers)
    scorer: Scorer = BackoffScorer(storage.word_model, settings)
    if isinstance(storage, EnsembleStorage):
        from ngram_lm.ensemble.scoring import EnsembleScorer

        scorer = EnsembleScorer(storage, settings, scorer)
    if not spell_oov:
        return scorer
    from ngram_lm.querying.spelling import SpellingScorer

    return SpellingScorer.around(scorer)


def predictor_for(storage: Storage) -> "Predictor":
    if isinstance(storage, EnsembleStorage):
        from ngram_lm.ensemble.predictor import EnsemblePredictor

        return EnsemblePredictor(storage)
    from ngram_lm.querying.predictor import Predictor

    return Predictor(storage)


def generator_for(storage: Storage) -> "Generator":
    if isinstance(storage, EnsembleStorage):
        from ngram_lm.ensemble.predictor import EnsembleGenerator

        return EnsembleGenerator(predictor_for(storage))
    from ngram_lm.querying.generator import Generator

    return Generator(predictor_for(storage))


class SentenceScorer:
    """Scores one sentence: in one compiled call, or as a tiny batch where scorers are wrapped."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.tokenizer = storage, storage.description.tokenizer
        self.kernels = None
        if not isinstance(storage, EnsembleStorage):
            conventions = Conventions(storage.description.has_eos)
            reader = row_reader(one_sentence, self.tokenizer)
            self.kernels = SentenceKernels(storage, conventions, reader)

    def scorer(self, bos: bool, eos: bool, spell_oov: bool) -> Scorer:
        return scorer_for(self.storage, TextOptions(keep_empty_lines=True), bos, eos, spell_oov)

    def total(self, sentence: Sentence, bos: bool, eos: bool, spell_oov: bool) -> float:
        if self.kernels and not spell_oov:
            return self.kernels.total.call(sentence, bos, eos)
        return self.scorer(bos, eos, spell_oov)(_passage(sentence)).totals().log10_prob.item()

    def by_token(
        self, sentence: Sentence, bos: bool, eos: bool, spell_oov: bool
    ) -> list[TokenScore]:
        if self.kernels and not spell_oov:
            scores = self.kernels.token_scores(sentence, bos, eos)
        else:
            [scores] = self.scorer(bos, eos, spell_oov)(_passage(sentence)).token_scores()
        if not self.tokenizer.file:
            return scores
        written = self.tokenizer.segmenter.written
        return [TokenScore(written(score.token), *score[1:]) for score in scores]

    def by_word(
        self, sentence: Sentence, bos: bool, eos: bool, spell_oov: bool
    ) -> "list[WordScore]":
        from ngram_lm.querying.words import word_scores

        passage = _passage(sentence)
        return word_scores(passage, self.scorer(bos, eos, spell_oov)(passage), self.tokenizer)


def _passage(sentence: Sentence) -> Passage:
    return next(batches([sentence]))


def has_trained_unk(storage: Storage) -> bool:
    """Whether `<unk>` stood for words in training, which makes junk look likelier than prose."""
    if not storage.has_vocabulary:
        return False
    with storage.unchanged():
        probs = predictor_for(storage.word_model).unigrams.probs
    words = probs[EOS + 1 :]
    return bool(probs[UNK] > _CLEARLY_LIKELIER * words.min(where=words > 0, initial=1))


def score_sentences(scorer: Scorer, sentences: Iterable[Sentence], workspace: Workspace) -> F64:
    def score(passage: Passage) -> tuple[F64, int, int]:
        totals = scorer(passage).totals()
        return totals.log10_prob, totals.oov.sum(), totals.words.sum()

    results = workspace.stream(score, batches(sentences), "scoring")
    scores, oov, words = zip((np.empty(0), 0, 0), *results)
    warn_if_mostly_unknown(sum(oov), sum(words))
    return np.concatenate(scores)


def score_documents(
    scorer: Scorer, texts: Iterable[str | None], workspace: Workspace
) -> dict[str, NDArray[Any]]:
    parts = scorer.stream(lambda _, scored: scored.totals(), documents(texts), workspace)
    nothing = [np.empty(0, np.int64)] * len(Totals._fields)
    totals = Totals(*map(np.concatenate, zip(nothing, *parts)))
    warn_if_mostly_unknown(totals.oov.sum(), totals.words.sum())
    return totals.columns()


def warn_if_mostly_unknown(oov: int, words: int) -> None:
    """The text never varies, so Python shows it only once for a call in a loop."""
    if 2 * oov > words:
        warn(
            "over 50% of the words are out of vocabulary (OOV), so the figures say little; the"
            " text may need the model's text options (--lowercase, --tokenizer words, or"
            " --tokenizer chars for Chinese and Japanese)"
        )
