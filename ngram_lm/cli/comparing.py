"""The command that ranks models: compare."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ngram_lm
from ngram_lm.cli import options as shared
from ngram_lm.cli.building import training_options
from ngram_lm.cli.messages import tell
from ngram_lm.training.options import FOR_ESTIMATING, FOR_WORDS
from ngram_lm.training.smoothing import METHODS

if TYPE_CHECKING:
    from ngram_lm.text.writing.tables import Table

_NAMES = ", ".join(METHODS)


@click.command()
@shared.corpus
@click.option(
    "--test",
    type=shared.PATH,
    metavar="TEXT",
    help="The text to test on. Without it, a tenth of the corpus is held out.",
)
@click.option(
    "-n",
    "--orders",
    callback=shared.listed(int),
    metavar="2,3,5",
    help="The orders to try. The default is 1 to 5.",
)
@click.option("--smoothing", metavar="A,B", help=f"The methods to try, out of {_NAMES}.")
@click.option(
    "--sizes",
    callback=shared.listed(float),
    metavar="0.01,0.1,1",
    help="Train on these shares of the corpus, to see what more text is worth.",
)
@click.option(
    "--models",
    is_flag=True,
    help="The arguments are saved models, not a corpus. Rank them by bits per byte.",
)
@click.option(
    "--report",
    type=shared.OUTPUT,
    metavar="FILE",
    help="Also write an HTML page, or just its plots as .png, .svg or .pdf.",
)
@shared.as_json
@click.option(
    "-o", "--output", type=shared.OUTPUT, metavar="FILE.csv", help="Also write the table."
)
@training_options(*FOR_ESTIMATING, *FOR_WORDS)
@shared.reading
@shared.running
def compare(
    corpus: tuple[Path, ...], models: bool, as_json: bool, output: Path | None, **options: Any
) -> None:
    """Find the best smoothing method and order for a corpus, or the best of some saved models.

    \b
    Examples:
      ngram-lm compare train.txt --test test.txt --orders 2,3 --report report.html
      ngram-lm compare --models words.nglm letters.arpa --test test.txt
    """
    from ngram_lm.cli.printing import print_json, print_text
    from ngram_lm.cli.tables import open_table, style_for
    from ngram_lm.text.writing.output import refuse_overwriting

    inputs = [corpus, options["test"], options["dev"], options["vocab"]]
    refuse_overwriting([output, options["report"]], inputs)
    with ExitStack() as stack:
        table = output and stack.enter_context(open_table(output, style_for(output, None, "csv")))
        options["models" if models else "corpus"] = corpus
        comparison = ngram_lm.compare(**options)
        if table:
            _write(comparison, table)
    if not as_json:
        print_text(str(comparison))
        return
    print_json(comparison.as_dict())
    for note in comparison.notes:
        tell(note)


def _write(comparison: "ngram_lm.Comparison", table: "Table") -> None:
    import numpy as np

    from ngram_lm.text.writing.tables import Cells, Values

    rows = [result.as_dict() for result in comparison]
    for row in rows:
        interval = row.pop("perplexity_interval") or (None, None)
        row["perplexity_low"], row["perplexity_high"] = interval
        row["ignored"] = ", ".join(row["ignored"])
        del row["matched_orders"]
    table.begin(list(rows[0]))
    columns = zip(*(row.values() for row in rows))
    cells: list[Cells] = [np.array(x) if {*map(type, x)} == {float} else Values(x) for x in columns]
    table.write(table.render(cells))
