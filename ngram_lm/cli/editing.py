"""The commands that take a model as a whole: mix, prune, convert and info."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.cli.messages import tell
from ngram_lm.errors import InputError
from ngram_lm.reading.options import TextOptions

if TYPE_CHECKING:
    from ngram_lm.storage.ensemble.parts import Contents
    from ngram_lm.tasks.workspace import Workspace
    from ngram_lm.trie.tables import Tables


def _save(output: Path, options: dict[str, Any], make: "Callable[[Workspace], Contents]") -> None:
    """The output is claimed before the work, and the inputs are let go before it is renamed."""
    from ngram_lm.storage.saving import saving
    from ngram_lm.tasks.workspace import Workspace

    workspace = Workspace.local(**shared.take(options, "threads", "progress"))
    with saving(output, workspace, options.pop("compact")) as write:
        write(make(workspace))


def _read(model: Path, options: TextOptions, workspace: "Workspace") -> "Tables":
    from ngram_lm.storage.loading import ModelFile

    tables = ModelFile(model, options.encoding).tables(workspace)
    return tables.described(tokenizer=options.for_model(tables))


@click.command()
@click.argument("models", nargs=-1, required=True, type=shared.PATH, metavar="MODEL MODEL...")
@shared.model_output
@click.option(
    "--weights",
    callback=shared.listed(float),
    metavar="0.7,0.3",
    help="Each model's share; they sum to 1.",
)
@click.option(
    "--dev", type=shared.PATH, metavar="TEXT", help="Choose the weights that suit this text best."
)
@shared.reading
@shared.running
def mix(
    models: tuple[Path, ...],
    output: Path,
    weights: list[float] | None,
    dev: Path | None,
    **options: Any,
) -> None:
    """Mix several models into one. They may differ in order and in vocabulary.

    \b
    Example:
      ngram-lm mix general.nglm medical.arpa -o mixed.nglm --dev notes.txt
    """
    from ngram_lm.mixture import mixed_tables
    from ngram_lm.writing.output import refuse_overwriting

    def make(workspace: "Workspace") -> "Tables":
        tables = mixed_tables(models, weights, dev, TextOptions(**options), workspace)
        if dev is not None:
            tell(f"fitted weights: {str(tables.description.smoothing).partition(':')[2]}")
        return tables

    refuse_overwriting([output], [dev])
    _save(output, options, make)


@click.command()
@shared.model
@shared.model_output
@click.option(
    "--threshold",
    type=float,
    metavar="1e-7",
    help="Drop each n-gram whose loss raises perplexity by less than this fraction.",
)
@click.option("--max-ngrams", type=int, metavar="N", help="Keep the N most useful n-grams.")
@click.option(
    "--vocab",
    type=shared.PATH,
    metavar="FILE",
    help="Keep only the words of this word list, symbol table or pronunciation lexicon.",
)
@shared.tokenizing
@shared.encoding
@shared.running
def prune(model: Path, output: Path, **options: Any) -> None:
    """Make a model smaller, by dropping the n-grams that matter least or that have other words.

    \b
    Examples:
      ngram-lm prune big.nglm -o small.nglm --max-ngrams 1000000
      ngram-lm prune big.nglm -o small.arpa --vocab words.txt
    """
    from ngram_lm.editing.pruning import Pruning
    from ngram_lm.writing.output import refuse_overwriting

    refuse_overwriting([output], [options["vocab"]])
    chosen = shared.take(options, "threshold", "max_ngrams", "vocab")
    pruning = Pruning(**chosen, encoding=options["encoding"])

    def make(workspace: "Workspace") -> "Tables":
        return pruning(_read(model, TextOptions(**options), workspace), workspace)

    _save(output, options, make)


@click.command()
@shared.model
@shared.model_output
@shared.tokenizing
@shared.encoding
@shared.running
def convert(model: Path, output: Path, **options: Any) -> None:
    """Rewrite a model as .nglm or ARPA.

    MODEL is an .nglm file, an ARPA file or a KenLM binary file of the trie type. An .nglm file
    stores any text options that you give here.

    \b
    Example:
      ngram-lm convert model.arpa.gz -o model.nglm --lowercase
    """
    from ngram_lm.storage.loading import ModelFile

    def read(workspace: "Workspace") -> "Contents":
        text = TextOptions(**options)
        contents = ModelFile(model, text.encoding).contents(workspace)
        return contents.described(tokenizer=text.for_model(contents))

    _save(output, options, read)


@click.command()
@shared.model
@click.option("--check", is_flag=True, help="Test that the probabilities sum to 1.")
@click.option("--vocabulary", is_flag=True, help="List the words, one on each line.")
@click.option(
    "--class-of", metavar="WORD", help="List the words in its class, in each class model."
)
@shared.as_json
@shared.tokenizing
@shared.running
def info(
    model: Path, check: bool, vocabulary: bool, class_of: str | None, as_json: bool, **options: Any
) -> None:
    """Show a model's size, method, fitted parameters and text options.

    \b
    Example:
      ngram-lm info model.arpa --check
    """
    from ngram_lm.cli.printing import print_fields, print_json, print_text

    loaded = shared.open_model(model, options)
    fields = loaded.info(check, class_of=class_of, threads=options["threads"])
    if as_json:
        print_json(fields | ({"vocabulary": list(loaded.vocabulary)} if vocabulary else {}))
    elif vocabulary:
        print_text("\n".join(loaded.vocabulary))
    else:
        print_fields(dict(_rows(fields)))
    bound = loaded.storage.word_model.max_normalization_error
    if check and (error := fields["max_normalization_error"]) > bound:
        raise InputError(
            f"{model} is not normalised: after some context, the sum of the probabilities differs"
            f" from 1 by {error:.3g}"
        )


def _rows(fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A parameter gets a row of its own, and one for each order if it is a list."""
    for name, value in fields.items():
        if name == "class_models":
            for model in value:
                yield (
                    f"{model['classes']:,} classes",
                    _readable({key: own for key, own in model.items() if key != "classes"}),
                )
        elif isinstance(value, dict):
            for parameter, values in value.items():
                if isinstance(values, list):
                    for order, own in enumerate(values, 1):
                        yield f"{parameter}, order {order}", _readable(own)
                else:
                    yield parameter, _readable(values)
        else:
            yield name, _readable(value, " + " if name == "ngrams" else ", ")


def _readable(value: Any, separator: str = ", ") -> str:
    if isinstance(value, list):
        return separator.join(map(_readable, value))
    if isinstance(value, dict):
        return separator.join(f"{name} {_readable(own)}" for name, own in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str("not stated" if value is None else value)
