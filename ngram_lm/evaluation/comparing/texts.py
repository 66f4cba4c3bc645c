"""The training text and the test text of a comparison."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import EOS
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, read
from ngram_lm.text.spans import Spans
from ngram_lm.training.counting.corpus import Corpus, set_aside
from ngram_lm.training.counting.held_out import blocks_to_set_aside
from ngram_lm.training.counting.word_choice import WordChoice
from ngram_lm.training.gathering import (
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)

_MOST_HELD_OUT = 1_000_000


class Texts(NamedTuple):
    corpus: Corpus
    test: list[tuple[Passage, Spans]]  # Tokenised once for all the models.


def read_both(corpus: Text, test: Text, counting: TrainOptions, workspace: Workspace) -> Texts:
    training = read_text(counting, corpus, workspace)
    passages = read(test, counting.text)
    return Texts(training, [(each, each.spans(training.tokenizer)) for each in passages])


def hold_out(text: Text, counting: TrainOptions, workspace: Workspace) -> Texts:
    """Words that occur only in the held-out blocks are unknown, as they would be in new text."""
    corpus = read_text(replace(counting, min_count=None, max_vocab=None), text, workspace)
    blocks = blocks_to_set_aside(corpus.tokens, min(len(corpus.tokens) // 10, _MOST_HELD_OUT))
    if not 0 < sum(block.stop - block.start for block in blocks) < len(corpus.tokens) / 2:
        raise InputError(
            f"the corpus has too few lines to hold some out; give a text with {option('test')}"
        )
    fewest = 0 if counting.vocab is not None else counting.min_count
    rest, held_out = set_aside(corpus, blocks, WordChoice(None, fewest, counting.max_vocab))
    if counting.vocab is not None and counting.cache:  # A cache would learn a written `<unk>`.
        held_out = held_out.replace(b"<unk>", b"<unlisted>")
    return Texts(rest, [(Passage(held_out, held_out, is_tokenized=True), Spans.of(held_out))])


def beginning(corpus: Corpus, share: float) -> Corpus:
    """The fewest first sentences that have this share of the tokens, in the same vocabulary."""
    if share == 1:
        return corpus
    tokens = corpus.tokens[:]
    last = max(round(share * len(tokens)) - 1, 0)
    end = last + int(np.argmax(tokens[last:] == EOS)) + 1
    return corpus.with_tokens(tokens[:end])
