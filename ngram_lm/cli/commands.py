"""The `ngram-lm` command. Each subcommand imports the library only when it runs."""

import click

import ngram_lm
from ngram_lm.cli import (
    building,
    comparing,
    compiling,
    editing,
    evaluating,
    explaining,
    filtering,
    predicting,
    scoring,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(ngram_lm.__version__, prog_name="ngram-lm")
def main() -> None:
    """Train n-gram language models, score text with them, and compare smoothing methods.

    \b
    Example:
      ngram-lm train corpus.txt -o model.nglm --order 5
      ngram-lm evaluate model.nglm test.txt
    """


for module in (
    building,
    scoring,
    explaining,
    evaluating,
    comparing,
    filtering,
    predicting,
    editing,
    compiling,
):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            main.add_command(command)
