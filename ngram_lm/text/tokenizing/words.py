"""The `words` tokenizer: NLTK's, with our own treatment of full stops, quotes and markers."""

import re

import regex

from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.abbreviations import WORD, is_abbreviation
from ngram_lm.text.tokenizing.rewriting import rewrite
from ngram_lm.text.tokenizing.segmenter import Segmenter

_ASCII_FORMS = str.maketrans(
    dict.fromkeys("“”„‟«»", '"')
    | dict.fromkeys("‘’‚‛‹›", "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013", "-")
    | dict.fromkeys("—\u2015", "--")
    | {"…": "...", "\0": " "}
)

# A word is matched even without a stop, so that no search starts again from inside it.
_STOPS = re.compile(rf"({WORD})(\.(?!\.))?|\.{{2,}}|\.(?!\d)")

# Tokens that NLTK would rewrite, take apart or overlook.
_OWN_TOKENS = re.compile("<unk>|<UNK>|</?s>|''|\"")

# The stops, commas, brackets and quotation marks of all scripts; NLTK knows only those of ASCII.
# Other punctuation may be part of a word. As in ASCII, a comma or a point may be part of a number.
OTHER_PUNCTUATION = regex.compile(
    r"""(?x) (?! \p{ASCII} | (?<=\d) [，．：،] \d | (?<=\p{LC}) ． \p{LC} )
    (?: [\p{Terminal_Punctuation}\p{Ps}\p{Pe}\p{Pi}\p{Pf}¿¡] | ·(?!\w) )"""
)

# Once the stops are settled, every rule of NLTK's needs one of these to match.
_NLTK_TRIGGERS = re.compile(r"[^\w.-]|--|cannot|gimme|gonna|gotta|lemme|wanna", re.IGNORECASE)

_PIECES_PER_CALL = 2000  # NLTK puts a time limit on each of its regular expressions.
_MAX_CACHED_CHUNKS = 200_000
_MAX_CACHED_LENGTH = 40
_cache: dict[str, str] = {}


class Words(Segmenter):
    needs_capitals = uses_nltk = True

    def split(self, text: bytes) -> bytes:
        return rewrite(Spans.of(text), split_words)


def split_words(chunks: list[str]) -> list[str]:
    """Return the tokens of each chunk of text, joined by single spaces.

    The result for one chunk does not depend on the others.
    """
    cached = [_cache.get(chunk) for chunk in chunks]
    fresh = _tokenize([chunk for chunk, hit in zip(chunks, cached, strict=True) if hit is None])
    _remember(fresh)
    return [fresh[chunk] if hit is None else hit for chunk, hit in zip(chunks, cached, strict=True)]


def _remember(tokenized: dict[str, str]) -> None:
    for chunk, tokens in tokenized.items():
        if len(_cache) >= _MAX_CACHED_CHUNKS:
            _cache.clear()
        if len(chunk) <= _MAX_CACHED_LENGTH:
            _cache[chunk] = tokens


def _tokenize(chunks: list[str]) -> dict[str, str]:
    pieces = {chunk: _pieces(chunk) for chunk in chunks}
    distinct = {piece for of_chunk in pieces.values() for piece in of_chunk}
    pending = [piece for piece in distinct if _needs_nltk(piece)]
    tokens: dict[str, str] = {}
    for start in range(0, len(pending), _PIECES_PER_CALL):
        batch = pending[start : start + _PIECES_PER_CALL]
        tokens.update(zip(batch, _ask_nltk(batch), strict=True))
    return {
        chunk: " ".join([tokens.get(piece, piece) for piece in of_chunk])
        for chunk, of_chunk in pieces.items()
    }


def _pieces(chunk: str) -> list[str]:
    """Cut a chunk at its full stops, double quotes, markers and punctuation beyond ASCII."""
    if chunk.isalnum():
        return [chunk]
    if not chunk.isascii() or "\0" in chunk:
        chunk = OTHER_PUNCTUATION.sub(r" \g<0> ", chunk.translate(_ASCII_FORMS))
    if "." in chunk:
        chunk = _STOPS.sub(_detach_stops, chunk)
    return _OWN_TOKENS.sub(lambda token: f" {token[0]} ", chunk).split()


def _detach_stops(match: re.Match[str]) -> str:
    word, stop = match.groups()
    if not word:
        return f" {match[0]} "
    return f"{word} . " if stop and not is_abbreviation(word) else match[0]


def _needs_nltk(piece: str) -> bool:
    return len(piece) > 1 and bool(_NLTK_TRIGGERS.search(piece)) and not _OWN_TOKENS.match(piece)


def _ask_nltk(pieces: list[str]) -> list[str]:
    """Tokenise many pieces in one call.

    A NUL token on both sides of each keeps them apart, and out of reach of NLTK's rules for the
    start and the end of a sentence.
    """
    from ngram_lm.text.tokenizing.nltk_modules import destructive

    tokens = destructive.NLTKWordTokenizer().tokenize(" \0 ".join(["", *pieces, ""]))
    return [piece.strip() for piece in " ".join(tokens).split("\0")[1:-1]]
