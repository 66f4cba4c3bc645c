"""The commands that read a corpus: train, count and compare."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import ngram_lm
from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell
from ngram_lm.smoothing import DEFAULT, METHODS

_NAMES = ", ".join(METHODS)


@click.command()
@shared.corpus
@shared.model_output
@shared.order
@click.option(
    "--smoothing", default=DEFAULT, show_default=True, metavar="NAME[:VALUE]", help=_NAMES
)
@shared.estimating
@shared.reading
@click.option("--memory", metavar="2G", help="Use the disk beyond this. Default: what is free.")
@click.option("--temp-dir", type=shared.PATH, metavar="DIR", help="Where temporary files go.")
@shared.scheduler
@shared.running
def train(corpus: tuple[Path, ...], output: Path, smoothing: str, **options: Any) -> None:
    """Train a model on files, folders or - (standard input).

    \b
    Example:
      ngram-lm train novel.txt -o novel.nglm -n 5 --tokenizer words --split-sentences
    """
    from ngram_lm.trainer import Means, Recipe, training

    means = Means(**shared.take(options, "memory", "temp_dir", "scheduler", "threads", "progress"))
    with training(corpus, Recipe.of(**options), smoothing, means, output) as (tables, _):
        sizes = tables.ngrams
    if means.progress:
        tell(f"wrote {output}: order {len(sizes)}, {sizes[0]:,} words, {sum(sizes):,} n-grams")


@click.command()
@shared.corpus
@shared.order
@click.option("--top", type=click.IntRange(1), metavar="K", help="Only the K most frequent.")
@shared.table_format
@shared.vocabulary
@shared.reading
@shared.running
def count(corpus: tuple[Path, ...], top: int | None, style: str, **options: Any) -> None:
    """List the n-grams of one order, most frequent first.

    \b
    Example:
      ngram-lm count corpus.txt -n 2 --top 20
    """
    from ngram_lm.cli.tables import Lines, open_table
    from ngram_lm.counting.listing import as_lines, most_frequent
    from ngram_lm.runtime.columns import spans
    from ngram_lm.runtime.workspace import Workspace
    from ngram_lm.trainer import Recipe

    workspace = Workspace.local(**shared.take(options, "threads", "progress"))
    recipe = Recipe.of(**options)
    counted = recipe.count(recipe.read(corpus, workspace), workspace)
    ngrams, totals = most_frequent(counted.levels[-1], top)
    with open_table(Path("-"), style, ["ngram", "count"]) as table:

        def render(span: slice) -> memoryview:
            lines = as_lines(counted.levels, counted.corpus.vocabulary, ngrams[span])
            return table.render([Lines(lines), totals[span]])

        for rows in workspace.stream(render, spans(len(ngrams), workspace.block)):
            table.write(rows)


@click.command()
@shared.corpus
@click.option("--test", type=shared.PATH, metavar="TEXT", help="Default: blocks of the corpus.")
@click.option("--orders", callback=shared.listed(int), metavar="2,3,5", help="Default: 1 to 5.")
@click.option("--smoothing", metavar="A,B", help=f"Some of {_NAMES}.")
@shared.report
@shared.as_json
@click.option("-o", "--output", type=shared.PATH, metavar="FILE.csv", help="Also write the table.")
@shared.estimating
@shared.reading
@shared.running
def compare(corpus: tuple[Path, ...], as_json: bool, output: Path | None, **options: Any) -> None:
    """Rank smoothing methods and orders by perplexity on held-out text.

    \b
    Example:
      ngram-lm compare train.txt --test test.txt --orders 2,3 --report report.html
    """
    import numpy as np

    from ngram_lm.cli.printing import print_json, print_text
    from ngram_lm.cli.tables import Values, open_table
    from ngram_lm.formats.output import refuse_overwriting

    refuse_overwriting([output], [corpus, options["test"], options["dev"], options["vocab"]])
    with ExitStack() as stack:
        table = output and stack.enter_context(open_table(output, "csv"))
        comparison = ngram_lm.compare(corpus, **options)
        if table:
            rows = [result.as_dict() for result in comparison]
            for row in rows:
                row["perplexity_low"], row["perplexity_high"] = row.pop("perplexity_interval")
                del row["matched_orders"]
            table.begin(list(rows[0]))
            columns = zip(*(row.values() for row in rows))
            table.write(
                table.render([Values(x) if isinstance(x[0], str) else np.array(x) for x in columns])
            )
    if not as_json:
        print_text(str(comparison))
        return
    print_json(comparison.as_dict())
    if options["test"] is None:
        tell(comparison.notes[0])
