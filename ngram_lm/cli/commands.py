"""The `ngram-lm` command. A subcommand's module is imported only when it is needed."""

from importlib import import_module

import click

import ngram_lm

_HOMES = {
    "train": "building",
    "count": "building",
    "score": "scoring",
    "explain": "explaining",
    "evaluate": "evaluating",
    "compare": "comparing",
    "filter": "filtering",
    "predict": "predicting",
    "generate": "predicting",
    "mix": "editing",
    "prune": "editing",
    "convert": "editing",
    "info": "editing",
    "compile": "compiling",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a name that is mistyped all are loaded, so that click can suggest the nearest.
        for home in {_HOMES[cmd_name]} if cmd_name in _HOMES else _HOMES.values():
            for value in vars(import_module(f"{__package__}.{home}")).values():
                if isinstance(value, click.Command):
                    self.add_command(value)
        return super().get_command(ctx, cmd_name)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(ngram_lm.__version__, prog_name="ngram-lm")
def main() -> None:
    """Train n-gram language models, score text with them, and compare smoothing methods.

    \b
    Example:
      ngram-lm train corpus.txt -o model.nglm --order 5
      ngram-lm evaluate model.nglm test.txt
    """
