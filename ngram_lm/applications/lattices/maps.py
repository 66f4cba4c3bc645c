"""Rewrites lines by a map from sources to candidates, as SRILM's `disambig` does."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

from ngram_lm.applications.lattices.alternatives import (
    Alternatives,
    Candidate,
    Group,
    Reading,
    tokens_of,
)
from ngram_lm.applications.lattices.units import Units, is_unspaced
from ngram_lm.errors import InputError, OptionError, as_list, real_number, warn
from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.text.reading.inputs import lines_of
from ngram_lm.text.tokenizing.unicode import normalize

Map: TypeAlias = str | os.PathLike[str] | Mapping[str, str | Iterable[str] | Mapping[str, float]]
_Entry: TypeAlias = tuple[str, str, float]  # A source, a candidate and its probability.
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)


class Mapper:
    def __init__(self, lm: LanguageModel, given: Map, encoding: str = "utf-8") -> None:
        self._units, self._alternatives = Units.of(lm), Alternatives(lm)
        self._map: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
        is_file = isinstance(given, str | os.PathLike)
        for source, text, prob in _read(Path(given), encoding) if is_file else _listed(given):  # type: ignore[arg-type]
            self._map[self._split(source)][text] = math.log10(prob) if prob else LOG10_ZERO
        self._lengths = sorted({len(source) for source in self._map} - {0})

    def __call__(self, line: str, nbest: int) -> list[Reading]:
        words, edges = self._split(line), []
        for end in range(1, len(words) + 1):
            for length in self._lengths:
                if length <= end and (source := words[end - length : end]) in self._map:
                    edges.append((end - length, end, source))
        covered = {at for start, end, _ in edges for at in range(start, end)}
        number = partial(self._alternatives.number, self._group)
        lattice = [(a, b, number(source, a > 0, False)) for a, b, source in edges]
        lattice += [
            (at, at + 1, number((word,), at > 0, at in covered))
            for at, word in enumerate(words)
            if (word,) not in self._map
        ]
        found = self._alternatives.best(sorted(lattice, key=lambda edge: edge[1]), nbest)
        return [Reading(self._join(x.texts), x.log10_prob) for x in found]

    def _group(self, source: tuple[str, ...], follows_space: bool, is_covered: bool) -> Group:
        """A word that some longer source covers stays as it is only if no other path exists."""
        units, offered = self._units, self._map.get(source, {source[0]: LOG10_ZERO * is_covered})
        candidates = (
            Candidate(x, tokens_of(x, units, follows_space), y) for x, y in offered.items()
        )
        return Group.of(candidates, units)

    def _split(self, text: str) -> tuple[str, ...]:
        """At spaces; and for a model of characters, also round those of unspaced scripts."""
        text = normalize(text)
        if self._units.are_characters and not text.isascii():
            text = "".join(f" {x} " if is_unspaced(x) else x for x in text)
        return tuple(text.split())

    def _join(self, texts: list[str]) -> str:
        parts = [text for text in texts if text]
        if not self._units.are_characters:
            return " ".join(parts)
        gaps = (not (is_unspaced(a[-1]) or is_unspaced(b[0])) for a, b in pairwise(parts))
        return "".join(parts[:1] + [" " * gap + part for gap, part in zip(gaps, parts[1:])])


def _listed(given: Map) -> Iterator[_Entry]:
    if not isinstance(given, Mapping):
        raise OptionError(
            f"map= is a file, or a dict of each source's candidates, not {given!r:.40}"
        )
    for source, offered in given.items():
        for text in as_list(offered):
            if not (isinstance(source, str) and isinstance(text, str)):
                raise InputError(f"a map holds str, not {source!r:.40} and {text!r:.40}")
            prob = offered[text] if isinstance(offered, Mapping) else 1
            yield source, text, real_number(prob, f"the probability of {text!r:.40}", 0, 1)


def _read(path: Path, encoding: str) -> Iterator[_Entry]:
    lines = lines_of(path, encoding)
    rows = {
        i: line.strip(" ").rstrip().split("\t") for i, line in enumerate(lines, 1) if line.strip()
    }
    if not rows:
        raise InputError(f"the map {path} is empty")
    has_lists = _has_lists(list(rows.values()), path)
    for number, row in rows.items():
        source, *rest = " ".join(row).split() if has_lists else (x.strip() for x in row)
        if (
            not has_lists
            and len(rest) == 1
            and _is_probability((last := rest[0].rsplit(None, 1))[-1])
        ):
            rest = last
        if not (source and rest) or not (
            has_lists or (len(rest) < 3 and all(map(_is_probability, rest[1:])))
        ):
            raise InputError(
                f"{path}, line {number}: a map's line is a source, a tab, a candidate, and perhaps"
                f" a probability from 0 to 1; not {lines[number - 1]!r:.60}"
            )
        while rest:
            text = rest.pop(0)
            yield source, text, float(rest.pop(0)) if rest and _is_probability(rest[0]) else 1.0


def _is_probability(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and float(text) <= 1


def _has_lists(rows: list[list[str]], path: Path) -> bool:
    """Whether a line has all of a source's candidates, as in SRILM's maps. Those may have tabs."""
    if all(len(row) == 1 for row in rows):
        return True
    sources = [row[0].strip() if len(row) > 1 else row[0].split()[0] for row in rows]
    if len(set(sources)) < len(sources) or any(" " in source for source in sources):
        return False
    words = [[x for x in " ".join(row).split()[2:] if not _NUMBER.fullmatch(x)] for row in rows]
    if any(words):
        warn(
            f"no source in {path} has two lines, so it is read as SRILM's format, in which spaces"
            " separate candidates; if they are phrases, write one of its lines twice"
        )
    return any(words)
