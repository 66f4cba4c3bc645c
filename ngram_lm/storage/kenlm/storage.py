"""Opens a KenLM binary file of any of its six types."""

import numpy as np
import xxhash

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import U8
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.arpa.writer import LOG10_UNLISTED_UNK
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.kenlm.header import SectionReader, read_header
from ngram_lm.storage.kenlm.probing import ProbingFile, ProbingLookups
from ngram_lm.storage.kenlm.trie import TrieFile, TrieLookups
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.level import ABSENT
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.storage.trie.validation import is_valid
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary

_SAMPLES, _SAMPLE_BYTES = 64, 1 << 16


class KenlmStorage(NgramStorage):
    layout = "kenlm"
    lists_followers = False

    def __init__(self, data: U8, name: str) -> None:
        header = read_header(cursor := SectionReader(data, name))
        self._file = TrieFile(cursor, header) if header.is_trie else ProbingFile(cursor, header)
        self._words = words = self._file.words
        self.data, self.checksum = data, _sampled_checksum(data)
        lines = words.lines if words.is_spelled else None
        self.description = Description(
            smoothing=None,
            tokenizer=Tokenizer.fitting(lines) if lines else Tokenizer("exact"),
            lists_unk=-abs(self._file.unigram_values.item(UNK, 0)) != LOG10_UNLISTED_UNK,
            has_bos=BOS in words.markers,
            has_eos=EOS in words.markers,
        )
        self.ngrams = [len(words) - (not self.description.lists_unk), *header.counts[1:]]

    @cached_property
    def lookups(self) -> TrieLookups | ProbingLookups:
        return self._file.lookups()

    @property
    def has_vocabulary(self) -> bool:
        return self._words.is_spelled

    @cached_property
    def vocabulary(self) -> Vocabulary:
        if (vocabulary := self._words.numbering.vocabulary) is not None:
            return vocabulary
        reason = "they are not UTF-8 text, or one of them holds a NUL"
        if self._words.lines is None:
            reason = "it was built without them (`build_binary -v`)"
        raise InputError(
            f"{self.origin.name} can score text, but its words cannot be listed, because {reason};"
            " use the model's ARPA file"
        )

    @property
    def vocabulary_digest(self) -> str:
        if self.has_vocabulary:
            return self.vocabulary.digest
        return xxhash.xxh3_64_hexdigest(np.sort(self._words.hashes).data)

    def _list(self, workspace: Workspace) -> Tables:
        from ngram_lm.storage.kenlm.listing import backward_levels, forward_levels
        from ngram_lm.storage.trie.completion import suffix_links

        if not (isinstance(self._file, TrieFile) and isinstance(self.lookups, TrieLookups)):
            raise InputError(
                f"{self.origin.name} is a KenLM binary file of the probing type, which can score"
                " text but keeps only hashes of its n-grams, so they cannot be listed; use the"
                " model's ARPA file, or a file from `build_binary trie`"
            )
        vocabulary = self.vocabulary
        backward, file_ids = backward_levels(self._file, self.lookups, workspace)
        if not is_valid(Tables(vocabulary, backward, self.description), workspace):
            raise self.damaged()
        contexts = suffix_links(backward, workspace)
        if any(column.max(initial=0) == ABSENT for column in contexts):
            raise self.damaged("the context of an n-gram is missing")
        levels = forward_levels(backward, contexts, file_ids, workspace)
        return Tables(vocabulary, levels, self.description)


def _sampled_checksum(data: U8) -> str:
    """The file has no checksum of its own, and reading all of a large one would take too long."""
    digest = xxhash.xxh3_64(b"%d" % len(data))
    for start in range(0, len(data), max(len(data) // _SAMPLES, _SAMPLE_BYTES)):
        digest.update(data[start : start + _SAMPLE_BYTES].data)
    return digest.hexdigest()
