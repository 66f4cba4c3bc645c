"""Restores capitals and accents. The candidates are the model's own words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ngram_lm.applications.lattices.alternatives import (
    Alternatives,
    Candidate,
    Group,
    Reading,
    tokens_of,
)
from ngram_lm.applications.lattices.units import Units
from ngram_lm.errors import InputError, OptionError, option
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.text.lexicon import EOS
from ngram_lm.text.reading.phrases import phrase_tokens
from ngram_lm.text.tokenizing.unicode import lower, refuse_piled_marks

_STROKES = str.maketrans("đłøħıĐŁØĦ’‘", "dlohiDLOH''")  # Unicode does not decompose these.
_SENTENCE_END = re.compile(r"[.!?]\W*$")
_known: "WeakKeyDictionary[Units, _Forms]" = WeakKeyDictionary()


class _Bare(dict[int, str]):
    """For `str.translate`: each character without its accents, and in lower case if asked."""

    def __init__(self, is_lower: bool) -> None:
        self._is_lower = is_lower

    def __missing__(self, code: int) -> str:
        base, *marks = list(unicodedata.normalize("NFD", chr(code)))
        bare = (base if all(map(unicodedata.combining, marks)) else chr(code)).translate(_STROKES)
        return self.setdefault(code, lower(bare)[0] if self._is_lower else bare)


class _Forms(NamedTuple):
    by_bare: dict[str, list[str]]
    has_capitals: bool
    has_accents: bool

    @classmethod
    def of(cls, words: list[str], bare: _Bare) -> "_Forms":
        text, forms = "\n".join(words), defaultdict(list)
        for key, word in zip(text.translate(bare).split("\n"), words):
            forms[key].append(word)
        return cls(forms, text != text.lower(), not text.isascii())


class Restorer:
    def __init__(self, lm: LanguageModel, restore: str | Iterable[str]) -> None:
        names = set(re.split(r"\s*,\s*", restore) if isinstance(restore, str) else restore)
        if not names or names - {"case", "accents"}:
            raise OptionError(
                f"{option('restore')} is case, accents or case,accents; not {restore!r:.40}"
            )
        self._case, self._accents = "case" in names, "accents" in names
        self._units, self._alternatives = Units.of(lm), Alternatives(lm)
        if self._units.are_pieces:
            raise InputError(
                f"{option('restore')} needs a model of words or characters, not of subword pieces"
            )
        self._bare, self._key = _Bare(is_lower=False), _Bare(is_lower=True)
        if self._units not in _known:
            _known[self._units] = _Forms.of(lm.storage.vocabulary.words[EOS + 1 :], self._key)
        self._forms, has_capitals, has_accents = _known[self._units]
        if self._case and not has_capitals:
            raise InputError(
                f"{option(restore='case')} needs a model with capitals; train it without"
                f" {option(lowercase=True)}"
            )
        if names == {"accents"} and not has_accents:
            raise InputError(f"{option(restore='accents')} needs a model whose words have accents")
        self._groups: dict[str, list[int]] = {}

    def __call__(self, line: str, nbest: int) -> list[Reading]:
        refuse_piled_marks(line)
        groups, runs = [], re.split(r"(\s+)", unicodedata.normalize("NFC", line))
        for i, run in enumerate(runs):
            if i % 2:
                is_inside = bool(runs[i - 1] and runs[i + 1])
                may_end = is_inside and bool(_SENTENCE_END.search(runs[i - 1][-8:]))
                groups.append(self._alternatives.number(self._gaps, run, is_inside, may_end))
            elif run:
                if run not in self._groups:
                    self._groups[run] = [
                        self._alternatives.number(self._candidates, part)
                        for part in self._parts(run)
                    ]
                groups += self._groups[run]
        found = self._alternatives.best([(i, i + 1, x) for i, x in enumerate(groups)], nbest)
        texts = {"".join(x.texts): x.log10_prob for x in reversed(found)}
        return sorted(starmap(Reading, texts.items()), key=lambda x: -x.log10_prob)

    def _gaps(self, spaces: str, is_inside: bool, may_end: bool) -> Group:
        """Without capitals nothing shows where a sentence ends, so the model decides that too."""
        gaps = [Candidate(spaces, [self._units.space] if self._units.space and is_inside else [])]
        if may_end and self._units.tokenizer.split_sentences:
            gaps.append(Candidate(spaces, ["</s>", "<s>"]))
        return Group.of(gaps, self._units)

    def _parts(self, run: str) -> list[str]:
        """Text between spaces, cut into the model's tokens; or else at punctuation."""
        if self._units.are_characters:
            return list(run)
        lengths = list(map(len, phrase_tokens(run, self._units.tokenizer)))
        if sum(lengths) == len(run) and (
            len(lengths) > 1 or run.translate(self._key) in self._forms
        ):
            return [run[a:b] for a, b in pairwise(accumulate(lengths, initial=0))]
        return re.findall(r"\w+(?:['’]\w+)*|\W", run)

    def _candidates(self, typed: str) -> Group:
        forms = self._forms.get(typed.translate(self._key), [])
        found = [Candidate(text, [x]) for x in forms if (text := self._written(typed, x))]
        found = found or [Candidate(typed, tokens_of(typed, self._units, follows_space=False))]
        return Group.of(found, self._units)

    def _written(self, typed: str, word: str) -> str | None:
        """The text with what is to be restored taken from a word, unless their accents clash."""
        letters = []
        for own, new in zip(typed, word):
            is_free = self._accents and own.translate(self._bare) == own
            if not own.isalpha():
                new = own
            elif lower(own) != lower(new) and not is_free:
                return None
            elif not self._case:
                new = new.upper() if own.isupper() else lower(new)
            letters.append(new if len(new) == 1 else own)
        return "".join(letters)
