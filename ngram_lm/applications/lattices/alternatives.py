"""Builds lattices from candidates that are text, and searches them."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ngram_lm.applications.lattices.units import Units, is_unspaced
from ngram_lm.applications.lattices.viterbi import Candidates, Edges, best_paths
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.phrases import phrase_tokens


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


class Alternatives:
    """Numbers groups of candidates. Each is made once, however many edges offer it."""

    def __init__(self, lm: LanguageModel, bos: bool = True, eos: bool = True) -> None:
        description = lm.storage.description
        self._stepper, self._start = lm.stepper, lm.start(bos and description.has_bos)
        self._ids = lm.storage.vocabulary.id_of
        self._groups: dict[Hashable, int] = {}
        self._texts = [""]
        ending = [EOS, BOS] if eos and description.has_eos else [BOS]  # This is group 0.
        self._first_candidates, self._log10_probs = array("q", [0, 1]), array("d", [0])
        self._first_tokens, self._tokens = array("q", [0, len(ending)]), array("I", ending)
        self._spellings = array("q", ending)

    def group(self, key: Hashable, candidates: Callable[[], Iterable[Candidate]]) -> int:
        if key not in self._groups:
            for text, tokens, log10_prob in candidates():
                self._texts.append(text)
                self._log10_probs.append(log10_prob)
                self._tokens.extend([self._ids.get(token, UNK) for token in tokens])
                self._first_tokens.append(len(self._tokens))
                self._spellings.extend(self.spellings(text, tokens))
            self._groups[key] = len(self._first_candidates) - 1
            self._first_candidates.append(len(self._texts))
        return self._groups[key]

    def spellings(self, text: str, tokens: Sequence[str]) -> Iterable[int]:
        """Tokens that write a text stand for it, so that cutting it elsewhere makes no new text."""
        is_written = "".join(tokens).replace("▁", "") == text.replace(" ", "")
        return map(hash, tokens if is_written else [text] * len(tokens))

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
            for path in best_paths(self._stepper, self._start, candidates, lattice, nbest)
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
