"""Writes the rows of `score` and `classify` to one file, or to a file for each input."""

from pathlib import Path
from typing import Any

from ngram_lm.applications.tabulating.rows import Tabulator
from ngram_lm.cli.tables import open_table, style_for
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.reading.files import COMPRESSION_SUFFIXES, Listing, format_suffix
from ngram_lm.text.reading.formats import record_format
from ngram_lm.text.reading.reader import paths_in
from ngram_lm.text.reading.signatures import FORMAT_OF_SUFFIX
from ngram_lm.text.writing.folders import OutputFolder, is_folder_meant, stamp_of
from ngram_lm.text.writing.output import refuse_overwriting


class RowOutput:
    def __init__(
        self,
        text: tuple[Path, ...],
        output: str,
        style: str | None,
        resume: bool,
        threads: int | None,
        progress: bool,
    ) -> None:
        self.text, self.path, self.resume = list(text), Path(output), resume
        self.workspace = Workspace.local(threads, progress)
        self._is_folder = is_folder_meant(self.text, output, resume)
        self._style = style

    def write(self, tabulator: Tabulator, models: list[Any], options: dict[str, Any]) -> None:
        """The rows depend on the files in `models`, on these options, and on the text options."""
        if self._is_folder:
            self._write_folder(tabulator, list(filter(None, models)), options)
            return
        refuse_overwriting([self.path], [self.text, *models])
        with open_table(self.path, style_for(self.path, self._style)) as table:
            tabulator.write(self.text, table, self.workspace)

    def _write_folder(
        self, tabulator: Tabulator, models: list[Path], options: dict[str, Any]
    ) -> None:
        reading, style = tabulator.options, self._style

        def style_of(source: Path) -> str:
            own = "tsv" if reading.field is None else record_format(source, reading)
            return style or own.replace("tsv", "table")

        def renamed(source: Path, name: Path) -> list[Path]:
            return [name if reading.field and not style else _named_as(name, style_of(source))]

        tabulator.check_files(paths_in(self.text) or [])
        folder = OutputFolder(self.text, self.path, reading, renamed, models)
        settings = {"a model": [(x.name, stamp_of(x)) for x in models], "format": style, **options}
        with folder.journal(settings, self.resume) as journal:
            for source, [target] in journal.unfinished.items():
                with open_table(target, style_of(source)) as table:
                    tabulator.write(Listing([source]), table, self.workspace)
                journal.note_written(source)


def _named_as(name: Path, style: str) -> Path:
    """`a.txt.gz` becomes `a.csv.gz`, or `a.parquet`."""
    compression = name.suffix * (name.suffix.lower() in COMPRESSION_SUFFIXES)
    stem = name.name.removesuffix(compression)
    if format_suffix(name) in (*FORMAT_OF_SUFFIX, ".txt"):
        stem = Path(stem).stem
    suffix = {"table": f".tsv{compression}", "parquet": ".parquet"}.get(
        style, f".{style}{compression}"
    )
    return name.with_name(stem + suffix)
