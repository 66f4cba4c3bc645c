"""Reads ARPA files as any toolkit wrote them.

The n-grams may come in any order. Their words are laid end to end and sorted as windows, by the
code that counts a corpus; a node that no line spells out is a missing prefix.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from ngram_lm.errors import InputError, warn
from ngram_lm.formats.arpa_lines import Entries, Section, parse_section
from ngram_lm.formats.arpa_sections import sections
from ngram_lm.limits import MAX_NGRAMS, require_within
from ngram_lm.runtime.columns import spans
from ngram_lm.runtime.kernels import F32, U8, U32
from ngram_lm.runtime.workspace import Workspace
from ngram_lm.text.files import Lines
from ngram_lm.text.lexicon import BOS, EOS, SPECIAL_WORDS, UNK, Lexicon
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.trie.completion import fill_gaps
from ngram_lm.trie.growth import grow_levels, window_lengths
from ngram_lm.trie.tables import TableLevel, Tables
from ngram_lm.trie.windows import Windows, sort_windows

_UNK_KEY, _, _EOS_KEY, _UPPER_UNK_KEY = (
    np.uint64(int.from_bytes(word, "little")) for word in [*SPECIAL_WORDS.split(), b"<UNK>"]
)


@dataclass
class _Rows:
    """N-grams of one order, as the file lists them."""

    order: int
    tokens: U32  # Each n-gram's ids, then the size of the vocabulary to end it.
    log10_probs: F32
    log10_backoffs: F32
    lines: U32


@dataclass(frozen=True)
class _Words:
    """The unigrams, against which all other lines are read."""

    vocabulary: Vocabulary
    unk_key: np.uint64 | None  # How the file spells the unknown word, if it lists one.
    name: str

    def rows(self, order: int, entries: Entries) -> _Rows:
        words = entries.words
        tokens = np.minimum(self.vocabulary.ids(words), np.uint32(len(self.vocabulary)))
        unknown = np.flatnonzero(tokens == UNK)
        if len(unlisted := unknown[words.keys[unknown] != self.unk_key]):
            word = words.text[words.starts[unlisted[0]] : words.ends[unlisted[0]]]
            raise InputError(
                f"{self.name}, line {entries.lines[unlisted[0] // (order + 1)]}: the word"
                f" {word[:80].decode(errors='replace')!r} has no unigram"
            )
        return _Rows(order, tokens, entries.log10_probs, entries.log10_backoffs, entries.lines)

    def read(self, section: Section) -> _Rows:
        return self.rows(section.order, parse_section(section, self.name))


def read_arpa(blocks: Iterable[Lines], name: str, workspace: Workspace) -> Tables:
    declared: dict[int, int] = {}
    remaining = sections(blocks, name, declared)
    unigrams, next_up = [], []
    for section in remaining:
        if section.order > 1:
            next_up.append(section)
            break
        unigrams.append(parse_section(section, name))
    words, pieces = _read_unigrams(unigrams, name, workspace)
    pieces += workspace.stream(words.read, chain(next_up, remaining), "reading")
    _mend(pieces, declared, name)
    pieces[:0] = _unlisted_specials(pieces, len(words.vocabulary))

    levels = _assemble(pieces, max(declared), len(words.vocabulary), name, workspace)
    if missing := fill_gaps(levels):
        warn(f"{name}: added {missing:,} missing prefix(es), with their backed-off probabilities")
    tokenizer = Tokenizer.fitting(words.vocabulary.lines)
    return Tables(words.vocabulary, levels, tokenizer, None, words.unk_key is not None, False)


def _read_unigrams(
    unigrams: list[Entries], name: str, workspace: Workspace
) -> tuple[_Words, list[_Rows]]:
    def lists(key: np.uint64) -> bool:
        return any((entries.words.keys == key).any() for entries in unigrams)

    if not lists(_EOS_KEY):
        raise InputError(f"{name}: the unigrams do not list </s>, so no sentence could end")
    unk_key = next(filter(lists, (_UNK_KEY, _UPPER_UNK_KEY)), None)
    lexicon = Lexicon()
    for entries in unigrams:
        listed: Spans = entries.words
        lexicon.add(listed[np.flatnonzero(listed.keys != unk_key)])
    words = _Words(Vocabulary.sorted(lexicon.spelling, workspace)[0], unk_key, name)
    return words, [words.rows(1, entries) for entries in unigrams]


def _unlisted_specials(pieces: list[_Rows], stop: int) -> list[_Rows]:
    """Every word needs a unigram. These have probability 0."""
    unigrams = [piece.tokens for piece in pieces if piece.order == 1]
    zero, one = np.full(1, -np.inf, np.float32), np.zeros(1, np.float32)
    return [
        _Rows(1, np.array([word, stop], np.uint32), zero, one, np.zeros(1, np.uint32))
        for word in (UNK, BOS, EOS)
        if not any((tokens == word).any() for tokens in unigrams)
    ]


def _mend(pieces: list[_Rows], declared: dict[int, int], name: str) -> None:
    """Put right, and tell of, the faults that leave no doubt about what was meant."""
    found, positive, on_top = dict.fromkeys(declared, 0), 0, 0
    for piece in pieces:
        found[piece.order] += len(piece.lines)
        positive += np.count_nonzero(piece.log10_probs > 0)
        np.minimum(piece.log10_probs, 0, out=piece.log10_probs)
        is_absent = np.isnan(piece.log10_backoffs)
        on_top += piece.order == max(declared) and not is_absent.all()
        np.putmask(piece.log10_backoffs, is_absent, 0)
    if positive:
        warn(f"{name}: {positive:,} positive log probabilities were read as 0")
    if on_top:
        warn(f"{name}: the back-off weights on the top order were ignored")
    if found != declared:
        warn(f"{name}: the header counts {[*declared.values()]}, but there are {[*found.values()]}")


def _assemble(
    pieces: list[_Rows], top: int, stop: int, name: str, workspace: Workspace
) -> list[TableLevel]:
    """Empties `pieces`, to free their memory."""
    sizes = [sum(len(p.lines) for p in pieces if p.order == n) for n in range(1, top + 1)]
    offsets = np.cumsum([0, *(size * (n + 1) for n, size in enumerate(sizes, 1))]).tolist()
    require_within(MAX_NGRAMS, offsets[-1], f"{name}: the number of words and lines", "prune it")
    joined = (
        np.concatenate(column) for column in zip(*(list(vars(p).values())[1:] for p in pieces))
    )
    tokens, probs, backoffs, lines = joined
    pieces.clear()
    first_rows = np.cumsum([0, *sizes]).tolist()
    starts = [np.arange(*offsets[n - 1 : n + 1], n + 1, dtype=np.uint32) for n in range(1, top + 1)]
    windows = sort_windows(tokens, np.concatenate(starts), top, stop, workspace)
    del starts
    lengths = window_lengths(windows, workspace)

    def rows_at(order: int, slots: U32) -> U32:
        within = (windows.positions.take(slots) - np.uint32(offsets[order - 1])) // (order + 1)
        return within + np.uint32(first_rows[order - 1])

    def copy_values(order: int, first_slots: U32, values: F32, span: slice) -> None:
        rows, is_missing = (
            rows_at(order, first_slots[span]),
            lengths.take(first_slots[span]) > order,
        )
        for source, target, blank in zip((probs, backoffs), values, (np.nan, 0)):
            source.take(rows, out=target[span], mode="clip")
            np.putmask(target[span], is_missing, blank)

    for order, slots in _repeats(windows, lengths):
        _require_equal(
            rows_at(order, slots - 1), rows_at(order, slots), probs, backoffs, lines, name
        )
    levels, backoffs_below = [], np.zeros(1, np.float32)
    for order, (grown, _) in enumerate(grow_levels(windows, lengths, workspace), 1):
        values = np.empty((1 + (order < top), len(grown)), np.float32)
        copy = partial(copy_values, order, grown.first_slots, values)
        workspace.run(copy, spans(len(grown), workspace.block))
        levels.append(TableLevel(grown.starts, grown.words, values[0], backoffs_below))
        backoffs_below = values[-1]
    return levels


def _repeats(windows: Windows, lengths: U8) -> list[tuple[int, U32]]:
    """For each order, the slots whose n-gram is that of the slot before."""
    slots = np.flatnonzero(windows.shared >= lengths).astype(np.uint32)
    return [(order, slots[lengths[slots] == order]) for order in set(lengths[slots].tolist())]


def _require_equal(
    rows: U32, others: U32, probs: F32, backoffs: F32, lines: U32, name: str
) -> None:
    differ = (probs[rows] != probs[others]) | (backoffs[rows] != backoffs[others])
    if differ.any():
        first, second = sorted(lines[each[differ][0]] for each in (rows, others))
        raise InputError(f"{name}, lines {first} and {second}: one n-gram with different values")
