"""N-gram language models: train, score, evaluate and compare."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ngram_lm.errors import NgramError, NgramWarning

if TYPE_CHECKING:
    from ngram_lm.comparison import Comparison, compare
    from ngram_lm.counts import Counts, count
    from ngram_lm.evaluator import Evaluation
    from ngram_lm.mixture import mix
    from ngram_lm.model import Model, load
    from ngram_lm.scorer import TokenScore
    from ngram_lm.trainer import train

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Counts",
    "Evaluation",
    "Model",
    "NgramError",
    "NgramWarning",
    "TokenScore",
    "compare",
    "count",
    "load",
    "mix",
    "train",
]

# Imported on first use, so that `import ngram_lm` does not wait for numpy.
_HOMES = {
    "Comparison": "comparison",
    "Counts": "counts",
    "Evaluation": "evaluator",
    "Model": "model",
    "TokenScore": "scorer",
    "compare": "comparison",
    "count": "counts",
    "load": "model",
    "mix": "mixture",
    "train": "trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
