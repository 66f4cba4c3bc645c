"""The steps of a token's probability, as an explanation lists them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias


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
    weight: float | None = None  # Of a part of an ensemble or a mixture.
    details: tuple["Step", ...] = ()  # How the probability is made up. They have no `log10`.

    def as_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if value not in (None, ())}
        return fields | ({"details": [x.as_dict() for x in self.details]} if self.details else {})


class Place(NamedTuple):
    """A token that is to be explained."""

    number: int  # Among the tokens that were scored.
    position: int
    token: str
    words: list[str]  # It and the words before it, as many as an n-gram has.

    def part(self, name: str, probability: float, weight: float) -> Step:
        return Step(self.position, self.token, "", name, None, probability, weight=weight)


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


StepsOf: TypeAlias = Callable[[Trace], list[Step]]
