"""The command that measures a model on held-out text: evaluate."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ngram_lm.cli import options as shared

if TYPE_CHECKING:
    from ngram_lm.evaluator import Evaluation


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
    """Report the entropy and perplexity of held-out text. Without TEXT, reads standard input.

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
    low, high = result.perplexity_interval
    lines = {
        "perplexity": f"{result.perplexity:.3f} (95% interval {low:.3f} to {high:.3f})",
        "perplexity excluding OOV": f"{result.perplexity_excluding_oov:.3f}",
        "per-word entropy rate": f"{result.entropy:.3f} bits",
        "log10 probability": f"{result.log10_prob:.3f}",
        "tokens": f"{result.tokens:,} ({result.words:,} words, {result.sentences:,} sentences)",
        "OOV": f"{result.oov:,} ({result.oov / result.tokens:.2%})",
        "signature": result.signature,
    }
    if result.zero_probability:
        lines["perplexity"] = f"infinite: {result.zero_probability:,} tokens have probability 0"
        if math.isfinite(result.perplexity_excluding_oov):
            lines["perplexity"] += ", since the model has no <unk> to give to OOV words"
            return {"perplexity excluding OOV": "", **lines}
    return lines
