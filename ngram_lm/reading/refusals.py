"""Spots input that would give a meaningless result, and names the option that fixes it."""

import re
from pathlib import Path

import numpy as np
import orjson

from ngram_lm.errors import InputError, warn
from ngram_lm.kernels import I64
from ngram_lm.reading.files import format_suffix, name_of
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.signatures import binary_format
from ngram_lm.text.vocabulary import Vocabulary

_SAMPLE = 1 << 16
_ARPA = re.compile(rb"^\\data\\\s+ngram\s+1\s*=\s*\d+\s*$", re.MULTILINE)


def refuse_other_formats(start: bytes, path: Path, options: TextOptions) -> None:
    """Judge a file by its first lines."""
    name, sample = name_of(path), start[:_SAMPLE]
    if binary_format(sample) or _ARPA.search(sample):
        raise InputError(
            f"{name} is a model, not a text; `mix` combines models, and `convert` rewrites one"
        )
    # ASCII letters in UTF-16 pass for UTF-8, as letters with NULs between them.
    if options.is_utf8 and len(sample) > 6 and _has_alternate_nuls(sample):
        raise InputError(f"{name} looks like UTF-16; say so with --encoding utf-16-le or utf-16-be")
    if options.field is not None or options.tokenizer is not None:
        return
    override = "or name a --tokenizer to read it as plain text"
    if format_suffix(path) == ".csv":
        raise InputError(f"{name} is a table; choose its text column with --field NAME, {override}")
    if fields := _json_fields(start):
        raise InputError(
            f"{name} is JSON Lines; choose one of {', '.join(map(repr, fields))} with"
            f" --field NAME, {override}"
        )


def _has_alternate_nuls(sample: bytes) -> bool:
    return sample.count(0) > 0.45 * (len(sample) - 1) and (b"\n\0" in sample or b"\0\n" in sample)


def _json_fields(start: bytes) -> list[str]:
    first = re.match(rb"\s*(\{.*)", start)
    try:
        return list(orjson.loads(first[1])) if first else []
    except orjson.JSONDecodeError:
        return []


def measure_scripts(text: bytes) -> I64:
    """Counts of characters, of Chinese or Japanese ones, and of unbroken runs of those."""
    data = np.frombuffer(text, np.uint8)
    unspaced = data - np.uint8(0xE3) <= 0xE9 - 0xE3  # The first bytes of U+3000 to U+9FFF.
    if not unspaced.any():
        return np.array([len(text), 0, 0])
    unspaced[:-1] |= (data[:-1] == 0xEF) & (data[1:] == 0xBC)  # Full-width punctuation.
    count = np.count_nonzero(unspaced)
    runs = count - np.count_nonzero(unspaced[3:] & unspaced[:-3])
    return np.array([np.count_nonzero(data & 0xC0 != 0x80), count, runs])


def refuse_unsegmented(scripts: I64) -> None:
    """Words are one or two characters long on average; clauses are four or more."""
    characters, unspaced, runs = scripts
    if unspaced and unspaced >= characters / 5 and unspaced >= 4 * runs:
        raise InputError(
            "the text is Chinese or Japanese without spaces, so whole clauses would become words;"
            " use --tokenizer chars, or --tokenizer whitespace if it is segmented"
        )


def hint_at_raw_prose(vocabulary: Vocabulary, occurrences: I64) -> None:
    ends = vocabulary.bounds[1:]
    last, before = vocabulary.spelling[ends - 2], vocabulary.spelling[ends - 3]
    stuck = np.isin(last, list(b",.;:!?")) & (before >= ord("a"))
    if occurrences[stuck].sum() > 0.04 * occurrences.sum():
        warn(
            "punctuation is stuck to many words, so 'end' and 'end.' count as different ones;"
            " for raw prose use --tokenizer words --split-sentences"
        )
