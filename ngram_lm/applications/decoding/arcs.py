"""Pairs labels with a model: each label becomes the symbols that the search follows.

A symbol is a byte of text, a boundary or one of the model's tokens. A label has several arcs if the
labels do not say where its words end, as in Chinese.
"""

import re
from collections.abc import Callable
from itertools import accumulate, chain, groupby, islice, product
from typing import NamedTuple

import numpy as np

from ngram_lm.applications.decoding.labels import Labels
from ngram_lm.applications.lattices.units import Units, is_unspaced
from ngram_lm.errors import InputError, OptionError, option, warn
from ngram_lm.runtime.kernels import I64
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.text.lexicon import EOS, UNK
from ngram_lm.text.spans import SPACE
from ngram_lm.text.tokenizing import unicode
from ngram_lm.text.tokenizing.subwords.pieces import as_token

CUT = 0x1F  # Ends a word as SPACE does, but writes nothing.
TOKEN_END = 0x100  # Ends a character for a model of characters.
TEXT_END = 0x101
CAPITAL = 0x102  # Keeps a text apart from the same one in the model's case.
TOKEN = 0x103  # Plus an id.

_CHARACTER = re.compile(rb"[^\x80-\xbf][\x80-\xbf]*|[\x80-\xbf]+")
_MOST_ARCS = 16  # For one label.
_CASES: list[Callable[[str], str]] = [unicode.lower, str.upper]


class Arcs(NamedTuple):
    """The last arc belongs to no label. It ends the text."""

    first_arcs: I64  # By label.
    first_symbols: I64  # By arc.
    symbols: I64
    spells_tokens: bool  # Whether bytes make up the model's tokens. If not, each arc names its own.
    has_optional_cuts: bool
    space_token: int  # What a model of characters has between words, or UNK for nothing.


class Pairing(NamedTuple):
    arcs: Arcs
    texts: list[bytes]  # What each arc writes, with its CUTs.
    fold: Callable[[str], str]  # To the model's case.
    written: bytes  # Every byte that some label writes.
    is_of_words: bool
    is_unspaced: bool  # Whether the texts do not show where words end.


def pair(labels: Labels, lm: LanguageModel, has_no_separator: bool) -> Pairing:
    units, vocabulary = Units.of(lm), lm.storage.vocabulary
    are_characters = units.are_characters or (units.are_single and not labels.have_spaces)
    needs_spaces = units.space if are_characters else True
    if needs_spaces and not (labels.have_spaces or units.are_unspaced or has_no_separator):
        raise OptionError(
            "the labels do not show which one separates words; name it, as in"
            f' {option(separator="_")}, or give "" if none does'
        )
    fold = _case(labels, units)
    letters = b" ".join(labels.texts)
    keeps_case = _folded(letters, unicode.lower) != letters != _folded(letters, str.upper)
    texts = labels.texts if keeps_case else [_folded(text, fold) for text in labels.texts]
    if units.are_unspaced:  # WordPiece has a space before each Chinese character.
        texts = [x[1:] if x[:1] == b" " and _is_unspaced(x[1:4]) else x for x in texts]
    if units.are_pieces:
        ids = [vocabulary.id_of.get(as_token(fold(name)), UNK) for name in labels.names]
        by_label = [
            [[*_symbols(text, []), TOKEN + id_] if text else []] for text, id_ in zip(texts, ids)
        ]
    elif are_characters:
        by_label = [[_symbols(text, [TOKEN_END])] for text in texts]
    elif units.are_unspaced or not labels.have_spaces:
        by_label = list(map(_with_any_cuts, texts))
    else:
        by_label = [[list(text)] for text in texts]
    by_label.append([[SPACE, TEXT_END, *[TOKEN + EOS] * lm.storage.description.has_eos]])
    listed = list(chain.from_iterable(by_label))
    written = [bytes(symbol for symbol in arc if symbol < TOKEN_END) for arc in listed]
    if keeps_case and fold is not str:
        listed = [_in_case(arc, fold) for arc in listed]
    arcs = Arcs(
        np.array([0, *accumulate(map(len, by_label))], np.int64),
        np.array([0, *accumulate(map(len, listed))], np.int64),
        np.array(list(chain.from_iterable(listed)), np.int64),
        not units.are_pieces,
        len(listed) > len(by_label),
        vocabulary.index(units.space) if are_characters and units.space else UNK,
    )
    is_of_words = not (units.are_pieces or are_characters)
    is_unspaced = units.are_unspaced or not labels.have_spaces
    return Pairing(
        arcs, written, fold, bytes({*_folded(b"".join(texts), fold)}), is_of_words, is_unspaced
    )


def _folded(text: bytes, fold: Callable[[str], str]) -> bytes:
    return fold(text.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _in_case(arc: list[int], fold: Callable[[str], str]) -> list[int]:
    symbols: list[int] = []
    for is_text, run in groupby(arc, lambda symbol: symbol < TOKEN_END):
        if not is_text:
            symbols += run
            continue
        for character in _CHARACTER.findall(bytes(run)):
            folded = _folded(character, fold)
            symbols += [*[CAPITAL] * (folded != character), *folded]
    return symbols


def _is_unspaced(character: bytes) -> bool:
    """A byte-level label may hold only the start of one. These two bytes complete Han and Thai."""
    return is_unspaced((character + b"\xb8\xb8").decode(errors="ignore")[:1])


def _symbols(text: bytes, ending: list[int]) -> list[int]:
    """With `ending` round each character. One of an unspaced script is a word by itself."""
    symbols = []
    for character in _CHARACTER.findall(text):
        boundary = [CUT] if _is_unspaced(character) else ending
        is_begun, is_whole = character[0] & 0xC0 != 0x80, bool(character.decode(errors="ignore"))
        symbols += [*boundary * is_begun, *character, *boundary * is_whole]
    return symbols


def _with_any_cuts(text: bytes) -> list[list[int]]:
    choices = [
        [x] if x[0] == SPACE or x[0] & 0xC0 == 0x80 else [x, bytes([CUT]) + x]
        for x in _CHARACTER.findall(text)
    ]
    # The first character's choice changes fastest, so that a long label keeps it.
    return [list(b"".join(x[::-1])) for x in islice(product(*choices[::-1]), _MOST_ARCS)]


def _case(labels: Labels, units: Units) -> Callable[[str], str]:
    """The one in which the labels spell most of what the model expects."""

    def speller(fold: Callable[[str], str]) -> Callable[[str], bool]:
        if units.are_pieces:
            return {as_token(fold(name)) for name in labels.names}.__contains__
        alphabet = bytes({*_folded(b" ".join(labels.texts), fold)})
        return lambda token: token == units.space or not token.encode().translate(None, alphabet)

    # A model that has only one case gets it, also from labels that have both.
    words = "".join(units.tokens)
    own = [fold for fold in _CASES if fold(words) == words != words.swapcase()]
    tests = {fold: speller(fold) for fold in (*own, str, *_CASES)}
    fold = max(tests, key=lambda fold: units.share(tests[fold]))
    share = units.share(tests[fold])
    missed = ", ".join(islice((repr(x) for x in units.tokens if not tests[fold](x)), 4))
    if units.are_pieces and share < 0.9:
        raise InputError(
            f"the model is of subword pieces that are not the labels, such as {missed}; train it"
            " with the network's own tokenizer, or on words"
        )
    fault = f"the labels cannot spell {1 - share:.0%} of the model's words, such as {missed}"
    if share < 0.25:
        raise InputError(f"{fault}; use a model of the network's language and script")
    if share < 0.75:
        warn(f"{fault}; train it on text that is written as the network writes")
    return fold
