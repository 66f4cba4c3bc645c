"""The words of a KenLM file, and their ids there and here.

Ids here are those of a sorted `Vocabulary`. If the file does not spell its words, the eight bytes
of a word's hash stand for its spelling.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F32, U8, U32, U64, Bools, routine
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.kenlm.hashing import hashes_of, murmur
from ngram_lm.storage.kenlm.header import KenlmHeader, SectionReader
from ngram_lm.storage.words import is_word_list
from ngram_lm.text.lexicon import BOS, EOS, SPECIAL_WORDS, UNK, Lexicon, find_ids
from ngram_lm.text.spans import CR, LF, PADDING, Spans
from ngram_lm.text.vocabulary import Vocabulary

_TILE = 256
_MOST_GUESSES = 100
_, _BOS_KEY, _EOS_KEY = (int.from_bytes(word, "little") for word in SPECIAL_WORDS.split())


class KenlmWordTable(NamedTuple):
    """A lexicon's arrays."""

    table: U64
    spelling: U8
    is_hashed: bool

    @routine
    def find(self, text: bytes, starts: U32, ends: U32, keys: U64, ids: U32) -> None:
        """A hash is its own key, like any short word, so it is given as a span of no length."""
        if not self.is_hashed:
            find_ids(self.table, self.spelling, text, starts, ends, keys, ids)
            return
        scratch = on_stack(_TILE).view(np.uint64)
        for first in range(0, len(keys), _TILE):
            hashes = scratch[: min(len(keys) - first, _TILE)]
            for i in range(first, first + len(hashes)):
                is_special = np.int64(keys[i]) in (LF, CR, _BOS_KEY, _EOS_KEY)
                hashes[i - first] = keys[i] if is_special else murmur(text, starts[i], ends[i])
            empty = starts[first:]
            find_ids(self.table, self.spelling, text, empty, empty, hashes, ids[first:])


class WordNumbering(NamedTuple):
    table: KenlmWordTable
    # For each of our ids, the file's. Markers that it lacks are numbered on after its own words.
    file_ids: U32
    vocabulary: Vocabulary | None


@dataclass(frozen=True)
class KenlmWords:
    cursor: SectionReader
    hashes: U64  # Of all words but `<unk>`, whose id is 0 in the file too. Each is here once.
    ids: U32  # The file's, for each hash.
    size: int  # How many ids the file has. A word with two unigrams has two, and KenLM uses one.
    lines: bytes | None  # All words in the file's order, with LF after each.

    @classmethod
    def read(
        cls, cursor: SectionReader, hashes: U64, ids: U32, header: KenlmHeader
    ) -> "KenlmWords":
        """The strings come last. Another program's data may follow them."""
        is_numbered = ids.max(initial=0) == len(ids) and np.bincount(ids, minlength=1)[1:].all()
        cursor.require(is_numbered, "the word table")
        is_used = _found_in_trie(hashes) if header.is_trie else _found_by_probing(hashes, ids)
        words = cls(cursor, hashes[is_used], ids[is_used], len(ids) + 1, None)
        if not header.has_strings:
            return words
        rest = cursor.data[cursor.position :]
        ends = np.flatnonzero(rest == 0)
        if len(ends) <= len(ids):
            raise cursor.cut_short()
        strings = rest[: ends[len(ids)] + 1].tobytes()
        has_breaks = b"\n" in strings or b"\r" in strings
        cursor.require(strings.startswith(b"<unk>\0") and not has_breaks, "the list of words")
        return replace(words, lines=strings.replace(b"\0", b"\n"))

    def __len__(self) -> int:
        return len(self.ids) + 1

    @cached_property
    def is_spelled(self) -> bool:
        """Whether the file has its words, in UTF-8. A NUL inside one makes the list go astray."""
        if not (self.lines and is_word_list(SPECIAL_WORDS + self.lines, self.size + EOS + 1)):
            return False
        return np.array_equal(hashes_of(Spans.of_lines(self.lines))[self.ids], self.hashes)

    @cached_property
    def markers(self) -> dict[int, int]:
        """For each of `<s>` and `</s>` that the file has, its place in `hashes`."""
        special = hashes_of(Spans.of_lines(SPECIAL_WORDS))
        places = {word: np.flatnonzero(self.hashes == special[word]) for word in (BOS, EOS)}
        return {word: found.item(0) for word, found in places.items() if len(found)}

    @cached_property
    def numbering(self) -> WordNumbering:
        lexicon, vocabulary = Lexicon(room=len(self)), None
        if self.lines and self.is_spelled:
            added = lexicon.add(Spans.of_lines(self.lines))
            vocabulary, new_ids = Vocabulary.sorted(lexicon.spelling, Workspace.local())
            our_ids, table = (
                new_ids[added],
                KenlmWordTable(vocabulary.table, vocabulary.spelling, False),
            )
        else:
            our_ids = self._add_hashes(lexicon)
            table = KenlmWordTable(lexicon.table, np.frombuffer(PADDING, np.uint8), True)
        lacking = [word for word in (BOS, EOS) if word not in self.markers]
        used = np.concatenate([[UNK], self.ids, self.size + np.arange(len(lacking))])
        our_ids = np.append(our_ids, np.array(lacking, np.uint32))[used]
        is_one_to_one = len(our_ids) == len(lexicon) and np.bincount(our_ids).all()
        self.cursor.require(is_one_to_one, "the list of words")
        file_ids = np.empty_like(our_ids)
        file_ids[our_ids] = used
        return WordNumbering(table, file_ids, vocabulary)

    def by_our_ids(self, values: F32) -> F32:
        """Rows of log10 p and log10 b. A marker that the file lacks has probability 0."""
        lacking = np.array([[-np.inf, -0.0]] * 2, np.float32)
        return np.concatenate([values, lacking]).take(self.numbering.file_ids, axis=0)

    def _add_hashes(self, lexicon: Lexicon) -> U32:
        """Returns our id for each of the file's."""
        hashes, our_ids = self.hashes.copy(), np.full(self.size, UNK, np.uint32)
        for word, place in self.markers.items():
            hashes[place] = _BOS_KEY if word == BOS else _EOS_KEY
        self.cursor.require(not np.isin(hashes, [0, LF, CR]).any(), "the word table")
        lines = np.pad(hashes.view(np.uint8).reshape(-1, 8), ((0, 0), (0, 1)), constant_values=LF)
        starts = np.arange(0, lines.size, 9, dtype=np.uint32)
        our_ids[self.ids] = lexicon.add(Spans(lines.tobytes() + PADDING, starts, starts + 8))
        return our_ids


def _found_by_probing(hashes: U64, ids: U32) -> Bools:
    """Of equal hashes, a search meets the one that was put in first."""
    by_id, is_found = np.argsort(ids), np.zeros(len(ids), np.bool_)
    is_found[by_id[np.unique(hashes[by_id], return_index=True)[1]]] = True
    return is_found


def _found_in_trie(hashes: U64) -> Bools:
    """Of equal hashes, the one that an interpolation search in float32 meets."""
    repeated = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])
    is_found = np.isin(hashes, repeated, invert=True, kind="sort")
    for sought in repeated.tolist():
        first, end, low, high = 0, len(hashes), 0, 2**64 - 1
        for _ in range(_MOST_GUESSES):
            if not (first < end and low < high):  # The table is damaged.
                break
            share = np.float32(np.uint64(sought - low)) / np.float32(np.uint64(high - low))
            guess = min(first + int(share * np.float32(end - first)), end - 1)
            if (met := hashes.item(guess)) == sought:
                is_found[guess] = True
                break
            if met < sought:
                first, low = guess + 1, met
            else:
                end, high = guess, met
    return is_found
