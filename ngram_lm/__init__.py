"""N-gram language models: train, score, evaluate and compare."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ngram_lm.errors import NgramError, NgramWarning
from ngram_lm.runtime import forking
from ngram_lm.version import __version__ as __version__

if TYPE_CHECKING:
    from ngram_lm.api.classification import classify
    from ngram_lm.api.comparison import compare
    from ngram_lm.api.counts import Counts, count, load_counts
    from ngram_lm.api.decoder import Decoder
    from ngram_lm.api.indexes import CorpusIndex, index, load_index
    from ngram_lm.api.loader import load
    from ngram_lm.api.mixture import mix
    from ngram_lm.api.model import Model
    from ngram_lm.api.trainer import train
    from ngram_lm.evaluation.comparing.ranking import Comparison
    from ngram_lm.evaluation.explaining.explanation import Explanation
    from ngram_lm.evaluation.result import Evaluation
    from ngram_lm.scoring.sentence import TokenScore
    from ngram_lm.scoring.states import States
    from ngram_lm.scoring.words import WordScore

__all__ = [
    "Comparison",
    "CorpusIndex",
    "Counts",
    "Decoder",
    "Evaluation",
    "Explanation",
    "Model",
    "NgramError",
    "NgramWarning",
    "States",
    "TokenScore",
    "WordScore",
    "classify",
    "compare",
    "count",
    "index",
    "load",
    "load_counts",
    "load_index",
    "mix",
    "train",
]

# Imported on first use, so that `import ngram_lm` does not wait for numpy.
_HOMES = {
    "Comparison": "evaluation.comparing.ranking",
    "Counts": "api.counts",
    "Decoder": "api.decoder",
    "Evaluation": "evaluation.result",
    "Explanation": "evaluation.explaining.explanation",
    "CorpusIndex": "api.indexes",
    "Model": "api.model",
    "States": "scoring.states",
    "TokenScore": "scoring.sentence",
    "WordScore": "scoring.words",
    "classify": "api.classification",
    "compare": "api.comparison",
    "count": "api.counts",
    "index": "api.indexes",
    "load": "api.loader",
    "load_counts": "api.counts",
    "load_index": "api.indexes",
    "mix": "api.mixture",
    "train": "api.trainer",
}


def __getattr__(name: str) -> Any:
    if name == "information":
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    forking.wait_before_logging()
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
