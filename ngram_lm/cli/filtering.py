"""The command that keeps the likely part of a text: filter."""

from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell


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
@click.option(
    "--spell-oov/--no-spell-oov",
    default=None,
    help="Unknown words also pay for their spelling. Default: if the model was trained with <unk>.",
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
    from ngram_lm.writing.output import refuse_overwriting

    refuse_overwriting([output], [model, options["against"]])
    tell(str(shared.open_model(model, options).filter(text, **options).write(output)))
