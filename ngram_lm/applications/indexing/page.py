"""The page of `overlap --report`: the rows that have long matches, with those shaded."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngram_lm.applications.indexing.overlap import Overlap
from ngram_lm.evaluation.reports.rendering import render
from ngram_lm.runtime.kernels import I64, U32
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_MOST_TOKENS = 200_000  # A browser is slow with more.
_UNMATCHED = 30  # Tokens that are shown on each side of a run.
_MATCHED = 500  # And from each end of one.


class _Shown(NamedTuple):
    text: str
    source: str = ""  # If it is matched.


class _ShownRow(NamedTuple):
    line: int
    covered: float
    stretches: list[_Shown]


class OverlapPage:
    def __init__(self, name: str, tokenizer: Tokenizer, min_length: int) -> None:
        self._name, self._tokenizer, self._min_length = name, tokenizer, min_length
        self._files: dict[str, list[_ShownRow]] = {}
        self._rows = self._matched_rows = self._shown_tokens = 0
        self._is_cut = False

    def add(self, passage: Passage, overlap: Overlap) -> None:
        tokens, (_, _, covered) = overlap.tokens, overlap.by_row(self._min_length)
        matched, words = np.flatnonzero(covered).tolist(), overlap.words
        self._rows += len(tokens)
        self._matched_rows += len(matched)
        places = [(part.source, line) for part in passage.parts for line in part.lines]
        places = places or [
            (passage.source, x + 1) for x in range(self._rows - len(tokens), self._rows)
        ]
        for row in matched:
            if self._is_full():
                return
            start = int(overlap.row_ends[row] - 1 - tokens[row])
            own = words[start - row : start - row + tokens[row]]
            source, line = places[row]
            shown = _ShownRow(line, covered[row], list(self._stretches(overlap, start, own)))
            self._files.setdefault(source, []).append(shown)

    def _is_full(self) -> bool:
        """Asked when there is more to show."""
        self._is_cut = self._shown_tokens >= _MOST_TOKENS
        return self._is_cut

    def _stretches(self, overlap: Overlap, offset: int, words: Spans) -> Iterator[_Shown]:
        lengths, done = overlap.matches.lengths[offset : offset + len(words)], 0
        ends = _covering_runs(lengths, self._min_length)
        files, lines, _, _ = overlap.sources(ends + offset)
        for end, length, file, line in zip(ends + 1, lengths[ends].tolist(), files, lines):
            if self._is_full():
                return
            start = max(end - length, done)
            yield _Shown(self._text(words[done:start], _UNMATCHED))
            source = f"{length:,} tokens: {file or 'the corpus'}, line {line}"
            yield _Shown(self._text(words[start:end], _MATCHED), source)
            done = end
        yield _Shown(self._text(words[done:], _UNMATCHED))

    def _text(self, words: Spans, edge: int) -> str:
        """A long stretch is shown without its middle."""
        if len(words) > 2 * edge:
            return f"{self._text(words[:edge], edge)} […] {self._text(words[-edge:], edge)}"
        self._shown_tokens += len(words)
        return self._tokenizer.join(list(map(words.token, range(len(words)))))

    def to_html(self) -> str:
        return render(
            "overlap.html",
            title=self._name,
            files=self._files,
            rows=self._rows,
            matched_rows=self._matched_rows,
            min_length=self._min_length,
            is_cut=self._is_cut,
        )


def _covering_runs(lengths: U32, min_length: int) -> I64:
    """The last tokens of the fewest long runs that cover all the others. Their starts ascend."""
    ends = np.flatnonzero(lengths >= min_length)
    starts, chosen = ends + 1 - lengths[ends], list[int]()
    while (following := chosen[-1] + 1 if chosen else 0) < len(ends):
        uncovered = max(starts[following], ends[chosen[-1]] + 1 if chosen else 0)
        chosen.append(max(int(starts.searchsorted(uncovered, "right")) - 1, following))
    return ends[chosen]
