"""Reads a `--vocab` file: a word list, a symbol table, a pronunciation lexicon or running text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import attrgetter

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.kernels import Bools
from ngram_lm.text.lexicon import EOS, Lexicon
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text, read_rows
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.counting.word_files import symbols_only, words_only

_UNK = re.compile(rb"(?<!\S)<(?:unk|UNK)>(?!\S)")


@dataclass(frozen=True)
class WordList:
    spelling: bytes  # The special words and then the listed ones, each followed by LF.
    unk_spelling: str | None  # `<UNK>` if the list writes the unknown word so.
    allows_unk: bool  # False for a decoder's symbol table or lexicon that has no unknown word.

    def among(self, vocabulary: Vocabulary) -> Bools:
        """For each word of a vocabulary, whether it is listed. The special words always are."""
        is_listed = np.zeros(len(vocabulary), np.bool_)
        is_listed[vocabulary.ids(Spans.of_lines(self.spelling))] = True
        return is_listed

    def require_some_of(self, words: bytes, whose: str) -> None:
        """Refuse a list that has none of these words, each of which is followed by LF."""
        own, others = (_ordinary(each) for each in (self.spelling, words))
        if not own.isdisjoint(others):
            return
        cause = "is it the right file?"
        if not set(map(str.lower, own)).isdisjoint(map(str.lower, others)):
            cause = (
                "they differ in upper and lower case, so change one or train with"
                f" {option(lowercase=True)}"
            )
        examples = ", ".join(repr(word[:20]) for word in sorted(own)[:3])
        raise InputError(
            f"no word of the {option('vocab')} list ({examples}) occurs in {whose}; {cause}"
        )


def _ordinary(spelling: bytes) -> set[str]:
    return set(spelling.decode().split("\n")) - {"", "<unk>", "<s>", "</s>"}


def read_word_list(
    text: Text, tokenizer: Tokenizer, encoding: str = "utf-8", form: str | None = None
) -> WordList:
    """The words are tokenised as the corpus is, so `--lowercase` applies to both."""
    # A subword model's list holds pieces, which must not be cut up again.
    tokenizer = Tokenizer("exact") if tokenizer.file else replace(tokenizer, split_sentences=False)
    lexicon = Lexicon.for_corpus()
    unks, is_for_a_decoder = set[bytes](), False
    if isinstance(text, Mapping):  # OpenFst gives the id 0 to `<eps>`.
        is_for_a_decoder = form != "words" and text.get("<eps>") == 0
        text = symbols_only(list(text), tokenizer) if is_for_a_decoder else list(text)
    passages = read_rows(text, TextOptions(encoding=encoding, input_format="text"))
    parts = chain.from_iterable(passage.parts for passage in passages)
    for _, of_one_file in groupby(parts, attrgetter("source")):
        words, is_decoders = words_only(of_one_file, tokenizer, form)
        is_for_a_decoder |= is_decoders
        for passage in words:
            unks.update(_UNK.findall(passage.text) if b"<" in passage.text else ())
            lexicon.add(passage.spans(tokenizer))
    if len(lexicon) == EOS + 1:
        raise InputError(f"there are no words in the {option('vocab')} list")
    unk_spelling = "<UNK>" if unks == {b"<UNK>"} else None
    return WordList(lexicon.spelling, unk_spelling, bool(unks) or not is_for_a_decoder)
