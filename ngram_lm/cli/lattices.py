"""The commands that choose among the readings of a text: disambiguate and segment."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ngram_lm.cli import options as shared

_PASSAGE_BYTES = 1 << 16


def _blocks(text: tuple[Path, ...], encoding: str) -> Iterator[str]:
    """Whole lines. An id at the start of one is a word like any other, and passes through."""
    from ngram_lm.text.reading.options import TextOptions
    from ngram_lm.text.reading.reader import read

    options = TextOptions(encoding=encoding, ids=False, keep_empty_lines=True)
    return (passage.text.decode() for passage in read(text, options, _PASSAGE_BYTES, eager=True))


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
@shared.tokenizing
@shared.encoding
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
    choose = disambiguator(shared.open_model(model, options).lm, map_file, restore, encoding)
    blocks = (block.split("\n")[:-1] for block in _blocks(text, encoding))
    if nbest is None and style == "table":
        with writing(output) as file:
            for lines in blocks:
                file.write("".join(f"{choose(line, 1)[0].text}\n" for line in lines).encode())
                file.flush()
        return
    with open_table(output, style, ["line", "rank", "text", "log10_prob"]) as table:
        for number, line in enumerate((line for lines in blocks for line in lines), 1):
            found = enumerate(choose(line, nbest or 1), 1)
            write_rows(table, [(number, rank, *reading) for rank, reading in found])


@click.command()
@shared.model
@shared.text
@click.option(
    "-o", "--output", type=shared.OUTPUT, default="-", metavar="FILE", help="Write the text here."
)
@shared.tokenizing
@shared.encoding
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
    segmenter = WordSegmenter(shared.open_model(model, options).lm)

    def spaced(block: str) -> bytes:
        lines = segmenter(block).split("\n")[:-1]
        return "".join([" ".join(line.split()) + "\n" for line in lines]).encode()

    workspace = Workspace.local(options["threads"], options["progress"])
    with writing(output) as file:
        for result in workspace.stream(spaced, _blocks(text, options["encoding"]), "segmenting"):
            file.write(result)
            file.flush()
