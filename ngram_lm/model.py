"""A model as users hold it."""

import os
import random
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from ngram_lm.errors import InputError
from ngram_lm.evaluator import Evaluation, evaluate
from ngram_lm.kernels import F64
from ngram_lm.querying.generator import Generator, Sampling
from ngram_lm.querying.predictor import Predictor
from ngram_lm.querying.sentence import RowScorer, Rules, TokenScore
from ngram_lm.reading.options import TextKeywords, TextOptions
from ngram_lm.reading.reader import Sentence, Text, one_sentence
from ngram_lm.scorer import Scorer, score_sentences
from ngram_lm.storage import nglm
from ngram_lm.storage.loading import LoadedImage, last_reopened
from ngram_lm.storage.saving import model_writer
from ngram_lm.tasks.caching import cached_property
from ngram_lm.tasks.cluster import connect
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.tokenizing.tokenizer import Tokenizer
from ngram_lm.trie.tables import Tables

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ngram_lm.filtering.selection import Selection

_MAPPED_FILES_ARE_LOCKED = os.name == "nt"
_models: "weakref.WeakSet[Model]" = weakref.WeakSet()


class Model:
    """An immutable back-off model. Make one with `train`, `load` or `mix`."""

    def __init__(self, image: nglm.Image, tokenizer: Tokenizer | None = None) -> None:
        self._image = image
        self._tokenizer = tokenizer or image.tables.tokenizer
        self._path = image.file.path if isinstance(image, LoadedImage) else None
        _models.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._image, self._tokenizer)

    @property
    def order(self) -> int:
        return self._image.tables.order

    @property
    def vocabulary(self) -> Vocabulary:
        return self._image.tables.vocabulary

    @property
    def tokenizer(self) -> Tokenizer:
        return self._tokenizer

    @property
    def smoothing(self) -> str | None:
        """The method, if the model's file names one."""
        return self._image.tables.smoothing

    @property
    def ngrams(self) -> list[int]:
        """How many are listed, by order."""
        return self._image.tables.ngrams

    def __repr__(self) -> str:
        return (
            f"<Model: order {self.order}, {self.smoothing or 'ARPA'}, {sum(self.ngrams):,} n-grams>"
        )

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """log10 P(sentence)."""
        return self._row_scorer.total(one_sentence(sentence, self._tokenizer), bos, eos)

    @cached_property
    def _row_scorer(self) -> RowScorer:
        return RowScorer(self._image, Rules())

    def score_batch(
        self,
        sentences: Iterable[Sentence],
        bos: bool = True,
        eos: bool = True,
        *,
        threads: int | None = None,
        progress: bool = False,
    ) -> F64:
        """`score` for each sentence, on all cores."""
        if isinstance(sentences, str | os.PathLike):
            raise InputError("score_batch takes a list of sentences; for one sentence use score")
        scorer = Scorer(self._image, self._tokenizer, True, bos, eos)
        return score_sentences(scorer, sentences, Workspace.local(threads, progress))

    def token_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True
    ) -> list[TokenScore]:
        """The terms of `score`, one for each predicted token."""
        return self._row_scorer.token_scores(one_sentence(sentence, self._tokenizer), bos, eos)

    def evaluate(
        self,
        text: Text,
        *,
        bos: bool = True,
        eos: bool = True,
        threads: int | None = None,
        scheduler: Any = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> Evaluation:
        """Entropy and perplexity of a file, a folder or an iterable of sentences."""
        options = TextOptions(**text_options)
        with connect(scheduler, threads, progress) as workspace:
            return evaluate(scorer_of(self).reading(options, bos, eos), text, options, workspace)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._image, self._tokenizer)

    @cached_property
    def _generator(self) -> Generator:
        return Generator(self._predictor)

    def prob(self, word: str, context: Sentence = "") -> float:
        """P(word | context). Start the context with `<s>` for the start of a sentence."""
        return self._predictor.prob(word, context)

    def distribution(self, context: Sentence = "") -> F64:
        """P(w | context) for every word, in the vocabulary's order."""
        return self._predictor.distribution(self._predictor.state_after(context))

    def predict(
        self, context: Sentence = "", k: int = 10, prefix: str = ""
    ) -> list[tuple[str, float]]:
        """The k likeliest next words that start with `prefix`, with their probabilities."""
        return self._predictor.predict(context, k, prefix)

    @overload
    def generate(self, prompt: Sentence = "", *, sentences: None = None, **options: Any) -> str: ...
    @overload
    def generate(self, prompt: Sentence = "", *, sentences: int, **options: Any) -> list[str]: ...
    def generate(  # type: ignore[misc]
        self,
        prompt: Sentence = "",
        *,
        sentences: int | None = None,
        seed: int | None = None,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        max_tokens: int = 1000,
    ) -> str | list[str]:
        """A sampled sentence that starts with the prompt; or a list of so many `sentences`."""
        rng = random.Random(None if seed is None else int(seed))
        sampling = Sampling(temperature, top_k, top_p)
        draw = partial(self._generator.generate, prompt, sampling, max_tokens, rng)
        return draw() if sentences is None else [draw() for _ in range(sentences)]

    def filter(self, text: Text, **options: Any) -> "Selection":
        """The lines, records or sentences that fit the model best. `Selection` has the options."""
        from ngram_lm.filtering.selection import Selection

        return Selection(self, text, **options)

    def prune(
        self,
        threshold: float | None = None,
        *,
        max_ngrams: int | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> "Model":
        """A smaller model, by entropy pruning to a threshold or to a size."""
        from ngram_lm.editing.pruning import prune

        workspace = Workspace.local(threads, progress)
        pruned = prune(scorer_of(self).tables, threshold, max_ngrams, workspace)
        return Model(nglm.in_memory(pruned, workspace))

    def info(self, check: bool = False, *, threads: int | None = None) -> dict[str, Any]:
        """The fields of `info --json`."""
        tokenizer = asdict(self._tokenizer)
        image = self._image
        size = image.file_bytes if isinstance(image, LoadedImage) else image.cells.nbytes
        info = {
            "order": self.order,
            "ngrams": self.ngrams,
            "smoothing": self.smoothing,
            "tokenizer": tokenizer.pop("name"),
            **tokenizer,
            "bytes": size,
        }
        if check:
            from ngram_lm.editing.normalization import max_normalization_error

            error = max_normalization_error(self._image.tables, Workspace.local(threads))
            info["max_normalization_error"] = error
        return info

    def save(
        self, path: str | os.PathLike[str], *, threads: int | None = None, progress: bool = False
    ) -> None:
        """Write `.nglm`, `.arpa`, or `.arpa` with a compression suffix."""
        with saving(path, Workspace.local(threads, progress)) as write:
            write(scorer_of(self).tables)

    def _release_file(self) -> None:
        self._image = replace(self._image, cells=self._image.cells.copy())
        for view_holder in ("_row_scorer", "_predictor", "_generator"):
            vars(self).pop(view_holder, None)


def scorer_of(model: Model) -> Scorer:
    """What a model is made of, for the package's own use."""
    return Scorer(model._image, model._tokenizer)


@contextmanager
def saving(
    path: str | os.PathLike[str], workspace: Workspace
) -> Iterator[Callable[[Tables], None]]:
    """`model_writer`, and on Windows the release of our own mappings of the file it replaces."""
    with model_writer(path, workspace) as write:
        yield write
        if _MAPPED_FILES_ARE_LOCKED:
            last_reopened.clear()
            for model in list(_models):
                if model._path and model._path.resolve() == Path(path).resolve():
                    model._release_file()
