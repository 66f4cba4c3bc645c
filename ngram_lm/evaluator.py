"""Entropy and perplexity of held-out text."""

from functools import partial

from ngram_lm.evaluating.evaluation import Evaluation, summarize
from ngram_lm.evaluating.tally import Sentences, Tally
from ngram_lm.querying.scoring import Scorer
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.reader import Text
from ngram_lm.reading.shards import map_passages
from ngram_lm.scorer import warn_if_mostly_unknown
from ngram_lm.tasks.workspace import Workspace


def evaluate(scorer: Scorer, text: Text, options: TextOptions, workspace: Workspace) -> Evaluation:
    measure = partial(Sentences.of, scorer.settings)
    tally = Tally(map_passages(partial(scorer.stream, measure), text, options, workspace))
    evaluation = summarize(tally, scorer)
    warn_if_mostly_unknown(evaluation.oov, evaluation.words)
    return evaluation
