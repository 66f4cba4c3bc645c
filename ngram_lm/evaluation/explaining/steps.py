"""The steps of each token's probability, read from the model's tables.

The back-off rule is not repeated here. The model is asked for each token's probability after its
whole context, then after one word less, and so on, and for the weights of those contexts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.scoring.matching import match_sentences
from ngram_lm.scoring.passages import Scored, Scorer
from ngram_lm.scoring.stepping import advance, log10_backoffs, states_before
from ngram_lm.text.lexicon import BOS, EOS, UNK

_MARKERS = {UNK: "<unk>", BOS: "<s>", EOS: "</s>"}


@dataclass(frozen=True)
class Step:
    """A row of an explanation. What does not apply to it is None."""

    position: int  # Of the token, from 1.
    token: str  # As the text has it.
    ngram: str  # What was looked up: the token and its context, with `<unk>` for unknown words.
    step: str
    log10: float | None  # The step's term in the token's score.
    probability: float  # Of the token after this n-gram's context.
    count: int | None = None
    context_count: int | None = None
    adjusted_count: int | None = None  # Kneser-Ney's, which take the place of the two above.
    adjusted_context_count: int | None = None
    kept: float | None = None  # probability = kept + passed_on * the next lower probability
    passed_on: float | None = None
    weight: float | None = None  # Of a part of an ensemble.
    details: tuple["Step", ...] = ()  # How the probability is made up. They have no `log10`.

    def as_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if value not in (None, ())}
        return fields | ({"details": [x.as_dict() for x in self.details]} if self.details else {})


class Trace(NamedTuple):
    """What the model says about one token. The lists go by the order of the n-gram, from 1."""

    position: int
    token: str
    words: list[str]  # The longest n-gram that was looked for.
    order: int  # Of the longest that is listed.
    log10_probs: list[float]
    log10_backoffs: list[float]  # Of each n-gram's context.

    def row(self, order: int, step: str, log10: float | None = None) -> Step:
        ngram, probability = " ".join(self.words[-order:]), 10 ** self.log10_probs[order - 1]
        return Step(self.position, self.token, ngram, step, log10, probability)

    def steps(self) -> list[Step]:
        """Longest context first."""
        unlisted = range(len(self.words), self.order, -1)
        steps = [self.row(order, "backoff", self.log10_backoffs[order - 1]) for order in unlisted]
        return [*steps, self.row(self.order, "listed", self.log10_probs[self.order - 1])]


def traces(scorer: Scorer, scored: Scored, span: slice) -> Iterator[Trace]:
    """For the predicted tokens in a span of `scored.framed.tokens` that begins a row."""
    storage, bos = scorer.storage.word_model, scorer.settings.bos
    lookups, order = storage.lookups, storage.order
    tokens, origins = scored.framed.tokens[span], scored.framed.origins[span]
    if not len(tokens):
        return
    states = np.concatenate(list(states_before(lookups, tokens, bos)))
    shortened = (states * (np.arange(order - 1) < length) for length in range(order))
    log10_probs = np.transpose([advance(lookups, each, tokens)[0] for each in shortened])
    backoffs = np.pad(log10_backoffs(lookups, states), ((0, 0), (1, 0)))
    if max(log10_probs.max(), backoffs.max()) > 100:
        raise scorer.storage.damaged("a context has a back-off weight of over 10^100")
    columns = match_sentences(lookups, tokens, bos).orders, log10_probs, backoffs
    rows = zip(
        tokens.tolist(), origins.tolist(), scored.predicted[span], *map(np.ndarray.tolist, columns)
    )
    written, position, words = scorer.settings.tokenizer.segmenter.written, 0, list[str]()
    for word, origin, is_predicted, *figures in rows:
        if word == BOS:
            words = ["<s>"] * bos
        elif is_predicted:
            token = "</s>" if word == EOS else scored.spans.token(origin)
            position, words = position + 1, [*words, _MARKERS.get(word, token)][-order:]
            yield Trace(position, written(token), words, *figures)
