"""Entropy and perplexity of held-out text."""

from functools import partial

from ngram_lm.evaluation.result import Evaluation, summarize
from ngram_lm.evaluation.tally import Sentences, Tally
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.passages import Scorer
from ngram_lm.scoring.scorer import warn_if_mostly_unknown
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text
from ngram_lm.text.reading.shards import map_passages


def evaluate(scorer: Scorer, text: Text, options: TextOptions, workspace: Workspace) -> Evaluation:
    measure = partial(Sentences.of, scorer.settings)
    options = options.with_eos_of(scorer.settings.tokenizer)
    tally = Tally(map_passages(partial(scorer.stream, measure), text, options, workspace))
    evaluation = summarize(tally, scorer)
    warn_if_mostly_unknown(evaluation.oov, evaluation.words)
    return evaluation
