"""The command that describes a model: info."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared
from ngram_lm.errors import InputError


@click.command()
@shared.model
@click.option("--check", is_flag=True, help="Test that the probabilities sum to 1.")
@click.option("--vocabulary", is_flag=True, help="List the words, one on each line.")
@click.option(
    "--class-of",
    type=shared.TEXT,
    metavar="WORD",
    help="List the words in its class, in each class model.",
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
    bound = max(each.max_normalization_error for each in loaded.storage.ngram_storages)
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
        elif name == "parts":
            for number, part in enumerate(value, 1):
                yield f"part {number}", _readable(part | {"ngrams": sum(part["ngrams"])})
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
