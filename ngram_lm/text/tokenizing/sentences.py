"""Sentence boundaries, by NLTK's Punkt with a list of abbreviations.

Punkt is slow, but it judges a stop only by the word on either side, and untrained it tells few
kinds of word apart. So one regular expression finds the stops, each neighbour is replaced by a
stand-in for its kind, and Punkt is asked once about each of the few contexts that result.
"""

import re
from functools import cache

from ngram_lm.text.tokenizing.abbreviations import (
    ABBREVIATIONS,
    BEFORE_NUMBERS,
    PREFIXES,
    WORD,
    is_abbreviation,
)
from ngram_lm.text.tokenizing.unicode import OTHER_SPACES, characters_of

_STOP = characters_of(r"\p{Sentence_Terminal}")
# `re` tests characters above U+FFFF one by one, so the search has one range for all of those.
_MAYBE_STOP = re.sub("[\U00010000-\U0010ffff]+", "\U00010000-\U0010ffff", _STOP)
_SPACE = rf"\0\t\v\f\x20{OTHER_SPACES}"
_CLOSER = r"\"')\]}’”»›」』）》】"
_GERMAN_CLOSER = r"‘“«‹"  # Elsewhere these open a quotation.
_DASHES = ("--", "—", "\u2015")
_CONTINUATION = re.compile(rf"</?s>|[,;:，；：、،؛{_STOP}]")
_REACH = 16  # Characters read on either side of a stop; every abbreviation is shorter.

# All but the first character is optional, so no run of punctuation is searched twice.
_ENDING = re.compile(
    rf"""
    (?P<stops> [{_MAYBE_STOP}] (?<=[{_STOP}]) (?: [{_STOP}{_SPACE}]* [{_STOP}] )? )
    (?P<closers>
        [{_CLOSER}_]*
        (?: [{_CLOSER}{_SPACE}—\u2015-]* (?![^\r\n])  # all that is left of the line
          | [{_GERMAN_CLOSER}]+ (?![^{_SPACE}\r\n])
          | [{_SPACE}]+ [{_CLOSER}]+ (?![^{_SPACE}\r\n])  # in tokenised text
        )?
    )
    (?P<gap> [{_SPACE}]* )
    (?= (?P<following> [^{_SPACE}\r\n]{{0,{_REACH}}} ) )
    """,
    re.VERBOSE,
)
_ASCII_STOPS = re.compile(rf"[.?!{_SPACE}]+")  # Only these also stand in abbreviations.
_WORD = re.compile(WORD)

# With a capital, these words start a sentence even after an abbreviation or an ellipsis.
_STARTER = re.compile(
    r"(?:A|After|An|And|As|At|But|For|He|Her|His|How|However|I|If|In|It|My|Now|Our|She|That|The"
    r"|Their|Then|There|These|They|This|We|What|When|Why|Yet|You)(?![\w.])"
)


def mark_sentences(text: str) -> str:
    """Return `text` with a carriage return for the white space between the sentences of a line."""
    return _ENDING.sub(_mark, text)


def _mark(ending: re.Match[str]) -> str:
    return f"{ending['stops']}{ending['closers']}\r" if _ends_sentence(ending) else ending[0]


def _ends_sentence(ending: re.Match[str]) -> bool:
    stops, closers, gap, following = ending.groups()
    if not following or _CONTINUATION.match(following):
        return False
    if not stops.isascii() and not _ASCII_STOPS.fullmatch(stops):
        is_western = following[0].isdigit() or following[0].lower() != following[0].upper()
        return not (stops == "．" and not gap and is_western)  # As in ３．１４ and Ｏ．Ｋ.
    if not gap and not (closers and following.startswith(_DASHES)):
        return False
    after = _stand_in_after(following)
    if "?" in stops or "!" in stops:
        speech_tag = closers and after == "word"  # "Why?" she asked.
        return not speech_tag and _ask_punkt(f"word! {after}")
    if stops != ".":
        return _ask_punkt(f"word... {after}")
    before = _word_before(ending.string, ending.start())
    return before not in PREFIXES and _ask_punkt(f"{_stand_in_before(before)}. {after}")


def _word_before(text: str, stop: int) -> str:
    """The word that ends at `stop`, in lower case. The pattern also fits a word read backwards."""
    word = _WORD.match(text[max(stop - _REACH, 0) : stop][::-1])
    return word[0][::-1].lower() if word else ""


def _stand_in_before(word: str) -> str:
    if word in ABBREVIATIONS or word in BEFORE_NUMBERS:
        return word
    if word == "a" or is_abbreviation(word):  # Initials, which Punkt's list cannot hold.
        return "etc"
    return "1" if word.isdigit() else "word"


def _stand_in_after(following: str) -> str:
    word = _WORD.search(following)
    if not word:
        return "Word"
    if _STARTER.match(following, word.start()):
        return "The"
    first = word[0][0]
    return "1" if first.isdigit() else "word" if first.islower() else "Word"


@cache
def _ask_punkt(context: str) -> bool:
    from ngram_lm.text.tokenizing.nltk_modules import punkt

    parameters = punkt.PunktParameters()
    parameters.abbrev_types.update(ABBREVIATIONS)
    parameters.collocations.update((word, "##number##") for word in BEFORE_NUMBERS)
    parameters.sent_starters.add("the")
    return bool(punkt.PunktSentenceTokenizer(parameters).text_contains_sentbreak(context))
