"""Makes an unknown word pay for its spelling: P(word | h) = p(<unk> | h) S(word).

S is a modified Kneser-Ney 5-gram of bytes, trained on the model's own words, each once. With it a
model gives a probability to every string, so models with different vocabularies can be compared.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ngram_lm.runtime.kernels import F64, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back
from ngram_lm.runtime.tasks.columns import spans as in_steps
from ngram_lm.scoring.compiled import NO_WORD, CompiledModel, Rules, Scores, TokenRun
from ngram_lm.scoring.kinds import language_model
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.storage.base import Storage
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.spans import Spans

_STEP = 1 << 16  # Tokens in one call.
_spelling_models: "WeakKeyDictionary[Storage, LanguageModel]" = WeakKeyDictionary()


def spelling_model(storage: Storage) -> LanguageModel:
    """The model of bytes. A byte's id is its value plus `EOS + 1`."""
    if storage not in _spelling_models:
        from ngram_lm.training.spelling import train_spelling

        _spelling_models[storage] = language_model(train_spelling(storage.vocabulary))
    return _spelling_models[storage]


def spell_unknown_words(
    spelling: CompiledModel, spans: Spans, tokens: U32, origins: U32, log10_probs: F64
) -> None:
    words = spans.text, spans.starts, spans.ends
    for step in in_steps(len(tokens), _STEP):
        _add_spellings(spelling, *words, tokens[step], origins[step], log10_probs[step])


@routine
def add_spellings(
    spelling: CompiledModel,
    text: Any,
    starts: U32,
    ends: U32,
    tokens: U32,
    origins: U32,
    log10_probs: F64,
) -> None:
    """Adds log10 S(word) to each unknown word. They are scored together, each as a sentence."""
    size = 0
    for i in range(len(tokens)):
        if tokens[i] == UNK:
            size += int(ends[origins[i]]) - int(starts[origins[i]]) + 2
    if not size:
        return
    memory, size = borrow(4 * size), 0
    room = len(memory) // 4
    terms, letters = memory[: 2 * room].view(np.float64), memory[2 * room : 3 * room]
    for i in range(len(tokens)):
        if tokens[i] == UNK:
            letters[size] = BOS
            for at in range(starts[origins[i]], ends[origins[i]]):
                size += 1
                letters[size] = text[at] + EOS + 1
            letters[size + 1], size = EOS, size + 2
    run = TokenRun(letters, memory[:0].view(np.uint8), 0, Rules(EOS, NO_WORD, -np.inf))
    spelling.score(run, Scores(terms, memory[3 * room :], terms[:0]))
    at = 0
    for i in range(len(tokens)):
        if tokens[i] == UNK:
            total = 0.0
            while letters[at] != EOS:
                at += 1
                total += terms[at]
            log10_probs[i], at = log10_probs[i] + total, at + 1
    give_back(memory)


@kernel
def _add_spellings(
    spelling: CompiledModel,
    text: bytes,
    starts: U32,
    ends: U32,
    tokens: U32,
    origins: U32,
    log10_probs: Out[F64],
) -> None:
    add_spellings(spelling, text, starts, ends, tokens, origins, log10_probs)
