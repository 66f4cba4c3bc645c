"""Finds out whether a tokenizer still gives the words that a model has."""

import re
from dataclasses import replace

from ngram_lm.errors import InputError, option, warn
from ngram_lm.text.lexicon import EOS, SPECIAL_WORDS
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.markers import detach_markers, has_markers
from ngram_lm.text.tokenizing.revisions import RULES
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.tokenizing.unicode import lower
from ngram_lm.text.vocabulary import Vocabulary

_SAMPLE_WORDS = 1000
_MOST_UNREACHABLE = 0.9


def warn_if_outdated(stored: Tokenizer, words: bytes, name: str) -> None:
    """For a saved model that has just been opened, and its words with LF after each."""
    if cause := _change_since_training(stored, words):
        warn(f"{name} was trained when {cause}; some text now gets other tokens, so train it again")


def warn_of_lost_options(tokenizer: Tokenizer, words: Vocabulary, form: str) -> None:
    """ARPA and KenLM's files have no text options, and decoders take their words as they are."""
    if tokenizer not in (Tokenizer(), Tokenizer.fitting(words.lines)):
        warn(f"{form} cannot store text options; repeat {tokenizer.flags} to use this model")
    if tokenizer.changed_corpus:
        warn(
            "Unicode normalisation changed or split some tokens of the corpus, so a decoder that"
            " reads this file will not find them; to keep them, train with"
            f" {option(tokenizer='exact')}"
        )


def refuse_unreachable(tokenizer: Tokenizer, vocabulary: Vocabulary) -> None:
    """For options that are not a model's own. Most leave numbers and punctuation alone."""
    step = len(vocabulary) // _SAMPLE_WORDS + 1
    chosen = Spans.of_lines(vocabulary.lines)[EOS + 1 :: step]
    words = [word for word in map(chosen.token, range(len(chosen))) if re.search(r"[^\W\d]", word)]
    lost = _unreachable(tokenizer, words)
    if len(lost) > _MOST_UNREACHABLE * len(words):
        raise InputError(
            f"under {tokenizer.flags}, no text gives the model's words, such as"
            f" {lost[len(lost) // 2][:40]!r}, so nearly every word would be unknown; use the text"
            " options that the model was trained with"
        )


def _unreachable(tokenizer: Tokenizer, words: list[str]) -> list[str]:
    if tokenizer.segmenter.vocabulary:
        pieces = set(tokenizer.segmenter.vocabulary.decode().split("\n"))
        return [word for word in words if word not in pieces]
    lines = "".join(f"{word}\n" for word in words).encode()
    tokens = replace(tokenizer, split_sentences=False).split(lines).decode().split("\n")
    return [word for word, token in zip(words, tokens) if token.strip(" ") != word]


def _change_since_training(tokenizer: Tokenizer, words: bytes) -> str | None:
    revision = tokenizer.revision
    if revision is None:
        return None
    if tokenizer.uses_nltk and revision.had_other_nltk():
        return f"NLTK had the rules of its version {revision.nltk}"
    if revision.rules == 1:
        return _change_since_first_rules(tokenizer, words.removeprefix(SPECIAL_WORDS))
    return None if revision.rules == RULES else "ngram-lm had newer rules than this version"


def _change_since_first_rules(tokenizer: Tokenizer, words: bytes) -> str | None:
    """Each change leaves its trace in the words of the models that it affects."""
    if tokenizer.lowercase and lower(text := words.decode(errors="replace")) != text:
        return "lowercasing left token lists alone, and gave İ a second dot"
    if tokenizer.name == "whitespace" and has_markers(words) and detach_markers(words) != words:
        return "<s> and </s> could stick to a word"
    if tokenizer.name == "words" and b"<\n" in words and re.search(b"\n(UNK|unk)\n", words):
        return "<UNK> was three tokens"
    if not tokenizer.uses_nltk or words.isascii():
        return None

    import regex

    from ngram_lm.text.tokenizing.words import OTHER_PUNCTUATION

    text = words.decode(errors="replace")
    if tokenizer.split_sentences and regex.search(r"(?![.?!。！？])\p{Sentence_Terminal}", text):
        return "only Latin and Chinese stops ended a sentence"
    longer = "\n".join(word for word in text.split("\n") if len(word) > 1 and not word.isascii())
    if tokenizer.name == "words" and OTHER_PUNCTUATION.search(longer):
        return "the punctuation of other scripts stuck to words"
    return None
