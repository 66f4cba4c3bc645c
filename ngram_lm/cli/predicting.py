"""The commands that ask what comes next: predict and generate."""

from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared


@click.command()
@shared.model
@click.argument("context", type=shared.TEXT)
@click.option("-k", default=10, show_default=True, help="How many words.")
@click.option(
    "--prefix", default="", type=shared.TEXT, metavar="LETTERS", help="Complete this word."
)
@click.option("--markers/--no-markers", default=True, help="List <unk> and </s> among the words.")
@shared.table_output
@shared.tokenizing
@shared.running
def predict(model: Path, context: str, output: Path, style: str | None, **options: Any) -> None:
    """List the likeliest words after CONTEXT. Begin it with <s> for the start of a sentence.

    \b
    Example:
      ngram-lm predict model.nglm "<s> I am" -k 5 --prefix s
    """
    import numpy as np

    from ngram_lm.cli.tables import open_table, style_for
    from ngram_lm.text.writing.output import refuse_overwriting
    from ngram_lm.text.writing.tables import Values

    refuse_overwriting([output], [model])
    style, wanted = style_for(output, style), shared.take(options, "k", "prefix", "markers")
    best = dict(shared.open_model(model, options).predict(context, **wanted))
    with open_table(output, style, ["token", "probability"]) as table:
        table.write(table.render([Values(list(best)), np.array(list(best.values()))]))


@click.command()
@shared.model
@click.option("--prompt", default="", type=shared.TEXT, help="How each sentence begins.")
@click.option("--sentences", type=click.IntRange(1), default=5, show_default=True, help="How many.")
@click.option("--seed", type=int, help="Gives the same sentences again.")
@click.option("--temperature", default=1.0, show_default=True, help="Lower is safer; 0 is greedy.")
@click.option("--top-k", type=int, metavar="K", help="Draw from the K likeliest words.")
@click.option("--top-p", type=float, metavar="P", help="Draw from the likeliest words with mass P.")
@click.option("--max-tokens", default=1000, show_default=True, help="Cut a sentence off here.")
@shared.tokenizing
@shared.running
def generate(model: Path, **options: Any) -> None:
    """Sample sentences from the smoothed model.

    \b
    Example:
      ngram-lm generate model.nglm --prompt "She was" --seed 1 --temperature 0.8
    """
    from ngram_lm.cli.printing import print_text

    names = "prompt", "sentences", "seed", "temperature", "top_k", "top_p", "max_tokens"
    sampling = shared.take(options, *names)
    print_text("\n".join(shared.open_model(model, options).generate(**sampling)))
