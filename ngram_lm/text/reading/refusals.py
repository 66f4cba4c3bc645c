"""Spots a file that holds something other than sentences, and names the option that fixes it."""

import re
from pathlib import Path

from ngram_lm.errors import InputError, warn
from ngram_lm.text.reading.files import format_suffix
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.records import FORMAT_OF_SUFFIX
from ngram_lm.text.reading.signatures import binary_format, other_format
from ngram_lm.text.tokenizing import TOKENIZERS

_SAMPLE = 1 << 16
_MANY_LINES = 10
_ARPA = re.compile(rb"^\\data\\\s+ngram\s+1\s*=\s*\d+\s*$", re.MULTILINE)
_COUNT = re.compile(rb"[^\t]+\t *\d+\s*")
_COUNT_HEADERS = (b"ngram\tcount", b"ngram,count")
_JSON_OBJECT = re.compile(rb"\s*(\{.*)")
# Such as utt1, spk_01-a, 011c020a and 1272-128104-0000, but not 1st, 1990s or 2024-01-31.
_ID = re.compile(
    rb"(?!\d{4}-\d\d-\d\d)(?=[\w.-]*?(?:[A-Za-z][_-]?\d|\d_|\d-\d+-\d))\w[\w.-]*[^\W_]"
)


def refuse_binary(start: bytes, name: str, options: TextOptions) -> None:
    """Judge by its first bytes whether a file is text at all."""
    sample = start[:_SAMPLE]
    if kind := binary_format(sample) or (_ARPA.search(sample) and "an ARPA file"):
        raise InputError(
            f"{name} is a model, not a text: it is {kind}. `mix` combines models, and `convert`"
            " rewrites one"
        )
    if advice := other_format(sample):
        raise InputError(f"{name} is {advice}")
    # ASCII letters in UTF-16 pass for UTF-8, as letters with NULs between them.
    if len(sample) > 6 and _has_alternate_nuls(sample) and options.is_utf8:
        raise InputError(f"{name} looks like UTF-16; say so with --encoding utf-16-le or utf-16-be")


def _has_alternate_nuls(sample: bytes) -> bool:
    return sample.count(0) > 0.45 * (len(sample) - 1) and (b"\n\0" in sample or b"\0\n" in sample)


def refuse_structured(start: bytes, path: Path, name: str, options: TextOptions) -> None:
    """Judge by its first lines whether a file holds more than sentences."""
    lines = list(filter(bytes.strip, start[:_SAMPLE].split(b"\n", 100)[:-1] or [start[:_SAMPLE]]))
    advice = _structure(lines, start, format_suffix(path), options) if lines else None
    if advice and options.tokenizer not in TOKENIZERS:
        raise InputError(
            f"{name} {advice}. To read it as plain text, name a tokenizer, as in"
            " --tokenizer whitespace"
        )
    if advice and options.tokenizer in ("words", "chars"):  # These are named for other reasons too.
        warn(f"{name} {advice}. It is being read as plain text")
    if options.ids is None and len(lines) > 1 and _start_with_ids(lines):
        raise InputError(
            f"the lines of {name} start with ids, such as {lines[0].split()[0].decode()!r}; give"
            " --ids to leave those out of the text, or --no-ids if they are words"
        )


def _structure(lines: list[bytes], start: bytes, suffix: str, options: TextOptions) -> str | None:
    """What else a file is, and the option that reads it."""
    if not options.ids and _are_counts(lines):
        return (
            "holds counts, not sentences: each line ends in a tab and a number. To train on a file"
            " from `count -o`, give --counts"
        )
    if suffix in (".csv", ".tsv") and not options.ids:
        return "is a table; choose its text column with --field NAME"
    if fields := ", ".join(map(repr, _json_fields(start))):
        return f"is JSON Lines; choose one of {fields} with --field NAME"
    if suffix in FORMAT_OF_SUFFIX and lines[0].lstrip().startswith((b"{", b"[")):
        return "is JSON; name its text with --field NAME"
    return None


def _are_counts(lines: list[bytes]) -> bool:
    return lines[0] in _COUNT_HEADERS or all(map(_COUNT.fullmatch, lines))


def _json_fields(start: bytes) -> list[str]:
    if not (first := _JSON_OBJECT.match(start)):
        return []
    from ngram_lm.text.reading.json_lines import parse_record

    try:
        return list(parse_record(first[1]))
    except InputError:
        return []


def _start_with_ids(lines: list[bytes]) -> bool:
    """Every first word looks like an id, and few of the other words do."""
    firsts = [line.split(None, 1)[0][:200] for line in lines]
    if not all(map(_ID.fullmatch, firsts)):
        return False
    # A few sentences may well start with H2O and CO2, or all with COVID-19.
    if len(firsts) < _MANY_LINES and (len(set(firsts)) == 1 or min(map(len, firsts)) <= 3):
        return False
    others = [word[:200] for line in lines for word in line.split()[1:]]
    return 5 * sum(bool(_ID.fullmatch(word)) for word in others) < len(others)
