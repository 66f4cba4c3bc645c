"""The commands that choose among the readings of a text: disambiguate and segment."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ngram_lm.cli import options as shared

if TYPE_CHECKING:
    from ngram_lm.api.model import Model

_PASSAGE_BYTES = 1 << 16


class _LineBatch(NamedTuple):
    lines: str  # With LF after each.
    ids: list[str]  # Each is "" without --ids.


def _blocks(
    text: tuple[Path, ...], model: "Model", options: dict[str, Any]
) -> Iterator[_LineBatch]:
    from ngram_lm.text.reading.options import TextKeywords, TextOptions
    from ngram_lm.text.reading.reader import read_rows

    given = {name: options[name] for name in options if name in TextKeywords.__annotations__}
    reading = replace(TextOptions(**given), keep_empty_lines=True)
    for passage in read_rows(text, reading, _PASSAGE_BYTES, eager=True):
        lines = passage.written(model.tokenizer).decode().replace("\r", " ")
        yield _LineBatch(lines, passage.ids or [""] * lines.count("\n"))


def _joined(ids: list[str], lines: Iterable[str]) -> bytes:
    return "".join([f"{x} {y}\n" if x else f"{y}\n" for x, y in zip(ids, lines)]).encode()


@click.command()
@shared.model
@shared.text
@click.option(
    "--map",
    "map_file",
    type=shared.PATH,
    metavar="FILE",
    help="Lines of a source, a tab, a candidate and perhaps a probability; or SRILM's format.",
)
@click.option("--restore", metavar="case,accents", help="Restore these from the model's words.")
@click.option("--nbest", type=click.IntRange(1), metavar="N", help="Print rows with the N best.")
@shared.table_output
@shared.reading_lines
@shared.running
def disambiguate(
    model: Path,
    text: tuple[Path, ...],
    map_file: Path | None,
    restore: str | None,
    nbest: int | None,
    output: Path,
    **options: Any,
) -> None:
    """Replace each line's words by their likeliest candidates. Without TEXT, reads standard input.

    \b
    Example:
      echo "chuang qian ming yue guang" | ngram-lm disambiguate poems.nglm --map pinyin.tsv
    """
    from ngram_lm.applications.lattices.disambiguating import disambiguator, require_one
    from ngram_lm.cli.rows import write_rows
    from ngram_lm.cli.tables import open_table, style_for
    from ngram_lm.text.writing.output import refuse_overwriting, writing

    require_one(map_file, restore)
    refuse_overwriting([output], [text, model, map_file])
    style, encoding = style_for(output, options["style"]), options["encoding"]
    loaded = shared.open_model(model, options)
    choose, blocks = (
        disambiguator(loaded.lm, map_file, restore, encoding),
        _blocks(text, loaded, options),
    )
    if nbest is None and style == "table":
        with writing(output) as file:
            for lines, ids in blocks:
                file.write(_joined(ids, (choose(line, 1)[0].text for line in lines.split("\n"))))
                file.flush()
        return
    rows = (row for lines, ids in blocks for row in zip(ids, lines.split("\n")))
    names = ["id" if options["ids"] else "line", "rank", "text", "log10_prob"]
    with open_table(output, style, names) as table:
        for number, (id_, line) in enumerate(rows, 1):
            found = enumerate(choose(line, nbest or 1), 1)
            write_rows(table, [(id_ if options["ids"] else number, i, *x) for i, x in found])


@click.command()
@shared.model
@shared.text
@click.option(
    "-o", "--output", type=shared.OUTPUT, default="-", metavar="FILE", help="Write the text here."
)
@shared.reading_lines
@shared.running
def segment(model: Path, text: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Put spaces between the words of Chinese or Thai. Without TEXT, reads standard input.

    \b
    Example:
      ngram-lm segment words.nglm news.txt -o segmented.txt
    """
    from ngram_lm.applications.lattices.segmenting import WordSegmenter
    from ngram_lm.runtime.tasks.workspace import Workspace
    from ngram_lm.text.writing.output import refuse_misnamed, refuse_overwriting, writing

    refuse_overwriting([output], [text, model])
    refuse_misnamed(output, "plain text")
    loaded = shared.open_model(model, options)
    segmenter = WordSegmenter(loaded.lm)

    def spaced(block: _LineBatch) -> bytes:
        lines = segmenter(block.lines).split("\n") if block.lines else []
        return _joined(block.ids, (" ".join(line.split()) for line in lines))

    workspace = Workspace.local(options["threads"], options["progress"])
    with writing(output) as file:
        for result in workspace.stream(spaced, _blocks(text, loaded, options), "segmenting"):
            file.write(result)
            file.flush()
