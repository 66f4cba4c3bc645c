"""The commands that read a corpus: train and count."""

from pathlib import Path
from typing import Any

import click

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
    from ngram_lm.trainer import CountOptions, Resources, training

    resources = Resources(
        **shared.take(options, "memory", "temp_dir", "scheduler", "threads", "progress")
    )
    compact = options.pop("compact")
    with training(corpus, CountOptions.of(**options), smoothing, resources, output, compact) as job:
        assert job.write is not None
        sizes = job.write(job.estimate())
    if resources.progress:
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
    from ngram_lm.cli.tables import TextColumn, open_table
    from ngram_lm.counting.listing import as_lines, most_frequent
    from ngram_lm.tasks.columns import spans
    from ngram_lm.tasks.workspace import Workspace
    from ngram_lm.trainer import CountOptions

    workspace = Workspace.local(**shared.take(options, "threads", "progress"))
    counting = CountOptions.of(**options)
    counted = counting.count(counting.read(corpus, workspace), workspace)
    ngrams, totals = most_frequent(counted.levels[-1], top)
    with open_table(Path("-"), style, ["ngram", "count"]) as table:

        def render(span: slice) -> memoryview:
            lines = as_lines(counted.levels, counted.corpus.vocabulary, ngrams[span])
            return table.render([TextColumn(lines), totals[span]])

        for rows in workspace.stream(render, spans(len(ngrams), workspace.block)):
            table.write(rows)
