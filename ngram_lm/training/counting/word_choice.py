"""Chooses the words of a limited vocabulary: by a list, or by how often they occur."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ngram_lm.errors import InputError, option, warn
from ngram_lm.runtime.kernels import I64, Bools
from ngram_lm.text.lexicon import BOS, EOS, UNK, Lexicon
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from ngram_lm.training.counting.word_list import WordList


@dataclass(frozen=True)
class WordChoice:
    """The words that are left out become `<unk>` before counting."""

    listed: Text | None = None
    min_count: int | None = None
    max_size: int | None = None
    vocab_format: str | None = None  # Of `listed`.

    @property
    def is_limited(self) -> bool:
        return any(value is not None for value in vars(self).values())

    def read_list(self, options: TextOptions) -> "WordList | None":
        """Unless something else is chosen, the list is all the pieces of a subword tokenizer."""
        tokenizer = options.applied_to(Tokenizer())
        pieces = tokenizer.vocabulary
        if self.listed is None and (not pieces or self.is_limited):
            return None
        from ngram_lm.training.counting.word_list import WordList, read_word_list

        if self.listed is not None:
            return read_word_list(self.listed, tokenizer, options.encoding, self.vocab_format)
        lexicon = Lexicon.for_corpus()
        lexicon.add(Spans.of_lines(pieces))
        return WordList(lexicon.spelling, None, allows_unk=True)

    def kept(
        self, vocabulary: Vocabulary, occurrences: I64, listed: "WordList | None" = None
    ) -> Bools:
        """For each word, whether it stays. `listed` is what `read_list` gave."""
        kept = occurrences >= (1 if self.min_count is None else self.min_count)
        if listed:
            kept = listed.among(vocabulary)
            _check_coverage(vocabulary, occurrences, listed, kept)
        if self.max_size is not None:
            by_frequency = np.argsort(-occurrences[EOS + 1 :], kind="stable") + EOS + 1
            kept[by_frequency[self.max_size :]] = False
        kept[[UNK, BOS, EOS]] = True
        if not kept[EOS + 1 :].any() and len(kept) > EOS + 1:
            raise InputError(f"no word occurs {self.min_count} times; lower {option('min_count')}")
        return kept


def _check_coverage(
    vocabulary: Vocabulary, occurrences: I64, listed: "WordList", kept: Bools
) -> None:
    unlisted = occurrences[~kept].sum() / max(occurrences[EOS + 1 :].sum(), 1)
    if unlisted > 0.5:
        listed.require_some_of(vocabulary.lines_of(np.flatnonzero(occurrences)), "the corpus")
        warn(f"{unlisted:.0%} of the corpus is words that the vocabulary does not have")
