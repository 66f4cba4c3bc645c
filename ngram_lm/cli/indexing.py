"""The commands of an index: index, search and overlap."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell

_index = click.argument("index", type=shared.PATH)
_output = click.option(
    "-o",
    "--output",
    type=shared.OUTPUT,
    default="-",
    metavar="FILE",
    help="Write the table here, as CSV or JSON Lines if so named. Default: standard output.",
)


@click.command("index")
@shared.corpus
@click.option("-o", "--output", required=True, type=shared.OUTPUT, help="NAME.ngix.")
@shared.reading
@shared.resources
def index_corpus(corpus: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Index every n-gram of files, folders or - (standard input). It holds the whole corpus.

    \b
    Example:
      ngram-lm index crawl/ --field text --tokenizer tokenizer.json -o crawl.ngix
    """
    from ngram_lm.api.indexes import write_index
    from ngram_lm.api.trainer import Resources
    from ngram_lm.text.reading.options import TextOptions

    resources = Resources(**shared.take(options, *shared.RESOURCES))
    written = write_index(corpus, TextOptions(**options), resources, output)
    if resources.progress:
        tell(f"wrote {output}: {written}")


@click.command()
@_index
@click.argument("phrase")
@click.option(
    "-k",
    default=10,
    show_default=True,
    type=click.IntRange(0),
    metavar="N",
    help="How many followers, and how many occurrences.",
)
@shared.table_format
@_output
@shared.running
def search(index: Path, phrase: str, k: int, output: Path, **options: Any) -> None:
    """Count a phrase of any length, list its commonest followers, and show where it occurs.

    \b
    Example:
      ngram-lm search novels.ngix "a truth universally acknowledged"
    """
    from ngram_lm.api.indexes import load_index
    from ngram_lm.cli.tables import Values, open_table
    from ngram_lm.text.writing.output import refuse_overwriting

    refuse_overwriting([output], [index])
    style, loaded = _style(output, options["style"]), load_index(index, threads=options["threads"])
    phrases, written = loaded.phrases, loaded.tokenizer.segmenter.written
    words = phrases.words_of(phrase)
    rows: list[Any] = [("phrase", phrases.count(phrase), None, None, phrase)]
    rows += [("follower", n, None, None, written(x)) for x, n in phrases.followers(words, k)]
    rows += [("occurrence", None, *each) for each in phrases.find(words, k)]
    with open_table(output, style, ["kind", "count", "file", "line", "text"]) as table:
        table.write(table.render([Values(column) for column in zip(*rows)]))


@click.command()
@_index
@shared.text
@click.option(
    "--min-length",
    default=13,
    show_default=True,
    type=click.IntRange(1, 1 << 31),
    metavar="N",
    help="Only a match of so many tokens counts towards `covered`, and is shaded on the page.",
)
@click.option("--tokens", is_flag=True, help="One row for each token, with its longest context.")
@shared.table_format
@_output
@shared.report
@shared.reading
@shared.running
def overlap(
    index: Path, text: tuple[Path, ...], output: Path, report: Path | None, **options: Any
) -> None:
    """Give each line's longest match and its source. Without TEXT, reads standard input.

    \b
    Example:
      ngram-lm overlap crawl.ngix test.txt --report leaks.html
    """
    from ngram_lm.api.indexes import load_index
    from ngram_lm.cli.overlap_rows import write_overlap
    from ngram_lm.text.tokenizing.tokenizer import tokenizer_file
    from ngram_lm.text.writing.output import page_named, refuse_overwriting

    refuse_overwriting([output, report], [text, index, tokenizer_file(options["tokenizer"])])
    options["style"], report = _style(output, options["style"]), report and page_named(report)
    write_overlap(
        load_index(index, threads=options["threads"]).file, text, output, report, **options
    )


def _style(output: Path, style: str) -> str:
    from ngram_lm.cli.tables import style_for

    is_given = click.get_current_context().get_parameter_source("style") != ParameterSource.DEFAULT
    return style_for(output, style if is_given else None, "table")
