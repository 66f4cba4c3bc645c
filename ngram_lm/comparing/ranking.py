"""What `compare` returns, and how it reads as text."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, overload

from ngram_lm.evaluator import Evaluation
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.reader import Text, given_paths
from ngram_lm.smoothing import smoother_for
from ngram_lm.trainer import CountOptions

SIGNIFICANCE = 0.05
HEADINGS = (
    "smoothing",
    "order",
    "ppl (no OOV)",
    "perplexity",
    "95% interval",
    "bits/token",
    "OOV",
    "n-grams",
    "seconds",
    "gap to best",
)


@dataclass(frozen=True)
class Result(Evaluation):
    smoothing: str
    order: int
    ngrams: int  # Of all orders.
    bytes: int  # Of the .nglm file.
    seconds: float  # To smooth, pack and score. Reading and counting are shared.
    p_value: float  # Of the gap to the best.
    matched_orders: list[int]  # For each order from 1, the known tokens that it matched.

    def as_dict(self) -> dict[str, Any]:
        return {"smoothing": self.smoothing, "order": self.order, **super().as_dict()}


@dataclass(frozen=True, repr=False)
class Comparison(Sequence[Result]):
    """The results, best first by perplexity without OOV words."""

    results: list[Result]
    train_command: str  # Builds the best model.
    notes: list[str]

    @property
    def best(self) -> Result:
        return self.results[0]

    def __len__(self) -> int:
        return len(self.results)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        return self.results[index]

    def as_dict(self) -> dict[str, Any]:
        return {"results": [result.as_dict() for result in self.results]}

    def rows(self) -> Iterator[tuple[str, ...]]:
        """The cells under HEADINGS, as people read them."""
        for result in self.results:
            gap = "significant" if result.p_value < SIGNIFICANCE else "not significant"
            gap = gap if result.sentences > 1 else "too little text to tell"
            low, high = result.perplexity_interval
            yield (
                result.smoothing,
                str(result.order),
                f"{result.perplexity_excluding_oov:,.2f}",
                f"{result.perplexity:,.2f}",
                f"{low:,.1f} to {high:,.1f}"
                if math.isfinite(high)
                else f"{result.zero_probability:,} zeros",
                f"{result.entropy:.3f}",
                f"{result.oov / result.tokens:.1%}",
                f"{result.ngrams:,}",
                f"{result.seconds:.2f}",
                "best" if result is self.best else gap,
            )

    def __repr__(self) -> str:
        rows = [HEADINGS, *self.rows()]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), gap])
            for name, *figures, gap in rows
        ]
        return "\n".join([*lines, "", *self.notes, f"To build the best: {self.train_command}"])

    def _repr_html_(self) -> str:
        from ngram_lm.reports.comparison import comparison_table

        return comparison_table(self)

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        from ngram_lm.reports.comparison import comparison_page

        return comparison_page(self)


def train_command(corpus: Text, counting: CountOptions, best: Result) -> str:
    """The command as a shell takes it. Text that is not in files appears as a placeholder."""

    def names(text: Text, placeholder: str) -> list[str]:
        paths = [str(path) for path in given_paths(text) or [Path(placeholder)]]
        return [f"./{path}" if path.startswith("-") and path != "-" else path for path in paths]

    words = ["ngram-lm", "train", *names(corpus, "CORPUS"), "-o", "model.nglm"]
    words += ["--order", str(best.order), "--smoothing", best.smoothing]
    values: dict[str, Any] = {
        "prune": any(counting.thresholds) and ",".join(map(str, counting.thresholds[: best.order])),
        "dev": counting.dev
        and smoother_for(best.smoothing).fits_on_held_out
        and names(counting.dev, "DEV")[0],
        "vocab": counting.vocab and names(counting.vocab, "VOCAB")[0],
        "min_count": counting.min_count,
        "max_vocab": counting.max_vocab,
    }
    for option in fields(TextOptions):
        value = getattr(counting.text, option.name)
        values[option.name] = value != option.default and value
    for name, value in values.items():
        if value:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return shlex.join(words + ["--no-ids"] * (counting.text.ids is False))
