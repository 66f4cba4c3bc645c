"""The table of `classify`: the model under which each line or record is likeliest.

Unknown words are spelled. Otherwise a model with few words would win, with its cheap `<unk>`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ngram_lm.applications.tabulating.rows import Figures, Tabulator
from ngram_lm.errors import InputError, OptionError, no_warnings, warn
from ngram_lm.evaluation.result import ignored_by, in_words
from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10
from ngram_lm.scoring.scorer import document_scorers
from ngram_lm.storage.base import Storage
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import documents, given_paths, read_rows
from ngram_lm.text.writing.tables import Values

_OTHER_COLUMNS = "file", "line", "id", "best", "probability", "text"


class Classifier(Tabulator):
    def __init__(
        self, models: Sequence[tuple[str, Storage]], options: TextOptions, keep_text: bool = False
    ) -> None:
        super().__init__(options, keep_text)
        self._labels = labels = [name for name, _ in models]
        if len(models) < 2:
            raise OptionError("classify chooses among two or more models")
        for name in labels:
            if name in _OTHER_COLUMNS or labels.count(name) > 1:
                raise OptionError(f"two columns would be named {name!r}; rename a model")
        self.names = ["best", "probability", *labels]
        self._scorers = document_scorers(
            [x for _, x in models], options, True, True, spell_oov=True
        )
        ignored = [ignored_by(scorer.settings, has_oov=False) for scorer in self._scorers]
        for name, own in zip(labels, ignored):
            if unfair := tuple(x for x in own if not all(x in other for other in ignored)):
                warn(f"{name} ignores {in_words(unfair)}, which gives it an edge over the others")

    def _read(self, text: Any, is_live: bool) -> Iterator[Passage]:
        if self.options.field is None and not self.options.ids and given_paths(text) is None:
            return documents(text)
        options = self.options.with_eos_of(self._scorers[0].settings.tokenizer)
        return self._with_rows(read_rows(text, options, eager=is_live))

    def _figures(self, passage: Passage) -> Figures:
        """Of equally likely models, the first is the best. A row with no words has no figures."""
        tokenizers = {each.settings.tokenizer for each in self._scorers}
        if passage.has_token_ids and len({each.file for each in tokenizers}) > 1:
            raise InputError(
                f"{passage.source} holds token ids, which mean other pieces to each of the models'"
                " tokenizers; classify the text"
            )
        spans = {each: passage.spans(each) for each in tokenizers}
        with no_warnings():  # Text in another language is no sign of wrong text options.
            totals = [each.score(spans[each.settings.tokenizer]).totals() for each in self._scorers]
        has_words = np.all([each.words for each in totals], axis=0)
        log10_probs = np.where(has_words, [each.log10_prob for each in totals], np.nan)
        best = np.where(has_words, log10_probs.argmax(axis=0), len(totals))
        with np.errstate(invalid="ignore"):
            probability = 1 / np.sum(10 ** (log10_probs - log10_probs.max(axis=0)), axis=0)
        sizes = passage.row_bytes(self._scorers[0].settings.tokenizer)
        bits_per_byte = 0 - log10_probs * BITS_PER_LOG10 / sizes
        columns = [Values([*self._labels, None], best), probability, *bits_per_byte]
        return Figures(np.arange(len(sizes)), columns)
