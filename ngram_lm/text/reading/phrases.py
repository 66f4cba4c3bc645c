"""Tokenises the few words of a context, a prompt or an n-gram that is looked up."""

import re
from dataclasses import replace

from ngram_lm.errors import InputError
from ngram_lm.text.reading.passage import encode_lines
from ngram_lm.text.reading.reader import Sentence, one_sentence
from ngram_lm.text.spans import ENDING
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_MARKER = re.compile("</?s>")
_MARKERS = re.compile(r"(?:</?s>\s*)+")


def phrase_row(phrase: Sentence, tokenizer: Tokenizer) -> bytes:
    """As `one_sentence`, but markers always stay as they are written."""
    is_exact = tokenizer.name == "exact"
    if not isinstance(phrase, str) or is_exact or (tokenizer.goes_by_spaces and "s>" not in phrase):
        return one_sentence(phrase, tokenizer)
    parts, start, first = [], 0, len(phrase) - len(phrase.lstrip())
    for run in _MARKERS.finditer(phrase):
        is_last = run.end() == len(phrase) or "<s>" in run[0]
        if run.start() == first or ("</s>" in run[0] and is_last):
            parts.append(_tokenized(phrase[start : run.start()].rstrip(), tokenizer))
            parts += map(str.encode, _MARKER.findall(run[0]))
            start = run.end()
    return b" ".join([*parts, _tokenized(phrase[start:], tokenizer)]) + ENDING


def _tokenized(text: str, tokenizer: Tokenizer) -> bytes:
    """Text between two edges of sentences, so that any marker in it is no edge."""
    if tokenizer.segmenter.tokens_are_words:  # Its spaces go, so its stops cannot be judged.
        tokenizer = replace(tokenizer, split_sentences=False)
    row = encode_lines([tokenizer.flatten(tokenizer.segmenter.phrase(text))])
    return tokenizer.split(row)[:-1]


def context_row(context: Sentence, tokenizer: Tokenizer) -> bytes:
    """As `phrase_row`, with a CR after each finished sentence, as if more text followed."""
    if not (tokenizer.split_sentences and isinstance(context, str)) or tokenizer.normalize:
        return phrase_row(context, tokenizer)
    rows = (phrase_row(each, tokenizer).removesuffix(ENDING) for each in _sentences_of(context))
    return b"\r".join(rows) + ENDING


def _sentences_of(text: str) -> list[str]:
    """The last one is unfinished, and may be empty."""
    from ngram_lm.text.tokenizing.sentences import mark_sentences

    marked = mark_sentences(text.replace("\r", " ").replace("\n", " ") + " The")
    return marked.removesuffix("The").removesuffix(" ").split("\r")


def phrase_tokens(phrase: Sentence, tokenizer: Tokenizer) -> list[str]:
    """Where a sentence ends inside the phrase, the markers are added."""
    row = phrase_row(phrase, tokenizer).replace(b"\r", b" </s> <s> ")
    return list(map(bytes.decode, row.replace(b"\0", b" ").split()))


def one_token(tokenizer: Tokenizer, word: str) -> str:
    """The token that a caller means by a word which the model does not have as it stands."""
    if not isinstance(word, str):
        raise InputError(f"a word must be a str, not {word!r:.40}")
    if word in ("<unk>", "<UNK>"):
        return word
    tokens = phrase_tokens(word, tokenizer)
    if tokenizer.file and tokens[1:] == [word]:  # Unknown text, after a piece for a space.
        return word
    if len(tokens) != 1:
        raise InputError(f"{word[:40]!r} is {len(tokens)} tokens, where one is needed")
    return tokens[0]
