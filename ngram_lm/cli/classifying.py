"""The command that tells languages or authors apart: classify."""

from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared


class _WithModels(click.Command):
    """click's options take a fixed number of values, so each model is given its own `--models`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled_out, is_model = list[str](), False
        for argument in args:
            if argument.startswith("-"):
                is_model = argument.partition("=")[0] == "--models"
            elif is_model and spelled_out[-1] != "--models":
                spelled_out.append("--models")
            spelled_out.append(argument)
        return super().parse_args(ctx, spelled_out)


@click.command(cls=_WithModels)
@shared.text
@click.option(
    "--models",
    required=True,
    multiple=True,
    type=shared.PATH,
    metavar="MODEL MODEL...",
    help="A model for each class, which is named after its file.",
)
@shared.row_output
@shared.reading_lines
@shared.running
def classify(
    text: tuple[Path, ...], models: tuple[Path, ...], keep_text: bool, **options: Any
) -> None:
    """Name the model under which each line is likeliest. Without TEXT, reads standard input.

    \b
    Example:
      ngram-lm classify lines.txt --models en.nglm de.nglm fr.nglm
    """
    from ngram_lm.api.classification import labelled
    from ngram_lm.applications.tabulating.classes import Classifier
    from ngram_lm.cli.tabulating import RowOutput
    from ngram_lm.text.reading.options import TextOptions
    from ngram_lm.text.tokenizing.tokenizer import tokenizer_file

    output = RowOutput(
        text, **shared.take(options, "output", "style", "resume", "threads", "progress")
    )
    reading = TextOptions(**options)
    classifier = Classifier(labelled(models, output.workspace), reading, keep_text)
    output.write(
        classifier, [*models, tokenizer_file(options["tokenizer"])], {"keep_text": keep_text}
    )
