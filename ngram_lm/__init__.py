"""N-gram language models: train, score, evaluate and compare."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ngram_lm import forking  # noqa: F401
from ngram_lm.errors import NgramError, NgramWarning

if TYPE_CHECKING:
    from ngram_lm.comparing.ranking import Comparison
    from ngram_lm.comparison import compare
    from ngram_lm.counts import Counts, count, load_counts
    from ngram_lm.evaluating.evaluation import Evaluation
    from ngram_lm.explaining.explanation import Explanation
    from ngram_lm.loader import load
    from ngram_lm.mixture import mix
    from ngram_lm.model import Model
    from ngram_lm.querying.sentence import TokenScore
    from ngram_lm.querying.states import States
    from ngram_lm.querying.words import WordScore
    from ngram_lm.trainer import train

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "Counts",
    "Evaluation",
    "Explanation",
    "Model",
    "NgramError",
    "NgramWarning",
    "States",
    "TokenScore",
    "WordScore",
    "compare",
    "count",
    "load",
    "load_counts",
    "mix",
    "train",
]

# Imported on first use, so that `import ngram_lm` does not wait for numpy.
_HOMES = {
    "Comparison": "comparing.ranking",
    "Counts": "counts",
    "Evaluation": "evaluating.evaluation",
    "Explanation": "explaining.explanation",
    "Model": "model",
    "States": "querying.states",
    "TokenScore": "querying.sentence",
    "WordScore": "querying.words",
    "compare": "comparison",
    "count": "counts",
    "load": "loader",
    "load_counts": "counts",
    "mix": "mixture",
    "train": "trainer",
}


def __getattr__(name: str) -> Any:
    if name == "information":
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
