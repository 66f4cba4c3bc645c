"""Shows a probability as the textbook's sum, for a model that was given a weight for each order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ngram_lm.evaluation.explaining.counted import ROUNDING, Counted, uniform_probability
from ngram_lm.scoring.steps import Step, Trace
from ngram_lm.storage.base import Storage


@dataclass(frozen=True)
class WeightedSum:
    """Undoes the recursion p(w|h) = (1 - b) f(w|h) + b p(w|h'), where b is the back-off weight."""

    storage: Storage
    weights: tuple[float, ...]
    counted: Counted | None

    def steps(self, trace: Trace) -> list[Step]:
        longest = len(trace.words)
        total = trace.row(longest, "sum", trace.log10_probs[longest - 1])
        return [replace(total, details=tuple(x for x in self._terms(trace) if x.weight))]

    def _terms(self, trace: Trace) -> Iterator[Step]:
        has_uniform, weights = len(self.weights) > self.storage.order, self.weights
        to_uniform = weights[0] / sum(weights[:2]) if has_uniform and weights[0] else 0
        backoffs = [to_uniform, *(10**each for each in trace.log10_backoffs[1:])]
        probs = [uniform_probability(self.storage), *(10**each for each in trace.log10_probs)]
        left = 1.0  # The weight of the orders that are still to come.
        for order in range(len(trace.words), 0, -1):
            backoff = backoffs[order - 1]
            kept = probs[order] - backoff * probs[order - 1]
            is_seen = order <= trace.order and backoff < 1 and kept > ROUNDING * probs[order]
            frequency = kept / (1 - backoff) if is_seen else 0.0
            term = replace(
                trace.row(order, "term"), probability=frequency, weight=left * (1 - backoff)
            )
            yield self.counted.with_counts(term, trace, order) if self.counted else term
            left *= backoff
        yield Step(trace.position, trace.token, "", "uniform", None, probs[0], weight=left)
