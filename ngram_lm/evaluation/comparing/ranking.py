"""What `compare` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

from ngram_lm.evaluation.comparing.result import Result
from ngram_lm.evaluation.comparing.table import as_rows
from ngram_lm.evaluation.reports.alignment import aligned

PICTURE_SUFFIXES = ".png", ".svg", ".pdf"


@dataclass(frozen=True, repr=False)
class Comparison(Sequence[Result]):
    """The results, best first: by perplexity without OOV words, or by bits per byte."""

    results: list[Result]
    train_command: str | None  # Builds the best model, unless saved ones were compared.
    notes: list[str]

    @property
    def best(self) -> Result:
        return self.results[0]

    def __len__(self) -> int:
        return len(self.results)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        return self.results[index]

    def as_dict(self) -> dict[str, Any]:
        return {"results": [result.as_dict() for result in self.results]}

    def __repr__(self) -> str:
        advice = [f"To build the best: {self.train_command}"] if self.train_command else []
        return "\n".join([aligned(as_rows(self.results)), *self.notes, *advice]).rstrip()

    def _repr_html_(self) -> str:
        from ngram_lm.evaluation.reports.rendering import render

        rows = as_rows(self.results)
        return render("notebook.html", rows=rows, notes=self.notes, command=self.train_command)

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        from ngram_lm.evaluation.comparing.page import methods_page, models_page

        if self.train_command is None:
            return models_page(self.results, self.notes)
        return methods_page(self.results, self.notes, self.train_command)

    def as_file(self, suffix: str) -> bytes:
        """The plots, if the suffix is one of PICTURE_SUFFIXES, and otherwise the page."""
        from ngram_lm.evaluation.comparing.figures import methods_picture, models_picture

        if suffix not in PICTURE_SUFFIXES:
            return self.to_html().encode()
        return (methods_picture if self.train_command else models_picture)(self.results, suffix)
