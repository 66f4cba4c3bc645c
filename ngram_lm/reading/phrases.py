"""Tokenises the few words of a context, a prompt or an n-gram that is looked up."""

import re
from dataclasses import replace

from ngram_lm.reading.reader import Sentence, one_sentence
from ngram_lm.text.spans import ENDING
from ngram_lm.tokenizing.tokenizer import Tokenizer

_MARKERS = re.compile(r"(\s*<s>\s*)?(.*?)(</s>\s*)?", re.DOTALL)
_BARE_END = re.compile(rb"(?<!\S)</s> +(?! |<s>)")  # As in a list of scored tokens.


def phrase_row(phrase: Sentence, tokenizer: Tokenizer) -> bytes:
    """As `one_sentence`, but markers always stay as they are written."""
    if not isinstance(phrase, str) or (tokenizer.goes_by_spaces and "s>" not in phrase):
        return one_sentence(phrase, tokenizer)
    opening, middle, closing = _MARKERS.fullmatch(phrase).groups()  # type: ignore[union-attr]
    middle = tokenizer.segmenter.phrase(middle.rstrip() if closing else middle)
    if tokenizer.segmenter.tokens_are_words:  # Its spaces are gone, so its stops cannot be judged.
        tokenizer = replace(tokenizer, split_sentences=False)
    row = one_sentence(middle, tokenizer).removesuffix(ENDING)
    return b"<s> " * bool(opening) + row + b" </s>" * bool(closing) + ENDING


def context_row(context: Sentence, tokenizer: Tokenizer) -> bytes:
    """As `phrase_row`, with a CR after each finished sentence, as if more text followed."""
    if not tokenizer.split_sentences:
        return phrase_row(context, tokenizer)
    sentences = (
        _sentences_of(context)
        if isinstance(context, str) and not tokenizer.normalize
        else [context]
    )
    row = b"\r".join(phrase_row(each, tokenizer).removesuffix(ENDING) for each in sentences)
    return _BARE_END.sub(b"</s> <s> ", row) + ENDING


def _sentences_of(text: str) -> list[str]:
    """The last one is unfinished, and may be empty."""
    from ngram_lm.tokenizing.sentences import mark_sentences

    marked = mark_sentences(text.replace("\r", " ").replace("\n", " ") + " The")
    return marked.removesuffix("The").removesuffix(" ").split("\r")


def phrase_tokens(phrase: Sentence, tokenizer: Tokenizer) -> list[str]:
    """Where a sentence ends inside the phrase, the markers are added."""
    row = phrase_row(phrase, tokenizer).replace(b"\r", b" </s> <s> ")
    return list(map(bytes.decode, row.replace(b"\0", b" ").split()))
