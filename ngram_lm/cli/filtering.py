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
    "--buckets",
    metavar="0.3,0.6",
    help="Cut the ranking at these shares, and write the folders 0/, 1/ and so on, best first.",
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
    "--max-match",
    type=int,
    metavar="N",
    help="MODEL is an index. Drop records that share a run of more than N tokens with it.",
)
@shared.model_field
@shared.file_or_folder
@shared.report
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
      ngram-lm filter wiki.nglm lines.txt --report levels.html
      ngram-lm filter wiki.nglm lines.txt --max-perplexity 500 -o clean.txt
      ngram-lm filter wiki.nglm crawl/ --field text --buckets 0.3,0.6 -o sorted/
      ngram-lm filter benchmarks.ngix crawl/ --field text --max-match 12 -o clean/
    """
    from ngram_lm.text.reading.formats import is_index

    if options["max_match"] is not None or is_index(model):
        from ngram_lm.cli.indexing import filter_by_index

        return filter_by_index(model, text, output, **options)
    del options["max_match"]

    from ngram_lm.applications.filtering.selection import Selection
    from ngram_lm.text.tokenizing.tokenizer import tokenizer_file
    from ngram_lm.text.writing.output import refuse_overwriting

    if options["model_field"] is None:
        models = [model, options["against"], tokenizer_file(options["tokenizer"])]
        refuse_overwriting([output, options["report"]], models)
        selection = shared.open_model(model, options).filter(text, **options)
    else:
        selection = Selection(model, text, **options)
    if selection.has_rule or output != "-":
        lines = list(selection.write(output).lines())
    else:  # Only the report was asked for, so there are no kept records to count.
        _, *lines = selection.survey().lines()
    for line in lines:
        tell(line)
    return None
