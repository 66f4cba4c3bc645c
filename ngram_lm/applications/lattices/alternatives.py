"""Builds lattices from candidates that are text, and searches them."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ngram_lm.applications.lattices.units import Units, is_unspaced
from ngram_lm.applications.lattices.viterbi import Candidates, Edges, best_paths
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.phrases import phrase_tokens

_ROOM = 1 << 10


class Candidate(NamedTuple):
    text: str
    tokens: Sequence[str]  # The model's.
    log10_prob: float = 0.0


class Choice(NamedTuple):
    texts: list[str]
    log10_prob: float


class Reading(NamedTuple):
    text: str
    log10_prob: float


class Group(NamedTuple):
    """Candidates in columns, which a lattice takes without a loop."""

    texts: list[str]
    log10_probs: "array[float]"
    lengths: list[int]
    tokens: "array[int]"
    spellings: "array[int]"

    @classmethod
    def of(cls, candidates: Iterable[Candidate], units: Units, are_joined: bool = True) -> "Group":
        """If the texts are to be joined, cutting one of them elsewhere must make no new text."""
        group, ids = cls([], array("d"), [], array("I"), array("q")), units.vocabulary.id_of
        for text, tokens, log10_prob in candidates:
            is_spelled = are_joined and "".join(tokens).replace("▁", "") == text.replace(" ", "")
            group.texts.append(text)
            group.log10_probs.append(log10_prob)
            group.lengths.append(len(tokens))
            group.tokens.extend([ids.get(token, UNK) for token in tokens])
            group.spellings.extend(map(hash, tokens if is_spelled else [text] * len(tokens)))
        return group


class Alternatives:
    """Numbers groups of candidates. Each is made once, however many edges offer it."""

    def __init__(self, lm: LanguageModel, bos: bool = True, eos: bool = True) -> None:
        self._stepper, self._start = lm.stepper, lm.start(bos)
        self._numbers: dict[Hashable, int] = {}
        ending = [EOS, BOS] if eos and lm.storage.description.has_eos else [BOS]  # Group 0.
        self._texts, self._log10_probs = [""], array("d", [0])
        self._first_candidates, self._first_tokens = (
            array("q", [0, 1]),
            array("q", [0, len(ending)]),
        )
        self._tokens, self._spellings = array("I", ending), array("q", ending)

    def number(self, make: Callable[..., Group], *arguments: Hashable) -> int:
        """Of the group that a function makes from these arguments."""
        if arguments not in self._numbers:
            group = make(*arguments)
            self._numbers[arguments] = len(self._first_candidates) - 1
            self._texts += group.texts
            self._log10_probs += group.log10_probs
            self._first_tokens.extend(accumulate(group.lengths, initial=self._first_tokens.pop()))
            self._tokens += group.tokens
            self._spellings += group.spellings
            self._first_candidates.append(len(self._texts))
        return self._numbers[arguments]

    def best(self, edges: Sequence[tuple[int, int, int]], nbest: int) -> list[Choice]:
        """The edges are (start, end, group), in the order of their ends."""
        last = edges[-1][1] if edges else 0
        starts, ends, groups = np.array([*edges, (last, last + 1, 0)], np.uint32).T.copy()
        candidates = Candidates(
            np.frombuffer(self._first_candidates, np.int64),
            np.frombuffer(self._log10_probs),
            np.frombuffer(self._first_tokens, np.int64),
            np.frombuffer(self._tokens, np.uint32),
            np.frombuffer(self._spellings, np.int64),
        )
        lattice = Edges(starts, ends, groups, np.zeros(len(starts)))
        return [
            Choice([self._texts[i] for i in path.candidates[:-1].tolist()], path.log10_prob)
            for path in best_paths(self._stepper, self._start, candidates, lattice, nbest, _ROOM)
        ]


def tokens_of(text: str, units: Units, follows_space: bool) -> list[str]:
    """The model's tokens for a word or a phrase, as they would be in a sentence."""
    tokenizer, known = units.tokenizer, units.vocabulary
    follows_space = follows_space and not is_unspaced(text[:1])
    if tokenizer.file and follows_space:
        return phrase_tokens(f"a {text}", tokenizer)[len(phrase_tokens("a", tokenizer)) :]
    is_token = text in known and not tokenizer.file
    tokens = [text] if is_token else phrase_tokens(text, tokenizer)
    if units.are_characters and not is_token and tokenizer.name != "chars":
        tokens = [
            x for letter in " ".join(tokens) if (x := units.space if letter == " " else letter)
        ]
    return [units.space, *tokens] if follows_space and units.space and tokens else tokens
