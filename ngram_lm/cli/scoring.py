"""The commands that run a model over a text: score, evaluate and filter."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell

if TYPE_CHECKING:
    from ngram_lm.evaluator import Evaluation


@click.command()
@shared.model
@shared.text
@click.option("--tokens", "by_token", is_flag=True, help="One row for each token.")
@shared.table_format
@click.option("-o", "--output", type=shared.PATH, default="-", metavar="FILE", help="Write here.")
@shared.markers
@shared.report
@shared.reading_lines
@shared.running
def score(
    model: Path, text: tuple[Path, ...], output: Path, report: Path | None, **options: Any
) -> None:
    """Give each line's log10 probability and perplexity. Without TEXT, reads standard input.

    \b
    Example:
      echo "the cat sat" | ngram-lm score model.nglm --tokens
    """
    from ngram_lm.cli.score_rows import write_scores
    from ngram_lm.formats.output import refuse_overwriting

    refuse_overwriting([output, report], [text, model])
    write_scores(shared.open_model(model, options), text, output, report, **options)


@click.command()
@shared.model
@shared.text
@shared.markers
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


@click.command("filter")
@shared.model
@shared.text
@click.option("--max-perplexity", type=float, metavar="X", help="Keep records up to this.")
@click.option("--keep", type=float, metavar="0.3", help="Keep this share of the records, the best.")
@click.option(
    "--against", type=shared.PATH, metavar="MODEL", help="Divide by this model's perplexity."
)
@click.option(
    "--max-oov", default=0.5, show_default=True, help="Drop records with more unknown words."
)
@click.option(
    "-o", "--output", default="-", metavar="FILE|DIR", help="DIR gets a file for each input."
)
@shared.reading_lines
@shared.scheduler
@shared.running
def filter_text(model: Path, text: tuple[Path, ...], output: str, **options: Any) -> None:
    """Keep the lines or records that a model finds likely, unchanged and in their order.

    \b
    Example:
      ngram-lm filter wiki.nglm crawl.jsonl.gz --field text --keep 0.3 -o clean.jsonl.gz
    """
    from ngram_lm.formats.output import refuse_overwriting

    refuse_overwriting([output], [model, options["against"]])
    tell(str(shared.open_model(model, options).filter(text, **options).write(output)))
