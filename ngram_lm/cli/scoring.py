"""The command that gives a row for each line, token or word: score."""

from contextlib import ExitStack
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.errors import OptionError


@click.command()
@shared.model
@shared.text
@click.option("--tokens", is_flag=True, help="One row for each token.")
@click.option("--words", is_flag=True, help="One row for each written word.")
@click.option("--entropy", is_flag=True, help="Add the entropy before each row's first token.")
@click.option(
    "--group",
    type=shared.TEXT,
    multiple=True,
    metavar="FIELD",
    help="Score consecutive records with the same FIELD as one text. It can be repeated.",
)
@shared.model_field
@shared.row_output
@shared.markers
@click.option(
    "--spell-oov/--no-spell-oov",
    default=None,
    help="Unknown words also pay for their spelling. Default: with --field, where filter does so.",
)
@shared.report
@shared.reading_lines
@shared.running
def score(
    model: Path,
    text: tuple[Path, ...],
    model_field: str | None,
    report: Path | None,
    **options: Any,
) -> None:
    """Give each line's log10 probability and perplexity. Without TEXT, reads standard input.

    \b
    Examples:
      echo "the cat sat" | ngram-lm score model.nglm --tokens
      ngram-lm score model.nglm crawl/ --field text --keep-text -o scored/
    """
    from ngram_lm.applications.tabulating.scores import ScoreOptions, ScoresByField, ScoresOfModel
    from ngram_lm.cli.tabulating import RowOutput
    from ngram_lm.text.reading.options import TextOptions
    from ngram_lm.text.tokenizing.tokenizer import tokenizer_file
    from ngram_lm.text.writing.output import page_named, refuse_overwriting, writing

    scoring = ScoreOptions(**shared.take(options, *(each.name for each in fields(ScoreOptions))))
    running = shared.take(options, "threads", "progress")
    output = RowOutput(text, **shared.take(options, "output", "style", "resume"), **running)
    reading, report = TextOptions(**options), report and page_named(report)
    if report and (model_field or output.resume):
        raise OptionError(
            "--report shows one model on a whole text, so it cannot take --model-field or --resume"
        )
    if model_field is not None:
        by_field = ScoresByField(model, model_field, reading, scoring)
        return output.write(
            by_field, by_field.models.files, asdict(scoring) | {"model_field": model_field}
        )
    files = [model, tokenizer_file(options["tokenizer"])]
    refuse_overwriting([output.path, report], [text, *files])
    loaded = shared.open_model(model, options | running)
    scores = ScoresOfModel(loaded.storage, reading, scoring)
    with ExitStack() as stack:
        if report:
            from ngram_lm.evaluation.explaining.page import ScorePage

            page = stack.enter_context(writing(report))
            scores.page = ScorePage(repr(loaded), scores.scorer)
        output.write(scores, files, asdict(scoring))
        if scores.page:
            page.write(scores.page.to_html().encode())
    return None
