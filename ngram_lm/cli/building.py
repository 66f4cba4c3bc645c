"""The commands that read a corpus: train and count."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell
from ngram_lm.training.options import FOR_WORDS, OPTIONS, TrainOptions

if TYPE_CHECKING:
    from ngram_lm.training.counting.statistics import Statistics

_TYPES = {"N": int, "FILE": shared.PATH, "TEXT": shared.PATH}


def training_options(*names: str) -> Callable[[Any], Any]:
    """As `TrainOptions` declares them."""
    return shared.together(*map(_option, names))


def _option(name: str) -> Callable[[Any], Any]:
    option, flag = OPTIONS[name], name.replace("_", "-")
    default, value = option.default, option.metadata["value"]
    flags = ["-n"] * (name == "order") + [
        f"--{flag}/--no-{flag}" if default is True else f"--{flag}"
    ]
    settings: dict[str, Any] = {"is_flag": True}
    if isinstance(value, str):
        settings = {"metavar": value, "type": _TYPES.get(value, str), "show_default": True}
    elif value:
        settings = {"type": click.Choice(value)}
    return click.option(*flags, default=default, help=option.metadata["summary"], **settings)


@click.command()
@shared.corpus
@shared.model_file
@training_options(*OPTIONS)
@shared.reading
@shared.resources
def train(corpus: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Train a model on files, folders or - (standard input).

    \b
    Examples:
      ngram-lm train novel.txt -o novel.nglm -n 5 --tokenizer words --split-sentences
      ngram-lm train monday.counts tuesday.counts --counts -o week.nglm
    """
    from ngram_lm.api.trainer import Resources, training

    resources = Resources(**shared.take(options, *shared.RESOURCES))
    with training(corpus, TrainOptions.of(**options), resources, output) as job:
        assert job.write is not None
        sizes = job.write(job.estimate())
    if resources.progress:
        tell(f"wrote {output}: order {len(sizes)}, {sizes[0]:,} words, {sum(sizes):,} n-grams")


@click.command()
@shared.corpus
@training_options("order")
@click.option(
    "-o",
    "--output",
    type=shared.OUTPUT,
    metavar="FILE",
    help="Write a count file, with every order up to --order. It may end in .gz, .xz and so on.",
)
@click.option("--top", type=click.IntRange(1), metavar="K", help="List only the K most frequent.")
@shared.table_format
@training_options(*FOR_WORDS, "bos", "eos", "counts")
@shared.reading
@shared.resources
def count(
    corpus: tuple[Path, ...], output: Path | None, top: int | None, style: str, **options: Any
) -> None:
    """List the n-grams of one order, most frequent first, or write a count file.

    \b
    Examples:
      ngram-lm count corpus.txt -n 2 --top 20
      ngram-lm count monday.txt -n 3 -o monday.counts
    """
    from ngram_lm.api.trainer import Resources
    from ngram_lm.errors import OptionError
    from ngram_lm.runtime.tasks.workspace import Workspace
    from ngram_lm.text.writing.output import refuse_overwriting
    from ngram_lm.training.counting.listing import count_file_writer
    from ngram_lm.training.gathering import gather_statistics

    resources = Resources(**shared.take(options, *shared.RESOURCES))
    counting = TrainOptions.of(**options)
    if output is None and (resources.memory, resources.scheduler) != (None, None):
        raise OptionError("the list is sorted in memory; --memory and --scheduler go with -o FILE")
    if output is not None and (top is not None or style != "table"):
        raise OptionError("-o writes all the counts in one format; drop --top and --format, or -o")
    refuse_overwriting([output], [corpus, counting.vocab])
    if output is None:
        in_memory = Workspace.local(resources.threads, resources.progress)
        _print_most_frequent(gather_statistics(counting, corpus, in_memory), top, style)
        return
    with (
        resources.workspace(counting.bytes_a_token(), output=output) as workspace,
        count_file_writer(output) as write,
    ):
        write(gather_statistics(counting, corpus, workspace))


def _print_most_frequent(counted: "Statistics", top: int | None, style: str) -> None:
    from ngram_lm.cli.tables import open_table
    from ngram_lm.runtime.tasks.columns import spans
    from ngram_lm.text.writing.tables import TextColumn
    from ngram_lm.training.counting.listing import as_lines, most_frequent

    workspace, levels = counted.workspace, counted.levels
    ngrams, totals = most_frequent(levels[-1], top)
    with open_table(Path("-"), style, ["ngram", "count"]) as table:

        def render(span: slice) -> memoryview:
            lines = as_lines(levels, counted.corpus.vocabulary, ngrams[span])
            return table.render([TextColumn(lines), totals[span]])

        for rows in workspace.stream(render, spans(len(ngrams), workspace.block)):
            table.write(rows)
