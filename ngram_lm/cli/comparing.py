"""The command that ranks models: compare."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import ngram_lm
from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell
from ngram_lm.smoothing import METHODS

_NAMES = ", ".join(METHODS)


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
    from ngram_lm.writing.output import refuse_overwriting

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
