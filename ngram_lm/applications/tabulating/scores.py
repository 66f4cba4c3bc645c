"""The table of `score`, from one model or from one for each value of a field."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ngram_lm.applications.tabulating.figures import COLUMNS, figures, no_figures
from ngram_lm.applications.tabulating.rows import Figures, Tabulator
from ngram_lm.errors import OptionError, as_list, option
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.passages import Scored
from ngram_lm.scoring.scorer import document_scorers, scorer_for
from ngram_lm.storage.base import Storage
from ngram_lm.text.reading.files import name_of
from ngram_lm.text.reading.formats import id_format
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import PASSAGE_BYTES, Passage
from ngram_lm.text.reading.reader import Text, read_rows
from ngram_lm.text.writing.tables import gathered

if TYPE_CHECKING:
    from ngram_lm.evaluation.explaining.page import ScorePage

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class ScoreOptions:
    tokens: bool = False
    words: bool = False
    entropy: bool = False
    group: Sequence[str | int] | str | int | None = None
    keep_text: bool = False
    bos: bool = True
    eos: bool = True
    spell_oov: bool | None = None

    def __post_init__(self) -> None:
        if self.tokens and self.words:
            raise OptionError(f"give only one of {option(tokens=True)} and {option(words=True)}")

    @property
    def unit(self) -> str:
        return "tokens" if self.tokens else "words" if self.words else "lines"

    @property
    def group_fields(self) -> list[str]:
        return [] if self.group is None else list(map(str, as_list(self.group)))


class _ScoreRows(Tabulator):
    def __init__(self, options: TextOptions, scoring: ScoreOptions) -> None:
        super().__init__(options, scoring.keep_text)
        if scoring.group_fields and options.field in (None, *scoring.group_fields):
            raise OptionError(
                f"{option('group')} joins records, so it needs {option('field')} for the column"
                " with the text"
            )
        self.scoring, self.names = (
            scoring,
            [*COLUMNS[scoring.unit], *["entropy"] * bool(scoring.entropy)],
        )
        self._size = PASSAGE_BYTES // (1 if scoring.unit == "lines" else 4)

    def check_files(self, paths: list[Path]) -> None:
        for path in paths if self.scoring.words else ():
            if id_format(path, self.options):
                raise OptionError(
                    f"{option(words=True)} shows written words, but {name_of(path)} holds token"
                    f" ids; give {option(tokens=True)}, or score the text"
                )


class ScoresOfModel(_ScoreRows):
    """Records are scored as `filter` ranks them. Lines get KenLM's figures."""

    page: "ScorePage | None" = None  # Is shown every passage too.

    def __init__(self, storage: Storage, options: TextOptions, scoring: ScoreOptions) -> None:
        super().__init__(options, scoring)
        markers = scoring.bos, scoring.eos
        if options.field is None:
            self.scorer = scorer_for(storage, options, *markers, bool(scoring.spell_oov))
        else:
            [self.scorer] = document_scorers([storage], options, *markers, scoring.spell_oov)

    def figures(self, passage: Passage, scored: Scored) -> Figures:
        entropies = self.scorer.entropies(scored) if self.scoring.entropy else None
        return figures(
            self.scoring.unit, passage, scored, self.scorer.settings.tokenizer, entropies
        )

    def _read(self, text: Text, is_live: bool) -> Iterator[Passage]:
        tokenizer = self.scorer.settings.tokenizer
        options = self.options.with_eos_of(tokenizer)
        passages = self._with_rows(read_rows(text, options, self._size, is_live))
        if not (fields := self.scoring.group_fields):
            return passages
        from ngram_lm.text.reading.groups import grouped

        return grouped(passages, fields, tokenizer, 1 if is_live else self._size)

    def _measure(
        self,
        task: Callable[[Passage, Figures], _Result],
        passages: Iterable[Passage],
        workspace: Workspace,
    ) -> Iterator[_Result]:
        def run(passage: Passage, scored: Scored) -> tuple[Passage, Scored, _Result]:
            return passage, scored, task(passage, self.figures(passage, scored))

        for passage, scored, result in self.scorer.stream(run, passages, workspace):
            yield result
            if self.page is not None:
                self.page.add(passage, scored)


class ScoresByField(_ScoreRows):
    def __init__(
        self, pattern: os.PathLike[str], field: str, options: TextOptions, scoring: ScoreOptions
    ) -> None:
        from ngram_lm.applications.by_field import ModelsByField

        super().__init__(options, scoring)
        if scoring.group_fields:
            raise OptionError(
                f"{option('group')} joins records for one model, so it cannot take"
                f" {option('model_field')}"
            )
        self.models = ModelsByField(
            pattern, field, options, lambda storage, own, _: ScoresOfModel(storage, own, scoring)
        )

    def _read(self, text: Text, is_live: bool) -> Iterator[Passage]:
        return self._with_rows(read_rows(text, self.options, self._size, is_live))

    def _figures(self, passage: Passage) -> Figures:
        """Those of each model, back in the order of the records."""
        parts = []
        for _, scores, rows, own in self.models.split(passage):
            found = scores.figures(own, scores.scorer(own))
            parts.append(found._replace(records=rows[found.records]))
        if not parts:
            return no_figures(self.scoring.unit, self.scoring.entropy)
        by_model, columns, oov, words = zip(*parts)
        order = np.argsort(records := np.concatenate(by_model), kind="stable")
        merged = [gathered(each, order) for each in zip(*columns)]
        return Figures(records[order], merged, sum(oov), sum(words))
