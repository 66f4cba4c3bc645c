"""The `ngram-lm` command. A subcommand's module is imported only when it is needed."""

from importlib import import_module

import click

import ngram_lm

# The headings of `--help`. Under each, a command has its module and its line.
_PURPOSES = {
    "Build a model": {
        "train": ("building", "Train a model on a corpus."),
        "count": ("building", "List n-grams by frequency, or write a count file."),
        "mix": ("editing", "Mix several models into one."),
        "prune": ("editing", "Make a model smaller."),
        "add-words": ("editing", "Add words, such as names, to a model."),
        "convert": ("editing", "Rewrite a model in another format."),
    },
    "Measure a model": {
        "evaluate": ("evaluating", "Give the perplexity and entropy of a text."),
        "compare": ("comparing", "Rank smoothing methods, orders or saved models."),
        "explain": ("explaining", "Show where a sentence's probability comes from."),
        "info": ("describing", "Describe a model."),
    },
    "Score and sort text": {
        "score": ("scoring", "Score each line, token or word of a text."),
        "classify": ("classifying", "Say which of several models suits each line best."),
        "filter": ("filtering", "Keep the lines that a model finds likely, or an index lacks."),
    },
    "Predict and decode": {
        "predict": ("predicting", "List the likeliest next words."),
        "generate": ("predicting", "Sample sentences from a model."),
        "decode": ("decoding", "Turn a speech or handwriting model's output into text."),
        "disambiguate": ("lattices", "Convert pinyin, or restore capitals and accents."),
        "segment": ("lattices", "Cut Chinese or Thai into words."),
    },
    "Search a corpus": {
        "index": ("indexing", "Index the n-grams of every length in a corpus."),
        "search": ("indexing", "Count a phrase in an index, and show where it occurs."),
        "overlap": ("indexing", "Find how much of each line of a text an index has."),
    },
    "Set up": {
        "compile": ("compiling", "Compile the inner loops ahead of time."),
    },
}
_COMMANDS = {name: entry for group in _PURPOSES.values() for name, entry in group.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a name that is mistyped all are loaded, so that click can suggest the nearest.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            module, summary = _COMMANDS[name]
            for value in vars(import_module(f"{__package__}.{module}")).values():
                if isinstance(value, click.Command) and value.name == name:
                    value.short_help = summary
                    self.add_command(value)
        return super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for purpose, group in _PURPOSES.items():
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(width), line) for name, (_, line) in group.items()])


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
