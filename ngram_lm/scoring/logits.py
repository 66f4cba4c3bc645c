"""A model's distributions in the shape and the order of a causal neural model's logits."""

from typing import Any

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.kernels import F32, I64, U32
from ngram_lm.scoring.compiled import TokenRun, marks_of
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.spans import Spans
from ngram_lm.text.token_ids import TokenIds, as_ids
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary

_MOST_COLUMNS = 1 << 24


class Logits:
    """The pieces that the model lacks share the probability of `<unk>` equally."""

    def __init__(self, model: LanguageModel) -> None:
        self._model, self._tokenizer = model, model.storage.description.tokenizer
        words = _words_by_id(self._tokenizer, model.storage.vocabulary)
        self.width, self._fill = len(words), model.log_distributions(words)
        self._any_word = int(np.argmax(words > EOS))
        is_unknown = words == UNK
        self._log_shares = None
        if (unknown := np.count_nonzero(is_unknown)) > 1:
            self._log_shares = (-np.log(unknown) * is_unknown).astype(np.float32)

    def __call__(self, input_ids: Any, last: bool) -> F32:
        ids = as_ids(input_ids)
        if ids.ndim not in (1, 2):
            raise InputError(f"input_ids must have the shape (batch, length), not {ids.shape}")
        rows = np.atleast_2d(ids)
        logits = np.empty((len(rows) if last else rows.size, self.width), np.float32)
        if self._tokenizer.file:
            self._tokenizer.token_table.require_known(rows.ravel())
        if len(logits):
            with self._model.storage.unchanged():
                self._fill(*self._contexts(rows, last), logits)
        if self._log_shares is not None:
            logits += self._log_shares
        return logits.reshape(*ids.shape[: ids.ndim - bool(last)], self.width)

    def _contexts(self, rows: U32, last: bool) -> tuple[TokenRun, I64]:
        """The rows as sentences, and for each distribution the token that it would predict."""
        if last:
            rows = rows[:, -self._model.reach - 1 :]
        count, length = rows.shape
        extended = np.full((count, length + 1), self._any_word, np.uint32)
        extended[:, :length] = rows
        ends = np.arange(1, count + 1) * (length + 1)
        spans = Spans.of(self._tokenizer.spell(TokenIds(extended.ravel(), ends)))
        framed = Framed.of(self._model.word_ids(spans), keep_empty=True)
        run = TokenRun(framed.tokens, np.empty(0, np.uint8), 0, self._model.rules)
        if self._model.storage.has_cache:
            marks = marks_of(framed.tokens, framed.origins, spans.keys)
            run = run._replace(marks=marks).with_documents(np.append(0, framed.row_ends))
        # A row has a span for each id, one for the word that was added, and one for its end.
        following = np.arange(len(spans)).reshape(count, -1)[:, length if last else 1 : -1]
        predicted = np.flatnonzero(framed.tokens != BOS)
        return run, predicted[np.searchsorted(framed.origins[predicted], following.ravel())]


def _words_by_id(tokenizer: Tokenizer, vocabulary: Vocabulary) -> U32:
    """An id that is not in use counts as `<s>`, which has probability 0."""
    if tokenizer.file:
        tokens = Spans.of_lines(tokenizer.token_table.lines)
        words = np.full(len(tokens), BOS, np.uint32)
        is_used = tokens.ends > tokens.starts
        words[is_used] = vocabulary.ids(tokens[is_used])
        return words
    listed = vocabulary.words[EOS + 1 :]
    if not all(word.isdecimal() and int(word) < _MOST_COLUMNS for word in listed):
        raise InputError(
            "logits have a column for each token id, but this model's words have no ids; train it"
            f" with {option(tokenizer='FILE')}, or on token ids"
        )
    ids = np.arange(max([*map(int, listed), tokenizer.eos_id or 0]) + 1, dtype=np.uint32)
    rows = TokenIds(ids, np.arange(1, len(ids) + 1))
    return vocabulary.ids(Spans.of_lines(tokenizer.spell(rows)))
