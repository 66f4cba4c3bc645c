"""Options that several commands share. Their names are those of the library's keywords."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ngram_lm.cli.messages import show_notices
from ngram_lm.text.reading.options import INPUT_FORMATS
from ngram_lm.text.tokenizing import NORMALIZERS

if TYPE_CHECKING:
    from ngram_lm.api.model import Model

_Command = TypeVar("_Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path, readable=False, allow_dash=True)


class _OutputFile(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        from ngram_lm.text.writing.output import file_named

        return super().convert(file_named(value), param, ctx)


class _Text(click.types.StringParamType):
    """Words, as opposed to a path. Under an ASCII locale, UTF-8 arguments arrive as escapes."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        try:
            value.encode()
        except UnicodeEncodeError:
            return os.fsencode(value).decode(errors="surrogateescape")
        return value


OUTPUT, TEXT = _OutputFile(path_type=Path, readable=False, allow_dash=True), _Text()


def together(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def apply(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def listed(kind: type) -> Callable[[Any, Any, str | None], list[Any] | None]:
    """Parses values with commas between them."""

    def parse(_context: Any, _option: Any, text: str | None) -> list[Any] | None:
        try:
            return None if text is None else [kind(value) for value in text.split(",")]
        except ValueError:
            raise click.BadParameter(f"{text!r} is not a list of numbers with commas") from None

    return parse


def _no_stray_numbers(_context: Any, _option: Any, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """In `--prune 0 0 1`, the option takes only the first number."""
    if stray := [str(path) for path in paths if str(path).isdecimal() and not path.exists()]:
        raise click.UsageError(
            f"there is no file named {stray[0]}; if it is part of an option, put commas between"
            " the numbers, as in --prune 0,0,1"
        )
    return paths


def _one_field(_context: Any, _option: Any, fields: tuple[str, ...]) -> str | None:
    if len(set(fields)) > 1:
        raise click.UsageError("a record has one text, so give --field once; join the fields first")
    return fields[0] if fields else None


def _threads(_context: Any, _option: Any, threads: int | None) -> int | None:
    """Compiling may use as many processes."""
    from ngram_lm.runtime import kernels

    def compile_ahead(variant: Any) -> None:
        from ngram_lm.cli.precompiling import compile_for_first_use

        compile_for_first_use(variant, threads)

    kernels.before_compiling = compile_ahead
    return threads


def _progress(_context: Any, _option: Any, quiet: bool) -> bool:
    if not quiet:
        show_notices()
    return not quiet and sys.stderr.isatty()


model = click.argument("model", type=PATH)
corpus = click.argument("corpus", nargs=-1, required=True, type=PATH, callback=_no_stray_numbers)
text = click.argument("text", nargs=-1, type=PATH, callback=lambda _c, _o, x: x or (Path("-"),))
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
model_file = click.option(
    "-o",
    "--output",
    required=True,
    type=OUTPUT,
    help="NAME.nglm, NAME.arpa (or .arpa.gz and so on), or NAME.bin for KenLM; - prints ARPA.",
)
_COMPACT = "A much smaller .nglm file, with rounded values."
model_output = together(model_file, click.option("--compact", is_flag=True, help=_COMPACT))
edited_output = together(
    model_file,
    click.option("--compact/--no-compact", default=None, help=f"{_COMPACT} Default: as MODEL is."),
)
table_format = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "jsonl"]),
    default="table",
    help="table (aligned on a terminal, else tab-separated), csv (for spreadsheets) or jsonl.",
)
_format_or_name = click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "jsonl", "parquet"]),
    help="table (aligned on a terminal, else tab-separated), csv (for spreadsheets), jsonl or"
    " parquet. Default: what the name of the output says, or table.",
)
table_output = together(  # `tables.style_for` settles the format.
    _format_or_name,
    click.option("-o", "--output", type=OUTPUT, default="-", help="Default: standard output."),
)
file_or_folder = together(
    click.option(
        "-o",
        "--output",
        default="-",
        metavar="FILE|DIR/",
        help="Write here. A folder gets a file for each input, in its format. Default: standard"
        " output.",
    ),
    click.option("--resume", is_flag=True, help="Go on with an interrupted run into a folder."),
)
row_output = together(
    click.option("--keep-text", is_flag=True, help="Give each row its line's or record's text."),
    _format_or_name,
    file_or_folder,
)
model_field = click.option(
    "--model-field",
    type=TEXT,
    metavar="FIELD",
    help="Each record's FIELD fills the {} in the name of MODEL.",
)
report = click.option("--report", type=OUTPUT, metavar="FILE.html", help="Also write an HTML page.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
running = together(
    click.option(
        "--threads",
        type=int,
        callback=_threads,
        metavar="N",
        help="Default: all the cores we may use.",
    ),
    click.option(
        "-q", "--quiet", "progress", is_flag=True, callback=_progress, help="No progress."
    ),
)
resources = together(
    click.option(
        "--memory", metavar="2G", help="Use this much, then the disk. Default: what is free."
    ),
    click.option("--temp-dir", type=PATH, metavar="DIR", help="Where temporary files go."),
    scheduler,
    running,
)
RESOURCES = "memory", "temp_dir", "scheduler", "threads", "progress"
spell_oov = click.option(
    "--spell-oov", is_flag=True, help="Unknown words also pay for their spelling."
)
markers = together(
    click.option("--bos/--no-bos", default=True, help="Start each sentence with <s>."),
    click.option("--eos/--no-eos", default=True, help="Score the </s> after each sentence."),
)
tokenizing = together(
    click.option(
        "--tokenizer",
        metavar="NAME|FILE",
        help="whitespace (default), exact (as it is), words (raw prose), chars (Chinese), or a"
        " SentencePiece model or tokenizer.json.",
    ),
    click.option(
        "--normalize",
        type=click.Choice([*NORMALIZERS, "none"]),
        help="ccnet: first normalise the text as CCNet does.",
    ),
    click.option("--lowercase/--no-lowercase", default=None, help="Fold case."),
    click.option(
        "--split-sentences/--no-split-sentences", default=None, help="Split lines into sentences."
    ),
    click.option(
        "--eos-token", type=TEXT, metavar="TOKEN", help="This token, or this id, ends a sentence."
    ),
)
encoding = click.option("--encoding", default="utf-8", metavar="NAME", help="Default: UTF-8.")
reading_lines = together(
    tokenizing,
    encoding,
    click.option(
        "--input-format",
        type=click.Choice(list(INPUT_FORMATS)),
        help="Default: what the name or the content of each file shows.",
    ),
    click.option(
        "--field",
        type=TEXT,
        multiple=True,
        callback=_one_field,
        metavar="NAME",
        help="The text's field in JSON Lines, CSV, TSV or Parquet. It may be a path, such as"
        " doc.text, or a column's number in a table with no header.",
    ),
    click.option(
        "--skip-bad-records", is_flag=True, help="Skip malformed records, and count them."
    ),
    click.option("--ids/--no-ids", default=None, help="The first word of each line is its id."),
    click.option("--keep-empty-lines", is_flag=True, help="Count blank lines as sentences."),
)
reading = together(
    reading_lines,
    click.option("--unwrap", is_flag=True, help="First join the lines between blank lines."),
)


def take(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove some options, to pass them elsewhere."""
    return {name: options.pop(name) for name in names}


def open_model(path: Path, options: dict[str, Any]) -> "Model":
    """Load a model, with the text options that replace its own."""
    from ngram_lm.api.loader import load

    names = "tokenizer", "normalize", "lowercase", "split_sentences", "eos_token"
    loaded = load(path, **{name: options[name] for name in (*names, "threads", "progress")})
    click.get_current_context().with_resource(loaded.storage.unchanged())
    return loaded
