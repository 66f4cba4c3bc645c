"""The command that keeps the likely part of a text: filter."""

from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell


@click.command("filter")
@shared.model
@shared.text
@click.option(
    "--keep",
    metavar="0.3|0.3:0.6",
    help="Keep this share of the records, the best ones; or those ranked between two shares.",
)
@click.option(
    "--max-perplexity", type=float, metavar="X", help="Drop records with a higher perplexity."
)
@click.option(
    "--min-perplexity", type=float, metavar="X", help="Drop records with a lower perplexity."
)
@click.option(
    "--against",
    type=shared.PATH,
    metavar="MODEL",
    help="Divide each perplexity by its perplexity under this general model.",
)
@click.option(
    "--max-oov",
    default=0.5,
    show_default=True,
    metavar="SHARE",
    help="Drop records in which a larger share of the words is unknown.",
)
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE|DIR/",
    help="Write here. A folder gets one file for each input. Default: standard output.",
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
    Examples:
      ngram-lm filter wiki.nglm lines.txt --max-perplexity 500 -o clean.txt
      ngram-lm filter wiki.nglm crawl/ --field text --keep 0.3 -o head/
    """
    from ngram_lm.text.tokenizing.tokenizer import tokenizer_file
    from ngram_lm.text.writing.output import refuse_overwriting

    refuse_overwriting([output], [model, options["against"], tokenizer_file(options["tokenizer"])])
    tell(str(shared.open_model(model, options).filter(text, **options).write(output)))
