"""A model as users hold it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import F32, F64
from ngram_lm.runtime.kernels.shortcuts import shortcut
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.kinds import language_model
from ngram_lm.scoring.scorer import (
    SentenceScorer,
    document_scorers,
    score_documents,
    score_sentences,
    scorer_for,
)
from ngram_lm.scoring.sentence import TokenScore
from ngram_lm.storage.base import Storage
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import detached, in_memory
from ngram_lm.storage.saving import holders, saving
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.reader import Sentence, Text
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ngram_lm.applications.filtering.selection import Selection
    from ngram_lm.applications.lattices.given import PathFinder, Slot
    from ngram_lm.applications.lattices.maps import Map
    from ngram_lm.applications.lattices.segmenting import WordSegmenter
    from ngram_lm.evaluation.explaining.explanation import Explanation
    from ngram_lm.evaluation.result import Evaluation
    from ngram_lm.scoring.logits import Logits
    from ngram_lm.scoring.predictor import Predictor
    from ngram_lm.scoring.states import States
    from ngram_lm.scoring.words import WordScore
    from ngram_lm.training.counting.statistics import HoldsCounts


class Model:
    """An immutable language model. Make one with `train`, `load` or `mix`."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.lm = storage, language_model(storage)
        holders.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.storage,)

    @property
    def order(self) -> int:
        return self.storage.order

    @property
    def vocabulary(self) -> Vocabulary:
        return self.storage.vocabulary

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.storage.description.tokenizer

    @property
    def smoothing(self) -> str | None:
        """The method, if the model's file names one."""
        return self.storage.description.smoothing

    @property
    def ngrams(self) -> list[int]:
        """How many are listed, by order."""
        return list(self.storage.ngrams)

    def __repr__(self) -> str:
        method = self.smoothing or "method not stated"
        return f"<Model: order {self.order}, {method}, {sum(self.ngrams):,} n-grams>"

    @cached_property
    def _sentences(self) -> SentenceScorer:
        return SentenceScorer(self.lm)

    @shortcut(lambda model: model._sentences.kernels(False).total)
    def score(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, spell_oov: bool = False
    ) -> float:
        """log10 P(sentence)."""
        return self._sentences.kernels(spell_oov).total.call(sentence, bos, eos)

    def token_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, spell_oov: bool = False
    ) -> list[TokenScore]:
        """The terms of `score`, one for each predicted token."""
        return self._sentences.by_token(sentence, bos, eos, spell_oov)

    def word_scores(
        self, sentence: Sentence, bos: bool = True, eos: bool = True, *, spell_oov: bool = False
    ) -> "list[WordScore]":
        """The terms of `score`, summed for each written word."""
        return self._sentences.by_word(sentence, bos, eos, spell_oov)

    def score_batch(
        self,
        sentences: Iterable[Sentence],
        bos: bool = True,
        eos: bool = True,
        *,
        spell_oov: bool = False,
        threads: int | None = None,
        progress: bool = False,
    ) -> F64:
        """`score` for each sentence, on all cores."""
        if isinstance(sentences, str | os.PathLike):
            raise InputError("score_batch takes a list of sentences; for one sentence use score")
        scorer = self._sentences.scorer(bos, eos, spell_oov)
        return score_sentences(scorer, sentences, Workspace.local(threads, progress))

    def score_documents(
        self,
        texts: Iterable[str | None],
        *,
        bos: bool = True,
        eos: bool = True,
        spell_oov: bool | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> dict[str, "NDArray[Any]"]:
        """The columns `log10_prob`, `tokens`, `oov` and `perplexity`, with a row for each text.

        A text's lines are its sentences, as with `field=`. One with no words gets NaN.
        """
        [scorer] = document_scorers([self.storage], TextOptions(), bos, eos, spell_oov)
        return score_documents(scorer, texts, Workspace.local(threads, progress))

    def score_table(
        self,
        text: Any,
        *,
        tokens: bool = False,
        words: bool = False,
        entropy: bool = False,
        group: Sequence[str | int] | str | int | None = None,
        keep_text: bool = False,
        bos: bool = True,
        eos: bool = True,
        spell_oov: bool | None = None,
        threads: int | None = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> dict[str, "NDArray[Any]"]:
        """The columns that the `score` command prints, for a DataFrame or any other text."""
        from ngram_lm.applications.tabulating.scores import ScoreOptions, ScoresOfModel

        scoring = ScoreOptions(tokens, words, entropy, group, keep_text, bos, eos, spell_oov)
        scores = ScoresOfModel(self.storage, TextOptions(**text_options), scoring)
        return scores.columns(text, Workspace.local(threads, progress))

    def evaluate(
        self,
        text: Text,
        *,
        bos: bool = True,
        eos: bool = True,
        spell_oov: bool = False,
        threads: int | None = None,
        scheduler: Any = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> "Evaluation":
        """Entropy and perplexity of a file, a folder or an iterable of sentences."""
        from ngram_lm.evaluation.evaluator import evaluate
        from ngram_lm.runtime.tasks.cluster import connect

        options = TextOptions(**text_options)
        scorer = scorer_for(self.storage, options, bos, eos, spell_oov)
        with connect(scheduler, threads, progress) as workspace:
            return evaluate(scorer, text, options, workspace)

    def explain(
        self,
        sentence: Sentence,
        counts: "HoldsCounts | None" = None,
        *,
        corpus: Text | None = None,
        bos: bool = True,
        eos: bool = True,
        spell_oov: bool = False,
        threads: int | None = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> "Explanation":
        """The steps of each token's probability, with the `counts` of the training `corpus`."""
        from ngram_lm.evaluation.explaining.counted import statistics_for
        from ngram_lm.evaluation.explaining.explanation import explain

        options, workspace = TextOptions(**text_options), Workspace.local(threads, progress)
        scorer = scorer_for(
            self.storage, replace(options, keep_empty_lines=True), bos, eos, spell_oov
        )
        return explain(
            scorer, sentence, statistics_for(self.storage, counts, corpus, options, workspace)
        )

    @cached_property
    def _predictor(self) -> "Predictor":
        from ngram_lm.scoring.predictor import Predictor

        return Predictor(self.lm)

    @shortcut(lambda model: model._predictor.prob)
    def prob(self, word: str, context: Sentence = "") -> float:
        """P(word | context). Start the context with `<s>` for the start of a sentence."""
        return self._predictor.prob.call(word, context)

    def distribution(self, context: Sentence = "") -> F64:
        """P(w | context) for every word, in the vocabulary's order."""
        return self._predictor.distribution(context)

    def logits(self, input_ids: Any, *, last: bool = False) -> "F32":
        """For (batch, length) token ids, ln p of each id of the tokenizer after each of them.

        With `last`, only after the last of each row, so that the shape is (batch, pieces).
        """
        return self._logits(input_ids, last)

    @cached_property
    def _logits(self) -> "Logits":
        from ngram_lm.scoring.logits import Logits

        return Logits(self.lm)

    def predict(
        self, context: Sentence = "", k: int = 10, prefix: str = "", *, markers: bool = True
    ) -> list[tuple[str, float]]:
        """The k likeliest next words that start with `prefix`, with their probabilities.

        `markers=False` leaves out `<unk>` and `</s>`.
        """
        return self._predictor.predict(context, k, prefix, markers)

    def start(self, count: int = 1, bos: bool = True, *, context: Sentence = "") -> "States":
        """That many states for `advance`: after `<s>`, unless `bos` is false, and the context."""
        return self._predictor.start(count, bos, context)

    def advance(self, states: "States", words: Any) -> "tuple[F64, States]":
        """log10 P(word | state) for each state, and the states after those words.

        The words are tokens, or ids in the vocabulary's order. A single word goes to every state,
        and a single state takes every word.
        """
        return self._predictor.advance(states, words)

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
        from ngram_lm.scoring.sampling import Sampling

        count = 1 if sentences is None else sentences
        sampling = Sampling(temperature, top_k, top_p)
        drawn = self._predictor.generate(prompt, sampling, count, max_tokens, seed)
        return drawn[0] if sentences is None else drawn

    @cached_property
    def _path_finder(self) -> "PathFinder":
        from ngram_lm.applications.lattices.given import PathFinder

        return PathFinder(self.lm)

    def best_path(
        self,
        candidates: "Iterable[Slot] | None" = None,
        *,
        edges: Iterable[tuple[Any, ...]] | None = None,
        nbest: int | None = None,
        bos: bool = True,
        eos: bool = True,
    ) -> Any:
        """The likeliest choice of words, with `.words` and `.log10_prob`; or a list of `nbest`.

        Each position has a list of candidates, or a dict of them with log10 scores. Or else give
        `edges` of (start, end, word, log10 score).
        """
        found = self._path_finder(candidates, edges, nbest, bos, eos)
        return found[0] if nbest is None else found

    def disambiguate(
        self,
        lines: str | Iterable[str],
        *,
        map: "Map | None" = None,
        restore: str | Iterable[str] | None = None,
        nbest: int | None = None,
    ) -> Any:
        """A line, or each of some lines, with its words' likeliest candidates in their place.

        With `nbest`, a line gives a list of pairs of a text and its log10 probability.
        """
        from ngram_lm.applications.lattices.disambiguating import disambiguate

        return disambiguate(self.lm, lines, map, restore, nbest)

    @cached_property
    def _segmenter(self) -> "WordSegmenter":
        from ngram_lm.applications.lattices.segmenting import WordSegmenter

        return WordSegmenter(self.lm)

    def segment(self, text: str) -> list[str]:
        """The likeliest words of a text that is written without spaces."""
        return self._segmenter.words(text)

    def filter(self, text: Text, *, against: Any = None, **options: Any) -> "Selection":
        """The lines, records or sentences that fit the model best. `Selection` has the options."""
        from ngram_lm.applications.filtering.selection import Selection

        general = against.storage if isinstance(against, Model) else against
        return Selection(self.storage, text, against=general, **options)

    def prune(
        self,
        threshold: float | None = None,
        *,
        max_ngrams: int | None = None,
        max_size: int | str | None = None,
        vocab: Text | None = None,
        vocab_format: str | None = None,
        compact: bool | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> "Model":
        """A smaller model: with only the words of `vocab`, or by entropy pruning, or both."""
        from ngram_lm.training.editing.pruning import Pruning
        from ngram_lm.training.editing.sizing import SizeLimit

        workspace = Workspace.local(threads, progress)
        limit = SizeLimit.of(max_size, compact)
        pruning = Pruning(threshold, max_ngrams, vocab, vocab_format=vocab_format, max_size=limit)
        pruned = pruning(self.storage.tables(workspace), workspace)
        return Model(in_memory(pack(pruned, workspace, compact), workspace))

    def add_words(
        self,
        words: "str | os.PathLike[str] | Iterable[str] | Mapping[str, float]",
        *,
        like: str = "<unk>",
        share: float = 0.5,
        compact: bool | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> "Model":
        """A model whose new words occur wherever `like` does, with a share of its probability."""
        from ngram_lm.training.editing.adding import WordAddition
        from ngram_lm.training.editing.new_words import NewWords

        workspace = Workspace.local(threads, progress)
        addition = WordAddition(NewWords.read(words), like, share)
        tables = addition(self.storage.tables(workspace), workspace)
        return Model(in_memory(pack(tables, workspace, compact), workspace))

    def info(
        self, check: bool = False, *, class_of: str | None = None, threads: int | None = None
    ) -> dict[str, Any]:
        """The fields of `info --json`."""
        info = self.storage.info(class_of)
        if check:
            from ngram_lm.storage.trie.normalization import max_normalization_error

            workspace = Workspace.local(threads)
            info["max_normalization_error"] = max(
                max_normalization_error(each.tables(workspace), workspace)
                for each in self.storage.ngram_storages
            )
        return info

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        compact: bool | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> None:
        """Write `.nglm` in the model's layout, `.arpa` or `.arpa.gz`, or KenLM's `.bin`."""
        workspace = Workspace.local(threads, progress)
        with saving(path, workspace, compact) as write:
            write(self.storage)

    def release_file(self) -> None:
        """Copy the model into memory, so that it no longer needs its file."""
        storage = detached(self.storage)
        vars(self).clear()
        self.storage, self.lm = storage, language_model(storage)
