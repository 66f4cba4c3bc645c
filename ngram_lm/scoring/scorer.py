"""Scores text by the chain rule in log space: a probability for each token, and their sums."""

import math
from collections.abc import Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.errors import option, warn
from ngram_lm.runtime.kernels import F64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.characters import row_reader
from ngram_lm.scoring.kinds import language_model
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.passages import Scorer, Settings, Totals
from ngram_lm.scoring.sentence import Conventions, SentenceKernels, TokenScore
from ngram_lm.scoring.unknown_words import warn_if_mostly_unknown as warn_if_mostly_unknown
from ngram_lm.storage.base import Storage
from ngram_lm.text.lexicon import EOS, UNK
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Sentence, batches, documents, one_sentence

if TYPE_CHECKING:
    from ngram_lm.scoring.words import WordScore

_CLEARLY_LIKELIER = 2


def scorer_for(
    storage: Storage,
    options: TextOptions = TextOptions(),  # noqa: B008
    bos: bool = True,
    eos: bool = True,
    spell_oov: bool = False,
    log10_zero: float = -math.inf,
) -> Scorer:
    """The text options replace the model's own. A marker that the model lacks is never used."""
    description = storage.description
    markers = bool(bos) and description.has_bos, bool(eos) and description.has_eos
    tokenizer = options.for_model(storage)
    settings = Settings(
        tokenizer, bool(options.keep_empty_lines), *markers, bool(spell_oov), log10_zero
    )
    return Scorer(storage, settings)


class SentenceScorer:
    """Scores one sentence in one compiled call."""

    def __init__(self, model: LanguageModel) -> None:
        self.model, self.tokenizer = model, model.storage.description.tokenizer
        conventions = Conventions(model.storage.description.has_eos)
        reader = row_reader(one_sentence, self.tokenizer)
        # By whether unknown words are spelled.
        self.kernels = cache(partial(SentenceKernels, model, conventions, reader))

    def scorer(self, bos: bool, eos: bool, spell_oov: bool) -> Scorer:
        options = TextOptions(keep_empty_lines=True)
        return scorer_for(self.model.storage, options, bos, eos, spell_oov)

    def by_token(
        self, sentence: Sentence, bos: bool, eos: bool, spell_oov: bool
    ) -> list[TokenScore]:
        scores = self.kernels(spell_oov).token_scores(sentence, bos, eos)
        if not self.tokenizer.file:
            return scores
        written = self.tokenizer.segmenter.written
        return [TokenScore(written(score.token), *score[1:]) for score in scores]

    def by_word(
        self, sentence: Sentence, bos: bool, eos: bool, spell_oov: bool
    ) -> "list[WordScore]":
        from ngram_lm.scoring.words import word_scores

        passage = next(batches([sentence]))
        return word_scores(passage, self.scorer(bos, eos, spell_oov)(passage), self.tokenizer)


def document_scorers(
    storages: list[Storage], options: TextOptions, bos: bool, eos: bool, spell_oov: bool | None
) -> list[Scorer]:
    """For documents that are to be ranked, where junk must not look likely nor tie with prose.

    Unless `spell_oov` is False, a token of probability 0 costs as much as the rarest word. With
    None, unknown words are spelled if `<unk>` stood for words in training.
    """
    prices = list(map(_unk_and_rarest, storages))
    is_spelled = spell_oov
    if spell_oov is None and (is_spelled := any(x > _CLEARLY_LIKELIER * y for x, y in prices)):
        warn(
            "this model was trained with <unk>, which would make junk look likely, so unknown"
            f" words also pay for their spelling, as with {option(spell_oov=True)}"
        )
    zeros = [-math.inf if spell_oov is False else math.log10(rarest) for _, rarest in prices]
    return [scorer_for(x, options, bos, eos, bool(is_spelled), y) for x, y in zip(storages, zeros)]


def _unk_and_rarest(storage: Storage) -> tuple[float, float]:
    if not storage.has_vocabulary:
        return 0, 1 / storage.ngrams[0]
    with storage.unchanged():
        probs = language_model(storage).unigrams
    words = probs[EOS + 1 :]
    return probs.item(UNK), float(words.min(where=words > 0, initial=1))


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
