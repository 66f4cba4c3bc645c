"""The command that gives a row for each line, token or word: score."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ngram_lm.cli import options as shared
from ngram_lm.errors import OptionError


@click.command()
@shared.model
@shared.text
@click.option("--tokens", "by_token", is_flag=True, help="One row for each token.")
@click.option("--words", "by_word", is_flag=True, help="One row for each written word.")
@click.option(
    "--entropy", is_flag=True, help="With --tokens or --words, add the entropy before each row."
)
@click.option(
    "--group",
    multiple=True,
    metavar="FIELD",
    help="Score consecutive records with the same FIELD as one text. It can be repeated.",
)
@shared.table_format
@click.option(
    "-o",
    "--output",
    type=shared.OUTPUT,
    default="-",
    metavar="FILE",
    help="Write the table here, as CSV or JSON Lines if so named. Default: standard output.",
)
@shared.markers
@click.option(
    "--spell-oov/--no-spell-oov",
    default=None,
    help="Unknown words also pay for their spelling. Default: with --field, where filter does so.",
)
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
    unit = _unit(**shared.take(options, "by_token", "by_word"))
    if options["entropy"] and unit == "lines":
        raise OptionError("--entropy is a column of --tokens or --words; give one of them")
    if options["group"] and options["field"] in (None, *options["group"]):
        raise OptionError("--group joins records, so it needs --field for the column with the text")

    from ngram_lm.cli.score_rows import write_scores
    from ngram_lm.cli.tables import style_for
    from ngram_lm.text.tokenizing.tokenizer import tokenizer_file
    from ngram_lm.text.writing.output import page_named, refuse_overwriting

    refuse_overwriting([output, report], [text, model, tokenizer_file(options["tokenizer"])])
    source = click.get_current_context().get_parameter_source("style")
    given = None if source == ParameterSource.DEFAULT else options["style"]
    options["style"], report = style_for(output, given, "table"), report and page_named(report)
    write_scores(shared.open_model(model, options), text, output, report, unit=unit, **options)


def _unit(by_token: bool, by_word: bool) -> str:
    if by_token and by_word:
        raise OptionError("give only one of --tokens and --words")
    return "tokens" if by_token else "words" if by_word else "lines"
