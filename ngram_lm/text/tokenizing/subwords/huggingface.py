"""A `tokenizer.json` of Hugging Face's, with `tokenizers` from before or after its version 1."""

from itertools import zip_longest
from typing import Any

import orjson

from ngram_lm.errors import InputError
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.text.tokenizing.subwords.cache import ORDINARY
from ngram_lm.text.tokenizing.subwords.pieces import (
    SPACE_MARK,
    Subwords,
    crosses_spaces,
    library,
    piece_bytes,
)
from ngram_lm.text.tokenizing.subwords.steps import cuts_at_spaces, steps_of

_BYTE_LEVEL_SPACES = dict.fromkeys(map(ord, "ĀĉĊċČčĠ"))  # How such a model writes ASCII's.


class HuggingFace(Subwords):
    def __init__(self, file: bytes) -> None:
        try:
            self._settings = settings = orjson.loads(file.removeprefix(b"\xef\xbb\xbf"))
            self._model = model = settings["model"]
            # Padding, truncation and dropout are for training a network.
            settings.update(padding=None, truncation=None)
            if model.get("dropout"):
                model["dropout"] = None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"is not a tokenizer.json that can be read ({error})") from None
        self._tokenizer, self._is_bpe = _opened(settings), "merges" in model
        self.unknown = model.get("unk_token")
        if model.get("unk_id") is not None:
            self.unknown = self._tokenizer.id_to_token(model["unk_id"])
        model.update(vocab=None, merges=None)
        self._added = [token["content"] for token in settings.get("added_tokens") or []]
        self._steps = steps_of(settings)
        self._is_byte_level = model.get("byte_level") or any(
            step.get("type") == "ByteLevel" for step in self._steps
        )

    def pieces(self) -> list[str]:
        pieces = {id_: piece for piece, id_ in self._tokenizer.get_vocab().items()}
        return [pieces.get(id_, "") for id_ in range(max(pieces, default=-1) + 1)]

    def encode(self, sentences: list[str]) -> list[list[str]]:
        """One by one, since a batch would use threads that `--threads` does not limit."""
        encoded = [_pieces_of(self._tokenizer, sentence) for sentence in sentences]
        return [
            self._uncovered(sentence, pieces) if self.unknown in pieces else pieces
            for sentence, pieces in zip(sentences, encoded)
        ]

    def _uncovered(self, sentence: str, pieces: list[str]) -> list[str]:
        """The library gives no offsets, so the pieces are laid along the words that they spell."""
        if self._is_byte_level:  # Then the unknown piece can only be written out, as an added one.
            return ["<unk>" if piece == self.unknown else piece for piece in pieces]
        words, word, at, found = iter(self._words_of(sentence)), b"", 0, []
        for piece, following in zip_longest(pieces, pieces[1:]):
            if at >= len(word):
                word, at = next(words, b"<unk>"), 0
            if piece != self.unknown:
                end = at + len(self._spelled_by(piece))
            else:
                end = self._end_of_unknown(word, at, following)
                piece = word[at:end].decode(errors="replace")
            found.append(piece)
            at = end
        return found

    def _end_of_unknown(self, word: bytes, start: int, following: str | None) -> int:
        """WordPiece gives up a whole word, BPE a character, and a unigram model a run of them."""
        if not (self._is_bpe or "unk_id" in self._model) or word.decode() == self.unknown:
            return len(word)
        if self._is_bpe and not self._model.get("fuse_unk"):
            return start + len(word[start : start + 4].decode(errors="ignore")[:1].encode())
        end = word.find(self._spelled_by(following or "\n"), start + 1)
        return len(word) if end < 0 else end

    def _words_of(self, sentence: str) -> list[bytes]:
        """What the model is given, after normalising and pre-tokenising."""
        ids = self._speller.encode(sentence, add_special_tokens=False).ids
        return b"".join(map(self._spelling.__getitem__, ids)).split(b"\n")

    @cached_property
    def _speller(self) -> Any:
        """The same steps before a model of bytes, which ends each word with LF."""
        model = {"type": "BPE", "merges": [], "byte_fallback": True, "end_of_word_suffix": "\n"}
        model["vocab"] = {f"<0x{byte:02X}>": byte for byte in range(256)}
        added = enumerate(self._settings.get("added_tokens") or [], 256)
        changes = {"model": model, "added_tokens": [token | {"id": id_} for id_, token in added]}
        return _opened(self._settings | changes | {"post_processor": None})

    @cached_property
    def _spelling(self) -> dict[int, bytes]:
        added = {self._speller.token_to_id(token): f"{token}\n".encode() for token in self._added}
        return added | {byte: bytes([byte]) for byte in range(256)}

    def _spelled_by(self, piece: str) -> bytes:
        return piece_bytes(self._bare(piece))

    def _bare(self, piece: str) -> str:
        prefix = self._model.get("continuing_subword_prefix") or ""
        return piece.removeprefix(prefix).removesuffix(self._model.get("end_of_word_suffix") or "")

    def decode_ids(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)

    def length(self, piece: str) -> int:
        if self._is_byte_level and piece not in self._added:
            return len(piece.translate(_BYTE_LEVEL_SPACES))
        return super().length(self._bare(piece))

    def word_endings(self) -> str:
        """An added token may swallow the space after it, so its last character is left out."""
        last = {token[-1] for token in self._added if token.strip()}
        if crosses_spaces(self._added) or not all(c.isascii() and not c.isalpha() for c in last):
            return ""
        if not cuts_at_spaces(self._steps, self._merges_stop_at_spaces):
            return ""
        return "[{}--[\\0{}]]".format(ORDINARY, "".join(f"\\x{ord(c):02x}" for c in sorted(last)))

    def _merges_stop_at_spaces(self) -> bool:
        """As in Llama 2, which gives its model the whole sentence, and drops no character."""
        marks_ends = any(map(self._model.get, ["continuing_subword_prefix", "end_of_word_suffix"]))
        is_plain = self._is_bpe and not (self._is_byte_level or self._model.get("ignore_merges"))
        if marks_ends or not (is_plain and self._model.get("byte_fallback")):
            return False
        pieces = self.pieces_by_id
        has_spaces = any(SPACE_MARK in piece for piece in self.encode(["a a"])[0][1:])
        return has_spaces and SPACE_MARK in pieces and not crosses_spaces(pieces)


def _opened(settings: dict[str, Any]) -> Any:
    tokenizers = library("tokenizers")
    try:
        tokenizer = tokenizers.Tokenizer.from_str(orjson.dumps(settings).decode())
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    except Exception as error:  # The library raises the plain class.
        is_old, is_for_old = tokenizers.__version__ < "1", settings.get("version") != "2.0"
        other = "tokenizers>=0.20,<1" if is_for_old else "tokenizers>=1"
        raise InputError(
            f"is a tokenizer.json that tokenizers {tokenizers.__version__} cannot read ({error})"
            + f"; its format is that of {other}, so run `pip install '{other}'`"
            * (is_old != is_for_old)
        ) from None


def _pieces_of(tokenizer: Any, sentence: str) -> list[str]:
    try:
        if hasattr(tokenizer, "tokenize"):
            return tokenizer.tokenize(sentence, add_special_tokens=False)
        ids = tokenizer.encode(sentence, add_special_tokens=False).ids
        return list(map(tokenizer.id_to_token, ids))
    except Exception as error:
        raise InputError(f"the tokenizer.json cannot encode the text ({error})") from None
