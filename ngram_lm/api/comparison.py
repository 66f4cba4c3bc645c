"""Ranks models on a test text: those that a corpus can give, or ones that are already trained."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from ngram_lm.api.loader import ModelOrPath, named_models, opened
from ngram_lm.api.model import Model
from ngram_lm.errors import OptionError, option
from ngram_lm.evaluation.comparing.methods import Choices, compare_methods
from ngram_lm.evaluation.comparing.models import compare_models
from ngram_lm.evaluation.comparing.ranking import PICTURE_SUFFIXES, Comparison
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text, paths_in
from ngram_lm.text.writing.output import page_named, refuse_overwriting, writing
from ngram_lm.training.options import (
    TrainOptions,
    take_text_options,
)


def compare(
    corpus: Text | None = None,
    test: Text | None = None,
    *,
    orders: Iterable[int] | int | None = None,
    smoothing: Iterable[str] | str | None = None,
    sizes: Iterable[float] | float | None = None,
    models: Iterable[ModelOrPath] | Mapping[str, ModelOrPath] | None = None,
    report: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Comparison:
    """Every method at every order, best first. The options are `train`'s for counting and text.

    Without `test`, blocks of the corpus are held out. `sizes` are shares of the corpus to train on.
    In place of a corpus, `models` are ranked by bits per byte. They are paths or `Model`s, in a
    list or by name. `report` names an HTML page to write, or a picture of its plots.
    """
    if "order" in options:
        raise OptionError("compare takes `orders`, which is a list such as [2, 3] or one number")
    if options.get("compact"):
        raise OptionError(
            f"compare ranks models before any rounding, so it cannot take {option(compact=True)}"
        )
    if options.get("counts"):
        raise OptionError(f"compare needs the text itself, so it cannot take {option(counts=True)}")
    workspace = Workspace.local(threads, progress)
    report = report and page_named(report, *PICTURE_SUFFIXES)
    paths_in(test)  # A missing file is found before the work.
    if corpus is not None and models is None:
        choices = Choices.of(smoothing, orders, sizes)
        counting = TrainOptions.of(order=choices.orders[0], **options)
        inputs: list[Any] = [corpus, counting.dev, counting.vocab]
        rank = partial(compare_methods, corpus, test, choices, counting, workspace)
    elif corpus is None and models is not None:
        if test is None:
            raise OptionError(
                f"{option('models')} needs a text to test them on; give one with {option('test')}"
            )
        text = _text_options(options | {"orders": orders, "smoothing": smoothing, "sizes": sizes})
        named = named_models(models)
        inputs = [Path(model) for _, model in named if not isinstance(model, Model)]
        rank = partial(_load_and_rank, named, test, text, workspace)
    else:
        raise OptionError(
            f"give either a corpus to train on, or trained models with {option('models')}"
        )
    refuse_overwriting([report], [test, *inputs])
    with ExitStack() as stack:
        page = None if report is None else stack.enter_context(writing(Path(report)))
        comparison = rank()
        if page is not None:
            page.write(comparison.as_file(Path(str(report)).suffix.lower()))
    return comparison


def _text_options(options: dict[str, Any]) -> TextOptions:
    """All other options are for training."""
    text = take_text_options(options)
    for name, value in options.items():
        if value is not None and value is not getattr(TrainOptions, name, None):
            flag = option(**{name: value}) if isinstance(value, bool) else option(name)
            raise OptionError(f"{flag} is for training, and so cannot go with {option('models')}")
    return text


def _load_and_rank(
    named: list[tuple[str, ModelOrPath]], test: Text, options: TextOptions, workspace: Workspace
) -> Comparison:
    storages = [(name, opened(model, workspace).storage) for name, model in named]
    return compare_models(storages, test, options, workspace)
