"""A `tokenizer.json` of Hugging Face's, with `tokenizers` from before or after its version 1."""

from collections.abc import Iterator
from typing import Any

import orjson

from ngram_lm.errors import InputError
from ngram_lm.tokenizing.subwords.cache import ORDINARY
from ngram_lm.tokenizing.subwords.pieces import SPACE_MARK, Subwords, crosses_spaces, library

Step = dict[str, Any]  # A normaliser or a pre-tokenizer, as the file describes it.

_STAGES = "normalizer", "piece_normalizer", "pre_tokenizer"
_BYTE_LEVEL_SPACES = dict.fromkeys(map(ord, "ĀĉĊċČčĠ"))  # How such a model writes ASCII's.

# Steps that always cut before a space that follows a word.
_CUTTING = {"Whitespace", "WhitespaceSplit", "BertPreTokenizer"}
_CUTTING_PATTERNS = {  # Those of GPT-2, of GPT-4 and Llama 3, and of Qwen.
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    *(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        for digits in ("{1,3}", "")
    ),
}
# Steps whose work on a word does not depend on the words before it.
_LOCAL = {
    *("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer", "Nmt"),
    *("Precompiled", "Strip", "Prepend", "PrefixSpace", "Metaspace", "ByteLevel", "Digits"),
    "Punctuation",
}
_SPACE_PATTERNS = {" ", " {2,}", SPACE_MARK}


class HuggingFace(Subwords):
    def __init__(self, file: bytes) -> None:
        tokenizers = library("tokenizers")
        try:
            # Padding, truncation and dropout are for training a network.
            settings = orjson.loads(file.removeprefix(b"\xef\xbb\xbf"))
            settings.update(padding=None, truncation=None)
            self._model = settings["model"]
            if self._model.get("dropout"):
                self._model["dropout"] = None
            tokenizer = tokenizers.Tokenizer.from_str(orjson.dumps(settings).decode())
            self._is_compiled = hasattr(tokenizer, "compile")
            self._tokenizer = tokenizer.compile() if self._is_compiled else tokenizer
        except Exception as error:  # The library raises the plain class.
            raise InputError(f"is not a tokenizer.json that can be read ({error})") from None
        self._is_bpe = "merges" in self._model
        self._model.update(vocab=None, merges=None)
        self._added = [token["content"] for token in settings.get("added_tokens") or []]
        self._steps = [step for stage in _STAGES for step in _flattened(settings.get(stage))]
        self._is_byte_level = self._model.get("byte_level") or any(
            step.get("type") == "ByteLevel" for step in self._steps
        )

    def pieces(self) -> list[str]:
        return sorted(self._tokenizer.get_vocab())

    def encode(self, sentences: list[str]) -> list[list[str]]:
        """One by one, since a batch would use threads that `--threads` does not limit."""
        tokenizer = self._tokenizer
        try:
            if self._is_compiled:
                return [tokenizer.tokenize(each, add_special_tokens=False) for each in sentences]
            return [tokenizer.encode(each, add_special_tokens=False).tokens for each in sentences]
        except Exception as error:
            raise InputError(f"the tokenizer.json cannot encode the text ({error})") from None

    def decode(self, pieces: list[str]) -> str:
        ids = [id_ for id_ in map(self._tokenizer.token_to_id, pieces) if id_ is not None]
        return self._tokenizer.decode(ids, skip_special_tokens=False)

    def length(self, piece: str) -> int:
        if self._is_byte_level and piece not in self._added:
            return len(piece.translate(_BYTE_LEVEL_SPACES))
        prefix = self._model.get("continuing_subword_prefix") or ""
        suffix = self._model.get("end_of_word_suffix") or ""
        return super().length(piece.removeprefix(prefix).removesuffix(suffix))

    def word_endings(self) -> str:
        """An added token may swallow the space after it, so its last character is left out."""
        last = {token[-1] for token in self._added if token.strip()}
        if crosses_spaces(self._added) or not all(c.isascii() and not c.isalpha() for c in last):
            return ""
        if not all(_cuts(step) or _is_local(step) for step in self._steps):
            return ""
        if not any(map(_cuts, self._steps)) and not self._merges_stop_at_spaces():
            return ""
        return "[{}--[\\0{}]]".format(ORDINARY, "".join(f"\\x{ord(c):02x}" for c in sorted(last)))

    def _merges_stop_at_spaces(self) -> bool:
        """As in Llama 2, which gives its model the whole sentence."""
        marks_ends = any(map(self._model.get, ["continuing_subword_prefix", "end_of_word_suffix"]))
        if (
            not self._is_bpe
            or self._is_byte_level
            or marks_ends
            or self._model.get("ignore_merges")
        ):
            return False
        pieces = self.pieces()
        has_spaces = any(SPACE_MARK in piece for piece in self.encode(["a a"])[0][1:])
        return has_spaces and SPACE_MARK in pieces and not crosses_spaces(pieces)


def _flattened(step: Step | None) -> Iterator[Step]:
    if step and step.get("type") == "Sequence":
        for inner in step.get("normalizers") or step.get("pretokenizers") or []:
            yield from _flattened(inner)
    elif step:
        yield step


def _pattern(step: Step) -> str | None:
    pattern = next(iter(step.get("pattern", {}).values()), None)
    return pattern["pattern"] if isinstance(pattern, dict) else pattern


def _cuts(step: Step) -> bool:
    kind, behavior = step.get("type"), step.get("behavior", "Isolated")
    if kind == "Split" and not step.get("invert"):
        is_at_spaces = _pattern(step) in (" ", SPACE_MARK) and behavior == "MergedWithNext"
        return is_at_spaces or (_pattern(step) in _CUTTING_PATTERNS and behavior == "Isolated")
    if kind == "Metaspace":  # As a piece normaliser, it has `prepend` and does not cut.
        return "prepend" not in step and step.get("split", True)
    return kind in _CUTTING or (
        kind == "ByteLevel" and step.get("use_regex", "trim_offsets" in step)
    )


def _is_local(step: Step) -> bool:
    if step.get("type") == "Replace":
        return _pattern(step) in _SPACE_PATTERNS and step["content"] in (" ", SPACE_MARK)
    return step.get("type") in _LOCAL and step.get("behavior", "Isolated") == "Isolated"
