"""The commands of an index: index, search and overlap."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell
from ngram_lm.errors import OptionError

_index = click.argument("index", type=shared.PATH)
_FOR_MODELS = (  # Among the options of `filter`.
    *("keep", "buckets", "max_perplexity", "min_perplexity"),
    *("against", "max_oov", "model_field", "spell_oov"),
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
@click.argument("phrase", type=shared.TEXT)
@click.option(
    "-k",
    default=10,
    show_default=True,
    type=click.IntRange(0),
    metavar="N",
    help="How many followers, and how many occurrences.",
)
@shared.table_output
@shared.running
def search(index: Path, phrase: str, k: int, output: Path, **options: Any) -> None:
    """Count a phrase of any length, list its commonest followers, and show where it occurs.

    \b
    Example:
      ngram-lm search novels.ngix "a truth universally acknowledged"
    """
    from ngram_lm.api.indexes import load_index
    from ngram_lm.cli.tables import open_table, style_for
    from ngram_lm.text.writing.output import refuse_overwriting
    from ngram_lm.text.writing.tables import Values

    refuse_overwriting([output], [index])
    style, loaded = (
        style_for(output, options["style"]),
        load_index(index, threads=options["threads"]),
    )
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
    metavar="N",
    help="Only a match of so many tokens counts towards `covered`, and is shaded on the page.",
)
@click.option("--tokens", is_flag=True, help="One row for each token, with its longest context.")
@shared.row_output
@shared.report
@shared.reading_lines
@shared.running
def overlap(index: Path, text: tuple[Path, ...], report: Path | None, **options: Any) -> None:
    """Give each line's longest match and its source. Without TEXT, reads standard input.

    \b
    Example:
      ngram-lm overlap crawl.ngix test.txt --report leaks.html
    """
    from ngram_lm.api.indexes import load_index
    from ngram_lm.applications.indexing.table import OverlapRows
    from ngram_lm.cli.tabulating import RowOutput
    from ngram_lm.text.reading.options import TextOptions
    from ngram_lm.text.tokenizing.tokenizer import tokenizer_file
    from ngram_lm.text.writing.output import page_named, refuse_overwriting, writing

    settings = shared.take(options, "min_length", "tokens", "keep_text")
    running = shared.take(options, "output", "style", "resume", "threads", "progress")
    output, report = RowOutput(text, **running), report and page_named(report)
    if report and output.resume:
        raise OptionError("--report shows a whole text, so it cannot take --resume")
    files = [index, tokenizer_file(options["tokenizer"])]
    refuse_overwriting([output.path, report], [text, *files])
    loaded = load_index(index, threads=running["threads"]).file
    rows = OverlapRows(loaded, TextOptions(**options), **settings)
    with ExitStack() as stack:
        if report:
            from ngram_lm.applications.indexing.page import OverlapPage

            page = stack.enter_context(writing(report))
            rows.page = OverlapPage(loaded.name, rows.tokenizer, rows.min_length)
        output.write(rows, files, settings)
        if rows.page:
            page.write(rows.page.to_html().encode())


def filter_by_index(index: Path, text: tuple[Path, ...], output: str, **options: Any) -> None:
    """`filter`, if it is given an index or `--max-match`."""
    from ngram_lm.api.indexes import load_index
    from ngram_lm.text.tokenizing.tokenizer import tokenizer_file
    from ngram_lm.text.writing.output import refuse_overwriting

    refuse_overwriting([output, options["report"]], [index, tokenizer_file(options["tokenizer"])])
    loaded = load_index(index, threads=options["threads"])
    for name in shared.take(options, *_FOR_MODELS):
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            flag = f"--{name.replace('_', '-')}"
            raise OptionError(f"{flag} needs a model, but {index} is an index; use --max-match N")
    if options["max_match"] is None:
        raise OptionError(f"{index} is an index, so say what to keep with --max-match N")
    tell(str(loaded.filter(text, **options).write(output)))
