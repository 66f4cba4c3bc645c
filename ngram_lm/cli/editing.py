"""The commands that make a new model from old ones: mix, prune, add-words and convert."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.cli.building import training_options
from ngram_lm.cli.messages import tell
from ngram_lm.text.reading.options import TextOptions

if TYPE_CHECKING:
    from ngram_lm.runtime.tasks.workspace import Workspace
    from ngram_lm.storage.base import Storage
    from ngram_lm.storage.trie.tables import Tables


def _save(
    output: Path, options: dict[str, Any], make: "Callable[[Workspace], Storage | Tables]"
) -> None:
    """The output is claimed before the work, and the inputs are let go before it is renamed."""
    from ngram_lm.runtime.tasks.workspace import Workspace
    from ngram_lm.storage.saving import saving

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
@click.option("--merge", is_flag=True, help="Make one back-off model: quicker, but not exact.")
@shared.reading
@shared.running
def mix(
    models: tuple[Path, ...],
    output: Path,
    weights: list[float] | None,
    dev: Path | None,
    merge: bool,
    **options: Any,
) -> None:
    """Mix several models into one. They may differ in order and in vocabulary.

    \b
    Example:
      ngram-lm mix general.nglm medical.arpa -o mixed.nglm --dev notes.txt
    """
    from ngram_lm.api.mixture import weighted
    from ngram_lm.text.writing.output import refuse_overwriting

    def make(workspace: "Workspace") -> "Storage | Tables":
        mixture = weighted(models, weights, dev, TextOptions(**options), workspace)
        if dev is not None:
            tell(f"fitted weights: {str(mixture.description.smoothing).partition(':')[2]}")
        return mixture.merged(workspace) if merge else mixture

    options["compact"] = options["compact"] or None  # Otherwise each part keeps its layout.

    refuse_overwriting([output], [dev])
    _save(output, options, make)


@click.command()
@shared.model
@shared.edited_output
@click.option(
    "--threshold",
    type=float,
    metavar="1e-7",
    help="Drop each n-gram whose loss raises perplexity by less than this fraction.",
)
@click.option("--max-ngrams", type=int, metavar="N", help="Keep the N most useful n-grams.")
@click.option("--max-size", metavar="5M", help="Keep as many as fit in a file of this size.")
@click.option(
    "--vocab",
    type=shared.PATH,
    metavar="FILE",
    help="Keep only the words of this word list, symbol table or pronunciation lexicon.",
)
@training_options("vocab_format")
@shared.tokenizing
@shared.encoding
@shared.running
def prune(model: Path, output: Path, **options: Any) -> None:
    """Make a model smaller, by dropping the n-grams that matter least or that have other words.

    \b
    Examples:
      ngram-lm prune big.nglm -o small.nglm --max-size 5M --compact
      ngram-lm prune big.nglm -o small.arpa --vocab words.txt
    """
    from ngram_lm.text.writing.output import refuse_overwriting
    from ngram_lm.training.editing.pruning import Pruning
    from ngram_lm.training.editing.sizing import SizeLimit

    refuse_overwriting([output], [options["vocab"]])
    chosen = shared.take(options, "threshold", "max_ngrams", "vocab", "vocab_format")
    max_size = SizeLimit.of(options.pop("max_size"), options["compact"], output)
    pruning = Pruning(**chosen, encoding=options["encoding"], max_size=max_size)

    def make(workspace: "Workspace") -> "Tables":
        return pruning(_read(model, TextOptions(**options), workspace), workspace)

    _save(output, options, make)


@click.command("add-words")
@shared.model
@click.argument("words", type=shared.PATH)
@shared.edited_output
@click.option(
    "--like",
    type=shared.TEXT,
    default="<unk>",
    show_default=True,
    metavar="WORD",
    help="The new words can occur wherever this one does.",
)
@click.option(
    "--share",
    type=float,
    default=0.5,
    show_default=True,
    metavar="S",
    help="How much of its probability they get. With 1, they replace it.",
)
@shared.tokenizing
@shared.encoding
@shared.running
def add_words(
    model: Path, words: Path, output: Path, like: str, share: float, **options: Any
) -> None:
    """Add words, such as names, to a model without training it again.

    WORDS has a word on each line, which a weight may follow.

    \b
    Example:
      ngram-lm add-words model.arpa cities.txt -o more.arpa --like london
    """
    from ngram_lm.text.writing.output import refuse_overwriting
    from ngram_lm.training.editing.adding import WordAddition
    from ngram_lm.training.editing.new_words import NewWords

    refuse_overwriting([output], [words])
    addition = WordAddition(NewWords.read(words, options["encoding"]), like, share)

    def make(workspace: "Workspace") -> "Tables":
        return addition(_read(model, TextOptions(**options), workspace), workspace)

    _save(output, options, make)


@click.command()
@shared.model
@shared.edited_output
@shared.tokenizing
@shared.encoding
@shared.running
def convert(model: Path, output: Path, **options: Any) -> None:
    """Rewrite a model as .nglm, as ARPA or as KenLM's binary file.

    MODEL is an .nglm file, an ARPA file or a KenLM binary file of the trie type. An .nglm file
    stores any text options that you give here.

    \b
    Example:
      ngram-lm convert model.arpa.gz -o model.nglm --lowercase
    """
    from ngram_lm.storage.loading import ModelFile

    def read(workspace: "Workspace") -> "Storage | Tables":
        text = TextOptions(**options)
        contents = ModelFile(model, text.encoding).contents(workspace)
        return contents.described(tokenizer=text.for_model(contents))

    _save(output, options, read)
