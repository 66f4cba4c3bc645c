"""The command that shows where a sentence's probability comes from: explain."""

from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared


@click.command()
@shared.model
@click.argument("sentence", type=shared.TEXT)
@click.option(
    "--corpus",
    multiple=True,
    type=shared.PATH,
    metavar="TEXT",
    help="The text that the model was trained on. Its counts are shown too.",
)
@shared.table_output
@shared.markers
@shared.spell_oov
@shared.reading
@shared.running
def explain(
    model: Path,
    sentence: str,
    corpus: tuple[Path, ...],
    output: Path,
    style: str | None,
    **options: Any,
) -> None:
    """Show the n-grams and back-off weights behind the probability of each token in SENTENCE.

    \b
    Example:
      ngram-lm explain model.nglm "the cat sat" --corpus train.txt
    """
    import orjson

    from ngram_lm.cli.tables import open_table, style_for
    from ngram_lm.text.writing.output import refuse_overwriting, writing
    from ngram_lm.text.writing.tables import Values

    refuse_overwriting([output], [model, corpus])
    style, loaded = style_for(output, style), shared.open_model(model, options)
    explanation = loaded.explain(sentence, corpus=corpus or None, **options)
    if style == "jsonl":  # Here a step's details are inside it.
        with writing(output) as file:
            file.write(b"".join(orjson.dumps(step.as_dict()) + b"\n" for step in explanation))
        return
    names, rows = explanation.columns, explanation.rows(rounded=style == "table")
    with open_table(output, style, names) as table:
        table.write(table.render([Values([row[name] for row in rows]) for name in names]))
