"""The figures that `score` prints for each line or record, for each token, or for each word."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ngram_lm.applications.tabulating.rows import Figures
from ngram_lm.runtime.arrays.logarithms import BITS_PER_LOG10
from ngram_lm.runtime.kernels import F64, I64
from ngram_lm.scoring.passages import Scored
from ngram_lm.text.lexicon import EOS, UNK, distinct
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.spans import Spans, line_ends
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.writing.tables import Cells, TextColumn

if TYPE_CHECKING:
    from ngram_lm.scoring.words import ScoredWords

_LOG10_PROB = {"log10_prob": float, "surprisal": float}
COLUMNS: dict[str, dict[str, type]] = {
    "lines": {"log10_prob": float, "tokens": int, "oov": int, "perplexity": float},
    "tokens": {"position": int, "token": str, **_LOG10_PROB, "order": int, "oov": bool},
    "words": {"position": int, "word": str, "start": int, "end": int, **_LOG10_PROB, "oov": bool},
}


class _ScoredUnits(NamedTuple):
    records: I64  # The line or record that each row comes from.
    columns: list[Cells]
    first_tokens: I64  # Each row's, in `Scored.framed.tokens`; or -1 if it has none.


def figures(
    unit: str, passage: Passage, scored: Scored, tokenizer: Tokenizer, entropies: F64 | None
) -> Figures:
    by_unit = {"lines": _of_lines, "tokens": _of_tokens, "words": _of_words}
    records, columns, first_tokens = by_unit[unit](passage, scored, tokenizer)
    if entropies is not None:
        columns.append(np.append(entropies, np.nan)[first_tokens])
    totals = scored.totals(np.array([len(scored.framed.tokens)], np.uint32))
    return Figures(records, columns, totals.oov.item(), totals.words.item())


def no_figures(unit: str, entropy: bool) -> Figures:
    """Columns without rows still have their types."""
    rows, types = np.empty(0, np.int64), [*COLUMNS[unit].values(), *[float] * bool(entropy)]
    return Figures(rows, [TextColumn(b"", rows) if x is str else np.empty(0, x) for x in types])


def _of_lines(passage: Passage, scored: Scored, tokenizer: Tokenizer) -> _ScoredUnits:
    ends = _record_ends(passage, scored, tokenizer)
    totals, starts = scored.totals(ends.astype(np.uint32)), np.append(0, ends)[:-1]
    first_tokens, waiting = np.where(totals.tokens, starts, -1), np.flatnonzero(totals.tokens)
    while len(waiting := waiting[~scored.predicted[first_tokens[waiting]]]):  # Past the markers.
        first_tokens[waiting] += 1
    return _ScoredUnits(np.arange(len(ends)), list(totals.columns().values()), first_tokens)


def _of_tokens(passage: Passage, scored: Scored, tokenizer: Tokenizer) -> _ScoredUnits:
    chosen: I64 = np.flatnonzero(scored.predicted)
    ends: I64 = chosen.searchsorted(_record_ends(passage, scored, tokenizer))
    records, positions = _numbered(ends)
    tokens, log10_probs = scored.framed.tokens[chosen], scored.log10_probs[chosen]
    spelling, ids = distinct(scored.spans)
    ids = np.where(tokens == EOS, EOS, ids[scored.framed.origins[chosen]])
    written = TextColumn(tokenizer.segmenter.written(spelling.decode()).encode(), ids)
    surprisals, orders = 0 - log10_probs * BITS_PER_LOG10, scored.orders[chosen]
    return _ScoredUnits(
        records, [positions, written, log10_probs, surprisals, orders, tokens == UNK], chosen
    )


def _of_words(passage: Passage, scored: Scored, tokenizer: Tokenizer) -> _ScoredUnits:
    from ngram_lm.scoring.words import in_characters, words_of

    text, words = passage.padded_text, words_of(passage, scored, tokenizer)
    record_ends: I64
    if passage.members:
        record_starts, record_ends = np.array([passage.members.starts, passage.members.ends])
    else:
        record_ends = line_ends(text) - 1
        record_starts = np.append(0, record_ends + 1)[:-1]
    records, positions = _numbered(words.ends.searchsorted(record_ends, "right"))
    origins = in_characters(text, record_starts)[records]
    starts, ends = (
        np.maximum(in_characters(text, x) - origins, 0) for x in (words.starts, words.ends)
    )
    surprisals = 0 - words.log10_probs * BITS_PER_LOG10
    columns: list[Cells] = [positions, _as_written(text, words), starts, ends]
    return _ScoredUnits(
        records, [*columns, words.log10_probs, surprisals, words.oov], words.first_tokens
    )


def _record_ends(passage: Passage, scored: Scored, tokenizer: Tokenizer) -> I64:
    """For each line or record, where its tokens end in `scored.framed.tokens`."""
    if not passage.members:
        return scored.framed.row_ends.astype(np.int64)
    from ngram_lm.scoring.words import token_offsets

    offsets = token_offsets(passage, scored, tokenizer)
    places = np.append(np.flatnonzero(scored.predicted), len(scored.predicted))
    return places[np.searchsorted(offsets.ends, passage.members.ends, "right")]


def _numbered(ends: I64) -> tuple[I64, I64]:
    """From where each record's rows end, each row's record and its position there."""
    sizes = np.diff(ends, prepend=0)
    records = np.repeat(np.arange(len(sizes)), sizes)
    return records, np.arange(len(records)) - (ends - sizes)[records] + 1


def _as_written(text: bytes, words: "ScoredWords") -> TextColumn:
    shown = np.flatnonzero(words.starts < words.ends)
    spelling, known = distinct(Spans.of_parts(text, words.starts[shown], words.ends[shown]))
    blank = spelling.count(b"\n")  # An empty word is added, for a line of white space.
    ids = np.where(words.is_eos, EOS, blank)
    ids[shown] = known
    return TextColumn(spelling + b"\n", ids)
