"""Keeps the records that a model finds likely."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ngram_lm.applications.by_field import ModelsByField
from ngram_lm.applications.filtering.choosing import Chooser
from ngram_lm.applications.filtering.criteria import Criteria, RecordScorer
from ngram_lm.applications.filtering.delivery import Delivery
from ngram_lm.applications.filtering.rule import Rule
from ngram_lm.errors import OptionError, option, real_number
from ngram_lm.storage.base import Storage
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.reader import Text

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Shares = float | Sequence[float] | str | None


class Selection(Delivery):
    """Iterate over it for what is kept, or `write` that out; then `report` has the counts.

    Give `max_perplexity`, `min_perplexity` or both. Or give `keep`: 0.3 for the best share of all
    records, or (0.3, 0.6) for those ranked between two shares. Or give `buckets`, the shares at
    which to cut the ranking. With `against`, a general model, records are ranked by the ratio of
    the two perplexities. The keyword `report` names an HTML page to write.
    """

    _scorer: RecordScorer

    def __init__(
        self,
        model: Storage | Path,
        text: Text,
        *,
        max_perplexity: float | None = None,
        min_perplexity: float | None = None,
        keep: _Shares = None,
        buckets: _Shares = None,
        against: Storage | str | os.PathLike[str] | None = None,
        max_oov: float = 0.5,
        spell_oov: bool | None = None,
        model_field: str | None = None,
        resume: bool = False,
        report: str | os.PathLike[str] | None = None,
        threads: int | None = None,
        scheduler: Any = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> None:
        options = TextOptions(**text_options)
        super().__init__(text, options, resume, report, (scheduler, threads, progress))
        self.has_rule = any(x is not None for x in (max_perplexity, min_perplexity, keep, buckets))
        if not (self.has_rule or report):
            raise OptionError(
                f"say what to keep, with {option('max_perplexity')}, {option('min_perplexity')},"
                f" {option('keep')} or {option('buckets')}; or choose a threshold first, with"
                f" {option(report='FILE')}"
            )
        self._rule = rule = Rule.of(min_perplexity, max_perplexity, keep, buckets)
        if model_field is not None and isinstance(against, Path):  # A worker may have to open it.
            against = against.absolute()
        self._criteria = Criteria(
            rule, against, real_number(max_oov, option("max_oov"), 0, 1), spell_oov
        )
        self._model_files = []
        if isinstance(model, Path) and model_field is not None:
            models = ModelsByField(model, model_field, options, self._criteria.judge, against)
            self._scorer, self._model_files = RecordScorer(models, bool(report)), models.files
        elif isinstance(model, Storage) and model_field is None:
            self._scorer = RecordScorer(self._criteria.judge(model, options), bool(report))
        else:
            raise OptionError(
                f"{option('model_field')} chooses among models, so it is for the command line"
            )
        self._given = {
            "min_perplexity": rule.min_perplexity,
            "max_perplexity": rule.max_perplexity,
            "keep": keep is not None and rule.shares,
            "buckets": buckets is not None and rule.shares,
            "max_oov": self._criteria.max_oov,
            "spell_oov": spell_oov,
            "model_field": model_field,
            "report": bool(report),
        }

    def _settings(self) -> dict[str, Any]:
        return self._given | {"a model": self._scorer.models.identity}

    def _html(self, chooser: Chooser) -> str:
        from ngram_lm.applications.filtering.page import filter_page

        quantity = "perplexity" + " ratio" * (self._criteria.against is not None)
        return filter_page(chooser, quantity, self.has_rule)
