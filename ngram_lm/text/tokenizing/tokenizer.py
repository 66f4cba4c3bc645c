"""The text options that a model stores, and the steps from text to tokens that they choose.

A tokenizer rewrites text so that splitting at ASCII white space gives the tokens.
"""

import binascii
import os
import re
import unicodedata
import zlib
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import xxhash

from ngram_lm.errors import InputError, OptionError, file_errors, option
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.text.lexicon import SPECIAL_WORDS
from ngram_lm.text.tokenizing import FILE_TOKENIZERS, NORMALIZERS, TOKENIZERS, markers, unicode
from ngram_lm.text.tokenizing.revisions import Revision
from ngram_lm.text.tokenizing.rewriting import rewrite_unusual
from ngram_lm.text.tokenizing.segmenter import Segmenter

if TYPE_CHECKING:
    from ngram_lm.text.token_ids import TokenIds, TokenTable
    from ngram_lm.text.tokenizing.subwords.pieces import Subwords

MAX_FILE_BYTES = 1 << 28


@dataclass(frozen=True)
class Tokenizer:
    """The text options that a model stores."""

    name: str = "whitespace"
    lowercase: bool = False
    split_sentences: bool = False
    normalize: str | None = None
    file: bytes = field(default=b"", repr=False)  # What a subword tokenizer is made from.
    file_name: str = field(default="", compare=False, repr=False)  # Its folder is not stored.
    # The rules under which a saved model was trained. None stands for today's.
    revision: Revision | None = field(default=None, compare=False, repr=False)
    # Whether normalising changed tokens of the corpus, unasked. It is not stored.
    changed_corpus: bool = field(default=False, compare=False, repr=False)
    eos_token: str | None = None  # A token that stands for `</s>`.

    def __post_init__(self) -> None:
        object.__setattr__(self, "file", _shared(self.file))
        if self.name not in (FILE_TOKENIZERS if self.file else TOKENIZERS):
            raise OptionError(
                f"{option('tokenizer')} is one of {', '.join(TOKENIZERS)}, or the file of a"
                f" SentencePiece model or a tokenizer.json; not {self.name!r}"
            )
        if self.normalize is not None and self.normalize not in NORMALIZERS:
            choices = " or ".join([*NORMALIZERS, "none"])
            raise OptionError(f"{option('normalize')} is {choices}, not {self.normalize!r}")

    @classmethod
    def named(cls, name: str | os.PathLike[str]) -> "Tokenizer":
        """A built-in one, or else the one in a file."""
        name = os.fspath(name) if isinstance(name, os.PathLike) else str(name)
        if tokenizer_file(name) is None:
            return cls(name)
        with file_errors(f"read {name}"), open(name, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if not 0 < len(content) <= MAX_FILE_BYTES:
            raise InputError(f"{name} is empty, or too large to be a tokenizer")
        is_json = re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', content)
        kind = "huggingface" if is_json else "sentencepiece"
        tokenizer = cls(kind, file=content, file_name=name)
        tokenizer.segmenter  # noqa: B018  A bad file is refused before the work starts.
        return tokenizer

    @classmethod
    def fitting(cls, words: bytes) -> "Tokenizer":
        """For a model that does not say: `whitespace`, unless that would alter one of its words."""
        words = words.removeprefix(SPECIAL_WORDS)
        return cls() if cls().split(words) == words else cls("exact")

    def changed(self, named: "Tokenizer | None" = None, **switches: Any) -> "Tokenizer":
        """With another tokenizer, or other switches."""
        if named is not None:
            switches |= {"name": named.name, "file": named.file, "file_name": named.file_name}
        other = replace(self, revision=None, **switches)
        if other.eos_token is not None and other != self:
            other = replace(other, eos_token=other._token_meant_by(other.eos_token))
        return self if other == self else other

    def _token_meant_by(self, eos: str) -> str:
        """With a subword tokenizer, a number is an id."""
        if self.file:
            pieces = self.subwords.pieces_by_id
            piece = pieces[int(eos)] if eos.isdecimal() and int(eos) < len(pieces) else eos
            if piece and piece in pieces:
                return piece
        elif replace(self, eos_token=None).split(f"{eos}\n".encode()).split() == [eos.encode()]:
            return eos
        raise OptionError(
            f"{option('eos_token')} takes one of the tokenizer's tokens, or its id; {eos!r:.60} is"
            " neither"
        )

    def as_dict(self) -> dict[str, Any]:
        """For a file's header."""
        fields = {"name": self.name, **self.switches}
        if self.file:
            packed = binascii.b2a_base64(zlib.compress(self.file), newline=False).decode()
            fields |= {"file_name": Path(self.file_name).name, "file": packed}
        if self.lowercase or self.uses_nltk:  # The rest is as in the first revision.
            fields["revision"] = (self.revision or Revision.today(self.uses_nltk))._asdict()
        return fields

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Tokenizer":
        try:
            packed = binascii.a2b_base64(fields.get("file", ""))
            return cls(
                fields["name"],
                bool(fields["lowercase"]),
                bool(fields["split_sentences"]),
                fields.get("normalize"),
                zlib.decompressobj().decompress(packed, MAX_FILE_BYTES),
                str(fields.get("file_name", "")),
                Revision(**fields.get("revision", {})),
                eos_token=str(fields["eos_token"]) if "eos_token" in fields else None,
            )
        except (AttributeError, KeyError, TypeError, ValueError, zlib.error):
            raise InputError(
                "the model's tokenizer is damaged, or comes from a newer ngram-lm"
            ) from None

    @property
    def segmenter(self) -> Segmenter:
        try:
            return _segmenter(self.name, self.file)
        except InputError as error:
            raise InputError(f"{self.file_name} {error}") from None

    @property
    def subwords(self) -> "Subwords":
        """The segmenter, if there is a `file`."""
        return cast("Subwords", self.segmenter)

    @property
    def vocabulary(self) -> bytes:
        """If only certain tokens can result: each of them, followed by LF."""
        return (b"\n" + self.segmenter.vocabulary).replace(b"\n%s\n" % self._eos, b"\n")[1:]

    @property
    def eos_id(self) -> int | None:
        """The id that ends a sentence. A subword tokenizer's own `</s>` does so unasked."""
        if self.file:
            return self.subwords.id_of(self.eos_token or "</s>")
        return int(self.eos_token) if self.eos_token and self.eos_token.isdecimal() else None

    @property
    def token_table(self) -> "TokenTable":
        """A subword tokenizer's pieces in the order of their ids, as our tokens."""
        return self.subwords.token_table(self.eos_id)

    def spell(self, rows: "TokenIds") -> bytes:
        """Tokenised text. Unless there is a `file`, each number is a word."""
        if not self.file:
            if self.eos_token and self.eos_id is None:
                raise OptionError(
                    f"only a tokenizer knows the id of {self.eos_token!r}; give"
                    f" {option(tokenizer='FILE')}, or give the id itself to {option('eos_token')}"
                )
            return self.fold(rows.as_numbers())
        text = self.token_table.spell(rows)
        has_ends = self.eos_id is not None and self.eos_id in rows.ids
        return markers.end_sentences_at(b"</s>", text) if has_ends else text

    def decode(self, rows: "TokenIds") -> bytes:
        """The text that a subword tokenizer's ids encode, with CR between a row's sentences."""
        edges = {self.eos_id, self.subwords.id_of("<s>")}

        def text_of(row: list[int]) -> str:
            runs = (list(run) for is_edge, run in groupby(row, edges.__contains__) if not is_edge)
            texts = map(self.subwords.decode_ids, runs)
            return "\r".join(text.replace("\n", " ").replace("\r", " ") for text in texts)

        return "".join(f"{text_of(row)}\n" for row in rows.rows()).encode()

    @cached_property
    def _eos(self) -> bytes:
        """As tokenised text has it."""
        token = self.eos_token or ""
        return (self.subwords.as_token(token) if self.file and token else token).encode()

    def _with_ends(self, tokens: bytes) -> bytes:
        return markers.end_sentences_at(self._eos, tokens) if self.eos_token else tokens

    def __call__(self, text: bytes) -> bytes:
        """Tokenise rows of UTF-8 text. The rows stay as they are; sentences may be added."""
        return self.split(self.without_markers(text))

    def without_markers(self, text: bytes) -> bytes:
        """Spaces in place of the markers round each sentence, unless `frame` will see to them."""
        is_needed = markers.has_irregular_markers if self.goes_by_spaces else markers.has_markers
        if self.segmenter.takes_raw_text or not is_needed(text):
            return text
        return markers.blank_markers(text)

    def split(self, text: bytes) -> bytes:
        """The steps after `without_markers`."""
        return self._with_ends(self._segmented(text))

    def _segmented(self, text: bytes) -> bytes:
        segmenter = self.segmenter
        if self.normalize:
            text = _imported(NORMALIZERS[self.normalize])(text)
        if not segmenter.takes_raw_text:
            text = rewrite_unusual(text, unicode.normalize)
        if self.split_sentences:
            from ngram_lm.text.tokenizing.sentences import mark_sentences

            text = mark_sentences(text.decode()).encode()
        if not self.lowercase:
            return segmenter.split(text)
        lower = unicode.lower if segmenter.takes_raw_text else unicode.lower_normalized
        if segmenter.needs_capitals:
            return rewrite_unusual(segmenter.split(text).lower(), lower)
        return segmenter.split(rewrite_unusual(text.lower(), lower))

    def fold(self, tokens: bytes) -> bytes:
        """All that happens to lists of tokens. A subword tokenizer's pieces stay as they are."""
        if self.split_sentences:
            tokens = markers.split_at_markers(tokens)
        if self.lowercase and not self.file:
            tokens = rewrite_unusual(tokens.lower(), unicode.lower)
        return self._with_ends(tokens)

    def flatten(self, sentence: str) -> str:
        """A line break in a Python sentence is a space, unless the normaliser deals with it."""
        return sentence.replace("\n", "\r").replace("\r", "\r" if self.normalize else " ")

    def would_normalize(self, text: bytes) -> bool:
        """Whether NFC or Unicode's white space would change or split a token."""
        is_raw = self.segmenter.takes_raw_text or text.isascii()
        return not is_raw and rewrite_unusual(text, unicode.normalize) != text

    @property
    def uses_nltk(self) -> bool:
        return self.split_sentences or (not self.file and self.segmenter.uses_nltk)

    @cached_property
    def goes_by_spaces(self) -> bool:
        has_more_steps = self.split_sentences or self.normalize or self.eos_token
        return self.segmenter.keeps_words and not has_more_steps

    @cached_property
    def ascii_table(self) -> bytes | None:
        """For `bytes.translate`, if that makes a row of an ASCII sentence without markers."""
        flat = bytes(range(128)).replace(b"\n", b" ").replace(b"\r", b" ")
        return self(flat + b"\n")[:-1].ljust(256) if self.goes_by_spaces else None

    def leaves_alone(self, sentence: str) -> bool:
        """A quick check, for a sentence without markers. It may miss some such sentences."""
        is_plain = self.goes_by_spaces and not self.lowercase and sentence.isprintable()
        is_short = len(sentence) <= unicode.MAX_COMBINING_MARKS
        return is_plain and is_short and unicodedata.is_normalized("NFC", sentence)

    def join(self, tokens: list[str]) -> str:
        """Tokens as text for people to read."""
        return self.segmenter.join(tokens)

    @property
    def switches(self) -> dict[str, Any]:
        """The options beside `--tokenizer`, by their keywords."""
        switches = {"lowercase": self.lowercase, "split_sentences": self.split_sentences}
        optional = {"normalize": self.normalize, "eos_token": self.eos_token}
        return switches | {name: value for name, value in optional.items() if value}

    @property
    def flags(self) -> str:
        """The options as they are typed."""
        names = "lowercase", "normalize", "eos_token", "split_sentences"
        given = {name: getattr(self, name) for name in names if getattr(self, name)}
        return option(tokenizer=self.file_name or self.name, **given)

    @property
    def signature(self) -> str:
        """The name, with whatever else tells two tokenizers of that name apart."""
        digest = f"-{xxhash.xxh3_64_hexdigest(self.file)}" * bool(self.file)
        return "+".join(filter(None, [self.name + digest, self.normalize, self.eos_token]))


def tokenizer_file(name: str | None) -> Path | None:
    """The file that `--tokenizer` names, if it names one."""
    return Path(name) if name and name not in TOKENIZERS and os.path.exists(name) else None


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f"{__package__}.{module}"), attribute)


@lru_cache(maxsize=16)
def _shared(file: bytes) -> bytes:
    """One object for equal files, or each look-up of the segmenter would compare their bytes."""
    return file


@lru_cache(maxsize=16)
def _segmenter(name: str, file: bytes) -> Segmenter:
    return _imported(FILE_TOKENIZERS[name])(file) if file else _imported(TOKENIZERS[name])()
