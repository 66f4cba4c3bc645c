"""The words of an ARPA file, which may spell the special ones in its own way, or lack them."""

from dataclasses import dataclass

import numpy as np

from ngram_lm.runtime.kernels import U32, Bools
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS, UNK, Lexicon
from ngram_lm.text.spans import Spans
from ngram_lm.text.vocabulary import Vocabulary

# The first spelling that has a unigram counts. Those with a ! are HTK's.
_SPELLINGS = {UNK: (b"<unk>", b"<UNK>"), BOS: (b"<s>", b"!ENTER"), EOS: (b"</s>", b"!EXIT")}


@dataclass(frozen=True)
class ArpaWords:
    vocabulary: Vocabulary
    special: dict[int, list[np.uint64]]  # The keys in `Spans` of those that have a unigram.

    @classmethod
    def of(cls, unigrams: list[Spans], workspace: Workspace, as_kenlm: bool) -> "ArpaWords":
        special: dict[int, list[np.uint64]] = {}
        for word, spellings in _SPELLINGS.items():
            keys = list(Spans.of_lines(b"\n".join([*spellings, b""])).keys)
            if listed := [key for key in keys if any(key in spans.keys for spans in unigrams)]:
                special[word] = keys if as_kenlm and word == UNK else listed[:1]
        lexicon, taken = Lexicon(), [key for keys in special.values() for key in keys]
        for spans in unigrams:
            lexicon.add(spans[np.isin(spans.keys, taken, invert=True)])
        return cls(Vocabulary.sorted(lexicon.spelling, workspace)[0], special)

    @property
    def unk_spelling(self) -> str:
        """It is kept, since a decoder's symbol table has only one of the two."""
        upper = Spans.of_lines(b"<UNK>\n").keys[0]
        return "<UNK>" if self.special.get(UNK) == [upper] else "<unk>"

    def ids(self, spans: Spans) -> tuple[U32, Bools]:
        """Each word's id, and whether it lacks a unigram. Only `<s>` can do without one."""
        ids = self.vocabulary.ids(spans)
        is_unlisted = (ids == UNK) | (ids == EOS)
        places = np.flatnonzero(is_unlisted)
        for word, keys in self.special.items():
            own = places[np.isin(spans.keys[places], keys)]
            ids[own], is_unlisted[own] = word, False
        return ids, is_unlisted
