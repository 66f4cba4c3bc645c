"""The `train` command that builds a comparison's best model."""

import shlex
from dataclasses import fields
from pathlib import Path

from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text, given_paths
from ngram_lm.training.options import (
    OPTIONS,
    TrainOptions,
)
from ngram_lm.training.smoothing import smoother_for


def train_command(corpus: Text, options: TrainOptions) -> str:
    """As a shell takes it. Text that is not in files appears as a placeholder."""
    words = ["ngram-lm", "train", *_names(corpus, "CORPUS"), "-o", "model.nglm"]
    is_fitted = options.ensemble_flag or smoother_for(options.smoothing).fits_on_held_out
    values = vars(options) | vars(options.text)
    values["prune"] = ",".join(map(str, options.thresholds)) if any(options.thresholds) else None
    for name in ("dev", "vocab"):
        is_used = values[name] is not None and (is_fitted or name != "dev")
        values[name] = _names(values[name], name.upper())[0] if is_used else None
    for option in (*OPTIONS.values(), *fields(TextOptions)):
        name, value = option.name.replace("_", "-"), values[option.name]
        if value == option.default and name not in ("order", "smoothing"):
            continue
        if "bool" not in str(option.type):
            words += [f"--{name}", str(value)]
        elif value or option.default is not False:
            words.append(f"--{name}" if value else f"--no-{name}")
    return shlex.join(words)


def _names(text: Text | None, placeholder: str) -> list[str]:
    paths = [str(path) for path in given_paths(text) or [Path(placeholder)]]
    return [f"./{path}" if path.startswith("-") and path != "-" else path for path in paths]
