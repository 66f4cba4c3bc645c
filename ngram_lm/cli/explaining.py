"""The command that shows where a sentence's probability comes from: explain."""

from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.cli.predicting import typed


@click.command()
@shared.model
@click.argument("sentence", callback=typed)
@click.option(
    "--corpus",
    multiple=True,
    type=shared.PATH,
    metavar="TEXT",
    help="The text that the model was trained on. Its counts are shown too.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "jsonl"]),
    default="table",
    help="table (aligned on a terminal, else tab-separated) or jsonl (exact).",
)
@shared.markers
@shared.spell_oov
@shared.reading
@shared.running
def explain(
    model: Path, sentence: str, corpus: tuple[Path, ...], style: str, **options: Any
) -> None:
    """Show the n-grams and back-off weights behind the probability of each token in SENTENCE.

    \b
    Example:
      ngram-lm explain model.nglm "the cat sat" --corpus train.txt
    """
    from ngram_lm.cli.printing import print_json
    from ngram_lm.cli.tables import Values, open_table

    loaded = shared.open_model(model, options)
    explanation = loaded.explain(sentence, corpus=corpus or None, **options)
    if style == "jsonl":
        for step in explanation:
            print_json(step.as_dict())
        return
    names, rows = explanation.columns, explanation.rows()
    with open_table(Path("-"), style, names) as table:
        table.write(table.render([Values([row[name] for row in rows]) for name in names]))
