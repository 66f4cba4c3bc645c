"""The command that measures a model on held-out text: evaluate."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ngram_lm.cli import options as shared

if TYPE_CHECKING:
    from ngram_lm.evaluation.result import Evaluation


@click.command()
@shared.model
@shared.text
@shared.markers
@shared.spell_oov
@shared.as_json
@shared.reading
@shared.scheduler
@shared.running
def evaluate(model: Path, text: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Measure how well a model predicts a text: perplexity, entropy and bits per byte.

    Lower is better. Use a text that the model was not trained on. Without TEXT, standard input is
    read.

    \b
    Example:
      ngram-lm evaluate model.nglm test.txt --json
    """
    from ngram_lm.cli.printing import print_fields, print_json

    loaded = shared.open_model(model, options)
    evaluation = loaded.evaluate(text, **options)
    if as_json:
        print_json(evaluation.as_dict())
    else:
        print_fields(_describe(evaluation))


def _describe(result: "Evaluation") -> dict[str, str]:
    from ngram_lm.evaluation.result import in_words

    too_low = f" (too low: it ignores {in_words(result.ignored)})"
    is_too_low = bool(result.ignored) and math.isfinite(result.bits_per_byte)
    parts = f"{_so_many(result.words, result.unit)}, {_so_many(result.sentences, 'sentence')}"
    lines = {
        "perplexity": _perplexity(result),
        "perplexity excluding OOV": f"{result.perplexity_excluding_oov:.3f}",
        f"per-{result.unit} entropy rate": f"{result.entropy:.3f} bits",
        "bits per byte": f"{result.bits_per_byte:.3f}" + too_low * is_too_low,
        "log10 probability": f"{result.log10_prob:.3f}",
        "tokens": f"{result.tokens:,} ({parts})",
        "OOV": f"{result.oov:,} ({result.oov / result.tokens:.2%})",
        "signature": result.signature,
    }
    if result.zero_probability and math.isfinite(result.perplexity_excluding_oov):
        lines["perplexity"] += f", since the model has no <unk> to give to OOV {result.unit}s"
        return {"perplexity excluding OOV": "", **lines}
    return lines


def _so_many(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def _perplexity(result: "Evaluation") -> str:
    from ngram_lm.evaluation.bootstrap import FEWEST_SENTENCES

    if result.zero_probability:
        return f"infinite: probability 0 for {_so_many(result.zero_probability, 'token')}"
    if result.perplexity_interval is None:
        return f"{result.perplexity:.3f} (no interval: that needs {FEWEST_SENTENCES} sentences)"
    low, high = result.perplexity_interval
    return f"{result.perplexity:.3f} (95% interval {low:.3f} to {high:.3f})"
