"""The tokenizers. Each rewrites text so that splitting at ASCII white space gives its tokens."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ngram_lm.errors import OptionError
from ngram_lm.kernels import U8, Out, kernel
from ngram_lm.kernels.instructions import store64
from ngram_lm.reading.options import TOKENIZERS
from ngram_lm.tasks.caching import cached_property
from ngram_lm.text.lexicon import SENTENCE_END, Lexicon
from ngram_lm.text.spans import (
    CR,
    LF,
    PADDING,
    SPACE,
    Spans,
    concatenate,
    is_separator,
    line_ends,
)

SPACE_TOKEN = "▁"

_OTHER_SPACE = re.compile(r"[^\S\t-\r ]|\ufeff")
_WRAPPING = re.compile(rb"(?<![^\n\r])[\0\t\v\f ]*<s>|</s>[\0\t\v\f ]*(?=[\n\r])")
_SPACE_TOKEN = int.from_bytes(f" {SPACE_TOKEN}".encode(), "little")
_SHORT_TEXT = 2000  # Bytes. Below this, finding the distinct words costs more than it saves.


@dataclass(frozen=True)
class Tokenizer:
    """The text options that a model stores."""

    name: str = "whitespace"
    lowercase: bool = False
    split_sentences: bool = False

    def __post_init__(self) -> None:
        if self.name not in TOKENIZERS:
            raise OptionError(f"--tokenizer is one of {', '.join(TOKENIZERS)}, not {self.name!r}")

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Tokenizer":
        return cls(**fields)

    @classmethod
    def fitting(cls, words: bytes) -> "Tokenizer":
        """For a model that does not say: `whitespace`, unless that would alter one of its words."""
        return cls() if cls()(words) == words else cls("exact")

    def __call__(self, text: bytes) -> bytes:
        """Tokenise rows of UTF-8 text. The rows stay as they are; sentences may be added."""
        if self.name != "exact":
            text = _rewrite_unusual(text, normalize)
        if self.split_sentences:
            from ngram_lm.tokenizing.sentences import mark_sentences

            text = mark_sentences(text.decode()).encode()
        if self.name == "words":
            from ngram_lm.tokenizing.words import split_words

            text = _rewrite(Spans.of(text), split_words)
        if self.lowercase:
            text = _rewrite_unusual(text.lower(), str.lower if self.name == "exact" else _lower)
        return _split_characters(text) if self.name == "chars" else text

    @cached_property
    def _goes_by_spaces(self) -> bool:
        return self.name in ("whitespace", "exact") and not self.split_sentences

    @cached_property
    def ascii_table(self) -> bytes | None:
        """For `bytes.translate`, if that is enough to make a row of an ASCII sentence."""
        flat = bytes(range(128)).replace(b"\n", b" ").replace(b"\r", b" ")
        return self(flat + b"\n")[:-1].ljust(256) if self._goes_by_spaces else None

    def leaves_alone(self, sentence: str) -> bool:
        """A quick check that may miss some such sentences."""
        is_plain = self._goes_by_spaces and not self.lowercase and sentence.isprintable()
        return is_plain and unicodedata.is_normalized("NFC", sentence)

    @property
    def flags(self) -> str:
        """The options as they are typed."""
        flags = f"--tokenizer {self.name}" + " --lowercase" * self.lowercase
        return flags + " --split-sentences" * self.split_sentences

    def join(self, tokens: list[str]) -> str:
        """Tokens as text for people to read."""
        if self.name == "chars":
            return "".join(tokens).replace(SPACE_TOKEN, " ")
        return " ".join(tokens)


def normalize(text: str) -> str:
    """NFC, with every kind of white space as an ASCII one."""
    text = unicodedata.normalize("NFC", text)
    return text if text.rstrip("\n").isprintable() else _OTHER_SPACE.sub(" ", text)


def _lower(text: str) -> str:
    return unicodedata.normalize("NFC", text.lower())


def _rewrite_unusual(text: bytes, change: Callable[[str], str]) -> bytes:
    if len(text) < _SHORT_TEXT:
        return change(text.decode()).encode()
    spans = Spans.of(text, unusual_only=True)
    return _rewrite(spans, lambda words: list(map(change, words)), text) if len(spans) else text


def _rewrite(
    spans: Spans, change: Callable[[list[str]], list[str]], original: bytes | None = None
) -> bytes:
    """Replace the spans. Python's slow work is done once for each distinct one."""
    size = len(spans.text) - len(PADDING)
    lexicon = Lexicon(min(len(spans), 1 << 14))
    ids = lexicon.add(spans)
    words = lexicon.spelling.decode().split("\n")[:-1]
    changed = change(words)
    if changed == words:
        return original or spans.text[:size]
    replacements = "\n".join([*changed, ""]).encode()
    bounds = np.concatenate([[0], line_ends(replacements)]) + size
    is_word = ids < SENTENCE_END
    spans, ids = spans[is_word], ids[is_word]
    starts, ends = np.empty((2, 2 * len(ids) + 1), np.int64)
    starts[0], starts[1::2], starts[2::2] = 0, bounds[ids], spans.ends
    ends[-1], ends[1::2], ends[:-1:2] = size, bounds[1:][ids] - 1, spans.starts
    return concatenate(spans.text[:size] + replacements + PADDING, starts, ends)


def _split_characters(text: bytes) -> bytes:
    has_tags = b"<" in text
    if has_tags and b"s>" in text:
        text = _WRAPPING.sub(b"", text)
    spaced = np.empty(4 * len(text) + 8, np.uint8)
    text = spaced[: _space_out(text, spaced)].tobytes()
    if has_tags:
        for special in ("<unk>", "<s>", "</s>"):
            text = text.replace(" ".join(special).encode(), b"<unk>")
    return text


@kernel
def _space_out(text: bytes, spaced: Out[U8]) -> int:
    """A space before each character, and the space token for white space between two of them."""
    size = 0
    begun = gap = False
    for i in range(len(text)):
        byte = text[i]
        if byte == LF or byte == CR:  # noqa: SIM109
            begun = gap = False
        elif is_separator(byte):
            gap = begun
            continue
        else:
            store64(spaced, size, _SPACE_TOKEN)
            size += 4 * gap
            spaced[size] = SPACE
            size += byte & 0xC0 != 0x80
            begun, gap = True, False
        spaced[size] = byte
        size += 1
    return size
