"""The command that gives a row for each line or token: score."""

from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared


@click.command()
@shared.model
@shared.text
@click.option("--tokens", "by_token", is_flag=True, help="One row for each token.")
@shared.table_format
@click.option("-o", "--output", type=shared.PATH, default="-", metavar="FILE", help="Write here.")
@shared.markers
@shared.spell_oov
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
    from ngram_lm.writing.output import refuse_overwriting

    refuse_overwriting([output, report], [text, model])
    write_scores(shared.open_model(model, options), text, output, report, **options)
