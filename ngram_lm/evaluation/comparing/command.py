"""The `train` command that builds a comparison's best model."""

import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text, given_paths
from ngram_lm.training.counting.options import CountOptions
from ngram_lm.training.smoothing import smoother_for


def train_command(corpus: Text, counting: CountOptions, smoothing: str, order: int) -> str:
    """As a shell takes it. Text that is not in files appears as a placeholder."""
    words = ["ngram-lm", "train", *_names(corpus, "CORPUS"), "-o", "model.nglm"]
    is_fitted = counting.ensemble_flag or smoother_for(smoothing).fits_on_held_out
    uses_dev = counting.dev is not None and is_fitted
    values: dict[str, Any] = {
        "order": order,
        "smoothing": smoothing,
        "classes": counting.classes,
        "cache": counting.cache,
        "prune": any(counting.thresholds) and ",".join(map(str, counting.thresholds[:order])),
        "dev": uses_dev and _names(counting.dev, "DEV")[0],
        "vocab": counting.vocab is not None and _names(counting.vocab, "VOCAB")[0],
        "vocab_format": counting.vocab_format,
        "min_count": counting.min_count,
        "max_vocab": counting.max_vocab,
        "closed_vocabulary": counting.closed_vocabulary,
        "no_bos": not counting.bos,
        "no_eos": not counting.eos,
        "no_ids": counting.text.ids is False,
    }
    for option in fields(TextOptions):
        value = getattr(counting.text, option.name)
        values[option.name] = value != option.default and value
    for name, value in values.items():
        if value:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return shlex.join(words)


def _names(text: Text | None, placeholder: str) -> list[str]:
    paths = [str(path) for path in given_paths(text) or [Path(placeholder)]]
    return [f"./{path}" if path.startswith("-") and path != "-" else path for path in paths]
