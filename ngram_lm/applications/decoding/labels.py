"""A network's labels: the files that list them, and the text that each one writes."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import orjson

from ngram_lm.errors import InputError, OptionError, option, whole_number
from ngram_lm.text.reading.files import name_of, read_chunks
from ngram_lm.text.tokenizing.subwords.pieces import SPACE_MARK, piece_bytes

GivenLabels: TypeAlias = str | os.PathLike[str] | Mapping[str, int] | Iterable[str]

# The first group that occurs decides: ESPnet has <blank> beside a <pad> that is no blank.
_BLANKS = [("<blank>", "<blk>", "[blank]", "<ctc_blank>"), ("<pad>", "[pad]"), ("<eps>", "ϵ")]
_SEPARATORS = " ", "<space>", "|"
_SPECIAL = re.compile(r"(?!<0x..>)<.+>|\[.+\]|▁?⁇▁?|#\d+")
# GPT-2 writes each byte that is not printable as a character from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(0x100 + i): byte for i, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}


class Labels(NamedTuple):
    names: list[str]
    blank: int
    texts: list[bytes]  # In UTF-8, with spaces between words. Special labels write nothing.

    @classmethod
    def of(cls, given: GivenLabels, blank: int | str | None, separator: str | None) -> "Labels":
        names = _read(Path(given)) if isinstance(given, str | os.PathLike) else _listed(given)
        if separator is None:
            separator = next((x for x in _SEPARATORS if x in names), None)
            separator = None if separator == "|" and _are_pieces(names) else separator
        elif separator and separator not in names:
            raise OptionError(
                f"{option('separator')} is {separator!r}, which is not among the labels"
            )
        index = _blank(names, blank, separator)
        names += [""] * (index == len(names))
        texts = [b" " if x == separator else text for x, text in zip(names, _texts(names))]
        texts[index] = b""
        return cls(names, index, [re.sub(rb"[\0- ]+", b" ", text) for text in texts])

    @property
    def have_spaces(self) -> bool:
        return any(b" " in text for text in self.texts)


def _blank(names: list[str], given: int | str | None, separator: str | None) -> int:
    if isinstance(given, str):
        if given not in names:
            raise OptionError(f"{option('blank')} is {given!r}, which is not among the labels")
        return names.index(given)
    if given is not None:
        index = whole_number(given, option("blank"), -len(names), len(names))
        return index + len(names) * (index < 0)
    if "" in names:  # pyctcdecode may have written it for several labels.
        return names.index("")
    for group in [*_BLANKS, ("_",) if separator not in (None, "_") else ()]:
        if len(found := [i for i, name in enumerate(names) if name.lower() in group]) == 1:
            return found[0]
        if found:
            break
    raise OptionError(
        "the labels do not show which one is the blank; give its index, such as"
        f" {option(blank=0)}, or {option(blank=len(names))} if it comes after them all"
    )


def _are_pieces(names: list[str]) -> bool:
    return any(re.match(r"(▁|Ġ|##)\w|.+</w>$", name) for name in names)


def _texts(names: list[str]) -> list[bytes]:
    plain = ["" if _SPECIAL.fullmatch(name) else name for name in names]
    has_marks = any(x.startswith("Ġ") and len(x) > 1 for x in plain) or {*_BYTE_OF} <= {*plain}
    if has_marks and {*"".join(plain)} <= {*_BYTE_OF, " "}:
        return [bytes(_BYTE_OF.get(letter, 0x20) for letter in name) for name in plain]
    if any(re.match(r"##\w", x) for x in plain) and not any(SPACE_MARK in x for x in plain):
        plain = [x[2:] if x.startswith("##") else x and f" {x}" for x in plain]
    return [piece_bytes(x.replace(SPACE_MARK, " ").replace("</w>", " ")) for x in plain]


def _listed(given: Any, source: str = "the labels") -> list[str]:
    if isinstance(given, Mapping):
        if set(map(repr, given.values())) != set(map(repr, range(len(given)))):
            raise InputError(f"{source} must give each label an index, from 0 on with no gaps")
        given = sorted(given, key=given.__getitem__)
    names = list(given) if np.iterable(given) else []
    if len(names) < 2 or not all(isinstance(name, str) for name in names):
        raise InputError(f"{source} must be two or more strings, in the order of the columns")
    return list(map(str, names))


def _read(path: Path) -> list[str]:
    content, name = b"".join(read_chunks(path, 1 << 20)), name_of(path)
    if (
        content.startswith(b"\n") and b"\x15" in content
    ):  # How its first piece and score are tagged.
        from ngram_lm.text.tokenizing.subwords.sentencepiece import SentencePiece

        try:
            return SentencePiece(content).pieces()
        except InputError as error:
            raise InputError(f"{name} {error}") from None
    try:
        text = content.decode("utf-8-sig")
        if path.suffix.lower() == ".json" or re.match(r'\s*[{\[]\s*"[^"\n]', text):
            return _listed(_in_json(orjson.loads(text)), name)
    except (UnicodeError, orjson.JSONDecodeError, LookupError, TypeError) as error:
        raise InputError(f"{name} is not a list of labels in UTF-8 or JSON ({error})") from None
    lines = re.split(r"\r\n?|\n", text.rstrip("\r\n"))
    numbered = [row for line in lines if (row := re.fullmatch(r"(.*?)[ \t]+(\d+)[ \t]*", line))]
    if len(numbered) < len(lines):
        return _listed(lines, name)
    # Kaldi's symbols #0, #1 and so on come last, and have no columns.
    kept = (row for row in numbered if not re.fullmatch(r"#\d+", row[1]))
    return _listed({row[1] or " ": int(row[2]) for row in kept}, name)


def _in_json(found: Any) -> Any:
    """A vocab.json or a list is the labels itself; a tokenizer.json or alphabet.json holds them."""
    if isinstance(found, dict) and isinstance(found.get("model"), dict):
        listed = found["model"]["vocab"]
        if isinstance(listed, list):
            listed = {piece[0]: i for i, piece in enumerate(listed)}
        return listed | {x["content"]: x["id"] for x in found.get("added_tokens") or []}
    is_alphabet = isinstance(found, dict) and isinstance(found.get("labels"), list)
    return found["labels"] if is_alphabet else found
