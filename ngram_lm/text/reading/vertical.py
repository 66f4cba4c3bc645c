"""Takes the sentences out of CoNLL-U, and out of other files with a word on each line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.text.reading.files import Lines
from ngram_lm.text.reading.passage import Passage

_NO_WORD = re.compile(rb"\d+[-.]\d+")  # A token that several words make up, or an empty node.
_MARKUP = re.compile(rb"# [\w .-]+ = .*|-DOCSTART-(\s.*)?|</?(?!(?i:unk)>)[a-zA-Z]\w*( [^\t]*)?/?>")


@dataclass
class _Sentence:
    line: int = 0  # Of its first word.
    words: list[bytes] = field(default_factory=list)
    original: bytearray = field(default_factory=bytearray)


def vertical_passages(blocks: Iterable[Lines], name: str, form: str) -> Iterator[Passage]:
    """A row is a sentence, with spaces between its words. Its original is all of its lines."""
    word_of = _conllu_word if form == "conllu" else _first_column
    sentence, starts = _Sentence(), [0]

    def passage(rows: list[_Sentence]) -> Passage:
        text = b"".join([b" ".join(row.words) + b"\n" for row in rows])
        originals, lines = [bytes(row.original) for row in rows], [row.line for row in rows]
        return Passage(text, originals, name, lines, document_starts=starts, input_format=form)

    for block in blocks:
        finished = []
        for number, original in zip(block.numbers, block.original.splitlines(True)):
            line = original.strip()
            if line or sentence.words:
                sentence.original += original
            if line in (b"", b"</s>") and sentence.words:
                finished.append(sentence)
                sentence = _Sentence()
            elif line and (word := word_of(line, len(sentence.words) + 1, name, number)):
                sentence.line = sentence.line or number
                sentence.words.append(word)
        fix = "put a blank line after each sentence"
        require_within(MAX_LINE_BYTES, len(sentence.original), f"{name}: a sentence's size", fix)
        if finished:
            yield passage(finished)
            starts = []
    if sentence.words:
        sentence.original += b"\r\n" if sentence.original.endswith(b"\r\n") else b"\n"
        yield passage([sentence])


def _cells(line: bytes) -> list[bytes]:
    return line.split(b"\t" if b"\t" in line else None, 2)


def _first_column(line: bytes, position: int, name: str, number: int) -> bytes | None:
    return None if _MARKUP.fullmatch(line) else _cells(line)[0]


def _conllu_word(line: bytes, position: int, name: str, number: int) -> bytes | None:
    index, *rest = _cells(line)
    if index == b"%d" % position and rest and rest[0]:
        return rest[0]
    if line.startswith(b"#") or _NO_WORD.fullmatch(index):
        return None
    raise InputError(
        f"{name}, line {number}: in CoNLL-U, this line would start with {position}, a tab and a"
        f" word. If the file has another format, name it with {option('input_format')}"
    )
